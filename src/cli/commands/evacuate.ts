import type { CommandSpec } from '../command.ts';
import {
  ALLOW_COPY_FLAGS,
  CONSENT_FLAGS,
  FLEET_FLAGS,
  MOVE_STRATEGY_FLAGS,
  PACE_FLAGS,
  SNAPSHOT_FLAGS,
  WHERE_FLAGS,
} from '../flags.ts';

export const evacuate: CommandSpec = {
  name: 'evacuate',
  usage: 'WHERE [--pin]',
  summary: "Move every StatefulSet's replicas off some nodes, and cordon them",
  takesName: false,
  flags: {
    ...WHERE_FLAGS,
    ...ALLOW_COPY_FLAGS,
    ...MOVE_STRATEGY_FLAGS,
    ...SNAPSHOT_FLAGS,
    ...FLEET_FLAGS,
    ...CONSENT_FLAGS,
    ...PACE_FLAGS,
  },
  examples: [
    ['evacuate --from-node-selector pool=old -A --allow-copy', 'Empty a node pool of all its StatefulSets'],
    ['evacuate --from-node a1 --dry-run', "See whether this namespace's replicas can leave a node"],
  ],
  run: async (input) => (await import('../proposals.ts')).runEvacuate(input),
};
