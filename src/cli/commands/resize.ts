import type { CommandSpec } from '../command.ts';
import {
  ALLOW_COPY_FLAGS,
  ALLOW_RESTART_FLAGS,
  FLEET_FLAGS,
  ORDER_FLAGS,
  PLAN_FLAGS,
  REPLICA_FLAGS,
  SNAPSHOT_FLAGS,
  TURN_FLAGS,
  VOLUME_FLAGS,
} from '../flags.ts';

export const RESIZE_COMMAND: CommandSpec = {
  name: 'resize',
  usage: 'NAME --size SIZE [--claims-only]',
  summary: "Grow or shrink every replica's PVC, and the volumeClaimTemplate",
  takesName: true,
  flags: {
    size: {
      group: 'change',
      value: 'SIZE',
      repeatable: true,
      describe:
        'The new size, such as 20Gi, or an increase over the largest PVC, such as +10Gi or +20%. Write VOLUME=SIZE to give each volume its own',
    },
    'claims-only': {
      group: 'change',
      describe:
        'Expand the PVCs but leave the volumeClaimTemplate unchanged. This works even during a rollout, or if an operator or GitOps tool manages the StatefulSet',
    },
    ...ALLOW_RESTART_FLAGS,
    ...ALLOW_COPY_FLAGS,
    ...VOLUME_FLAGS,
    ...SNAPSHOT_FLAGS,
    ...REPLICA_FLAGS,
    ...FLEET_FLAGS,
    ...PLAN_FLAGS,
    ...ORDER_FLAGS,
    ...TURN_FLAGS,
  },
  examples: [
    ['resize db --size 200Gi', 'Expand every volume while it is in use'],
    [
      'resize db --size +20% --claims-only --yes',
      'A volume is full: expand the PVCs now, and update the template later',
    ],
    ['resize db --size data=500Gi --size wal=50Gi', 'Give two volumes different sizes in one run'],
    ['resize db --size 50Gi --allow-shrink', 'Shrink by copying the data to smaller volumes'],
    ['resize -l app=kafka -A --size +100Gi', 'Expand the volumes of many StatefulSets with one plan'],
  ],
  run: async (input) => (await import('../proposals.ts')).runChange('resize', input),
};
