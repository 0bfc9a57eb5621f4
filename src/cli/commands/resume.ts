import type { CommandSpec } from '../command.ts';
import { ALLOW_RESTART_FLAGS, CONSENT_FLAGS, FLEET_FLAGS, PACE_FLAGS } from '../flags.ts';

export const resume: CommandSpec = {
  name: 'resume',
  usage: 'NAME',
  summary: 'Finish an interrupted operation, or cut a prepared one over',
  takesName: true,
  flags: { ...ALLOW_RESTART_FLAGS, ...FLEET_FLAGS, ...CONSENT_FLAGS, ...PACE_FLAGS },
  examples: [
    ['resume db', 'Go on from where the operation stopped, from any machine'],
    ['resume db --deadline 22:30 --max-downtime 1m', 'Cut over within a change window'],
  ],
  run: async (input) => (await import('../proposals.ts')).runResume(input),
};
