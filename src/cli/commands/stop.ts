import type { CommandSpec } from '../command.ts';
import { DOCUMENT_FLAGS } from '../flags.ts';

export const stop: CommandSpec = {
  name: 'stop',
  usage: 'NAME',
  summary: 'End a run safely from anywhere, as Ctrl-C would',
  takesName: true,
  flags: {
    timeout: { value: 'DURATION', describe: 'How long to wait for the run to end (default 10m)' },
    ...DOCUMENT_FLAGS,
  },
  examples: [['stop db', 'Have the run bring its replica back and end; resume goes on']],
  run: async (input) => (await import('../stop-run.ts')).runStop(input),
};
