import type { CommandSpec } from '../command.ts';
import { DOCUMENT_FLAGS } from '../flags.ts';

export const history: CommandSpec = {
  name: 'history',
  usage: 'NAME',
  summary: 'List who did what and when, with the downtime',
  takesName: true,
  flags: DOCUMENT_FLAGS,
  examples: [['history db', 'Every command that has changed db, oldest first']],
  run: async (input) => (await import('../history-run.ts')).runHistory(input),
};
