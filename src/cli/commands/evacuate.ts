import type { CommandSpec } from '../command.ts';
import {
  ALLOW_COPY_FLAGS,
  FLEET_FLAGS,
  MOVE_STRATEGY_FLAGS,
  PLAN_FLAGS,
  SNAPSHOT_FLAGS,
  TURN_FLAGS,
  WHERE_FLAGS,
} from '../flags.ts';

export const EVACUATE_COMMAND: CommandSpec = {
  name: 'evacuate',
  usage: 'WHERE [--pin]',
  summary: "Move all StatefulSets' replicas off some nodes, and cordon the nodes",
  takesName: false,
  flags: {
    ...WHERE_FLAGS,
    ...ALLOW_COPY_FLAGS,
    ...MOVE_STRATEGY_FLAGS,
    ...SNAPSHOT_FLAGS,
    ...FLEET_FLAGS,
    ...PLAN_FLAGS,
    ...TURN_FLAGS,
  },
  examples: [
    ['evacuate --from-node-selector pool=old -A --allow-copy', 'Move every StatefulSet off a node pool'],
    [
      'evacuate --from-node a1 -A --include deployments,pvcs --allow-copy',
      'Also move Deployments and unused PVCs, so that the node can be removed',
    ],
    ['evacuate --from-node a1 --dry-run', "Check whether this namespace's replicas can move off a node"],
  ],
  run: async (input) => (await import('../proposals.ts')).runEvacuate(input),
};
