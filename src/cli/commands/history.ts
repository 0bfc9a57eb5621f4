import type { CommandSpec } from '../command.ts';
import { DOCUMENT_FLAGS } from '../flags.ts';

export const HISTORY_COMMAND: CommandSpec = {
  name: 'history',
  usage: 'NAME',
  summary: 'List past operations, who ran them, and the downtime they caused',
  takesName: true,
  flags: DOCUMENT_FLAGS,
  examples: [['history db', 'List every command that has changed db, oldest first']],
  run: async (input) => (await import('../history-run.ts')).runHistory(input),
};
