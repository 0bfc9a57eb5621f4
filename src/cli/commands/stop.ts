import type { CommandSpec } from '../command.ts';
import { DOCUMENT_FLAGS } from '../flags.ts';

export const STOP_COMMAND: CommandSpec = {
  name: 'stop',
  usage: 'NAME',
  summary: 'Stop a running operation safely from any machine, as Ctrl-C would',
  takesName: true,
  flags: {
    timeout: {
      group: 'timing',
      value: 'DURATION',
      describe: 'How long to wait for the operation to stop (default 10m)',
    },
    ...DOCUMENT_FLAGS,
  },
  examples: [['stop db', 'Bring any stopped replica back and stop; continue later with resume']],
  run: async (input) => (await import('../stop-run.ts')).runStop(input),
};
