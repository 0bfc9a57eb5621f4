import type { CommandSpec } from '../command.ts';
import { FLEET_FLAGS, PLAN_FLAGS } from '../flags.ts';

export const ABANDON_COMMAND: CommandSpec = {
  name: 'abandon',
  usage: 'NAME',
  summary: 'Close an unfinished operation, and keep the changes made so far',
  takesName: true,
  flags: {
    ...FLEET_FLAGS,
    ...PLAN_FLAGS,
    'app-file': {
      group: 'database',
      value: 'FILE',
      complete: 'file',
      describe:
        'The profile that the operation began with, so that a replica that is being rebuilt rejoins its database',
    },
  },
  examples: [
    ['abandon db', 'Start any stopped replica, undo temporary changes, and close the operation'],
    [
      'abandon db -n deleted',
      'Remove the holds, cordons and autoscaler annotations left for a StatefulSet whose namespace was deleted',
    ],
  ],
  run: async (input) => (await import('../proposals.ts')).runAbandon(input),
};
