import type { CommandSpec } from '../command.ts';
import { CONSENT_FLAGS, ORDER_FLAGS, PACE_FLAGS } from '../flags.ts';

export const rollback: CommandSpec = {
  name: 'rollback',
  usage: 'NAME [--discard-writes | --size SIZE]',
  summary: 'Undo the latest operation, finished or not',
  takesName: true,
  flags: {
    'discard-writes': { describe: 'Return to the old volumes as they were, leaving newer writes behind' },
    size: { value: 'SIZE', describe: 'Copy back to volumes of this size, for data that has outgrown the old one' },
    ...CONSENT_FLAGS,
    ...ORDER_FLAGS,
    ...PACE_FLAGS,
  },
  examples: [
    ['rollback db', 'Go back, keeping everything written since'],
    ['rollback db --discard-writes', 'Go back to the old volumes as they were; the newer ones are kept'],
  ],
  run: async (input) => (await import('../proposals.ts')).runRollback(input),
};
