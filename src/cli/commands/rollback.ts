import type { CommandSpec } from '../command.ts';
import { ORDER_FLAGS, PLAN_FLAGS, TURN_FLAGS } from '../flags.ts';

export const ROLLBACK_COMMAND: CommandSpec = {
  name: 'rollback',
  usage: 'NAME [--discard-writes | --size SIZE]',
  summary: 'Undo the latest operation, whether or not it finished',
  takesName: true,
  flags: {
    'discard-writes': {
      group: 'change',
      describe: "Return to the old volumes without copying back. Data written since the switch won't be on them",
    },
    size: {
      group: 'change',
      value: 'SIZE',
      describe: 'Copy back to volumes of this size, if the data no longer fits the old size',
    },
    ...PLAN_FLAGS,
    ...ORDER_FLAGS,
    ...TURN_FLAGS,
  },
  examples: [
    ['rollback db', 'Undo the operation, and keep all data written since'],
    ['rollback db --discard-writes', 'Return to the old volumes without the newer writes; the new PVs are kept'],
  ],
  run: async (input) => (await import('../proposals.ts')).runRollback(input),
};
