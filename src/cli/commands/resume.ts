import type { CommandSpec } from '../command.ts';
import { ALLOW_RESTART_FLAGS, FLEET_FLAGS, PLAN_FLAGS, TURN_FLAGS } from '../flags.ts';

export const RESUME_COMMAND: CommandSpec = {
  name: 'resume',
  usage: 'NAME',
  summary: 'Finish an operation that was interrupted or only prepared',
  takesName: true,
  flags: { ...ALLOW_RESTART_FLAGS, ...FLEET_FLAGS, ...PLAN_FLAGS, ...TURN_FLAGS },
  examples: [
    ['resume db', 'Continue from where the operation stopped, on any machine'],
    ['resume db --deadline 22:30 --max-downtime 1m', 'Switch to the prepared volumes within a maintenance window'],
  ],
  run: async (input) => (await import('../proposals.ts')).runResume(input),
};
