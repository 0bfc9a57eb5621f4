import type { CommandSpec } from '../command.ts';
import { CONSENT_FLAGS, FLEET_FLAGS } from '../flags.ts';

export const abandon: CommandSpec = {
  name: 'abandon',
  usage: 'NAME',
  summary: 'Give an unfinished operation up, keeping what it has done',
  takesName: true,
  flags: { ...FLEET_FLAGS, ...CONSENT_FLAGS },
  examples: [
    ['abandon db', 'Bring any stopped replica back, take every temporary change back, and close the operation'],
    ['abandon db -n deleted', 'Lift the holds, cordons and guards of a StatefulSet whose namespace is gone'],
  ],
  run: async (input) => (await import('../proposals.ts')).runAbandon(input),
};
