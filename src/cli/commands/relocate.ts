import type { CommandSpec } from '../command.ts';
import {
  ALLOW_COPY_FLAGS,
  MOVE_STRATEGY_FLAGS,
  ORDER_FLAGS,
  PLAN_FLAGS,
  REPLICA_FLAGS,
  SNAPSHOT_FLAGS,
  TURN_FLAGS,
  WHERE_FLAGS,
} from '../flags.ts';

export const RELOCATE_COMMAND: CommandSpec = {
  name: 'relocate',
  usage: 'NAME WHERE [--pin]',
  summary: 'Move replicas to another node, node pool or zone',
  takesName: true,
  flags: {
    ...WHERE_FLAGS,
    ...ALLOW_COPY_FLAGS,
    ...MOVE_STRATEGY_FLAGS,
    ...SNAPSHOT_FLAGS,
    ...REPLICA_FLAGS,
    ...PLAN_FLAGS,
    ...ORDER_FLAGS,
    ...TURN_FLAGS,
  },
  examples: [
    ['relocate db --replica 0 --to-node a2', 'Move one replica, and keep its volume'],
    ['relocate db --spread node', 'Separate replicas that share a node'],
    [
      'relocate db --to-node-selector pool=new --allow-copy --pin',
      "Move to a node pool permanently, and copy volumes that it can't attach",
    ],
  ],
  run: async (input) => (await import('../proposals.ts')).runChange('relocate', input),
};
