import type { CommandSpec } from '../command.ts';
import {
  ALLOW_COPY_FLAGS,
  CONSENT_FLAGS,
  ORDER_FLAGS,
  MOVE_STRATEGY_FLAGS,
  PACE_FLAGS,
  REPLICA_FLAGS,
  SNAPSHOT_FLAGS,
  WHERE_FLAGS,
} from '../flags.ts';

export const relocate: CommandSpec = {
  name: 'relocate',
  usage: 'NAME WHERE [--pin]',
  summary: 'Move replicas to another node, pool or zone',
  takesName: true,
  flags: {
    ...WHERE_FLAGS,
    ...ALLOW_COPY_FLAGS,
    ...MOVE_STRATEGY_FLAGS,
    ...SNAPSHOT_FLAGS,
    ...REPLICA_FLAGS,
    ...CONSENT_FLAGS,
    ...ORDER_FLAGS,
    ...PACE_FLAGS,
  },
  examples: [
    ['relocate db --replica 0 --to-node a2', 'Move one replica, keeping its volume'],
    ['relocate db --spread node', 'Unstack replicas that share a node'],
    [
      'relocate db --to-node-selector pool=new --allow-copy --pin',
      "Move to a pool for good, copying disks that can't follow",
    ],
  ],
  run: async (input) => (await import('../proposals.ts')).runChange('relocate', input),
};
