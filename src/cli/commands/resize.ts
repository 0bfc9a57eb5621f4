import type { CommandSpec } from '../command.ts';
import {
  ALLOW_COPY_FLAGS,
  ALLOW_RESTART_FLAGS,
  CONSENT_FLAGS,
  FLEET_FLAGS,
  ORDER_FLAGS,
  PACE_FLAGS,
  REPLICA_FLAGS,
  SNAPSHOT_FLAGS,
  VOLUME_FLAGS,
} from '../flags.ts';

export const resize: CommandSpec = {
  name: 'resize',
  usage: 'NAME --size SIZE [--claims-only]',
  summary: "Grow or shrink every replica's volume, and the claim template",
  takesName: true,
  flags: {
    size: { value: 'SIZE', describe: 'The new size: 20Gi, or +10Gi or +20% over the largest claim' },
    'claims-only': { describe: 'Grow the claims and leave the template, so that no owner or rollout is in the way' },
    ...ALLOW_RESTART_FLAGS,
    ...ALLOW_COPY_FLAGS,
    ...VOLUME_FLAGS,
    ...SNAPSHOT_FLAGS,
    ...REPLICA_FLAGS,
    ...FLEET_FLAGS,
    ...CONSENT_FLAGS,
    ...ORDER_FLAGS,
    ...PACE_FLAGS,
  },
  examples: [
    ['resize db --size 200Gi', 'Grow every volume while it is in use'],
    ['resize db --size +20% --claims-only --yes', 'A disk is full: grow now, and see to the template later'],
    ['resize db --size 50Gi --allow-shrink', 'Shrink, by copying to smaller volumes'],
    ['resize -l app=kafka -A --size +100Gi', 'Grow many StatefulSets under one plan'],
  ],
  run: async (input) => (await import('../proposals.ts')).runChange('resize', input),
};
