import type { CommandSpec } from '../command.ts';
import { FLEET_FLAGS, PLAN_FLAGS } from '../flags.ts';

export const CLEANUP_COMMAND: CommandSpec = {
  name: 'cleanup',
  usage: 'NAME [--leftovers] [--older-than DURATION]',
  summary: 'Delete the old PVs and snapshots that earlier operations kept',
  takesName: true,
  flags: {
    leftovers: {
      group: 'change',
      describe: 'Instead, delete the PVCs and PVs of replicas that were removed by scaling down',
    },
    'older-than': {
      group: 'change',
      value: 'DURATION',
      describe: 'Delete only volumes that have been kept for at least this long, such as 7d',
    },
    ...FLEET_FLAGS,
    ...PLAN_FLAGS,
  },
  examples: [
    ['cleanup db', "List the old PVs, and delete them after you type the StatefulSet's name"],
    ['cleanup db --leftovers', 'Delete the PVCs and PVs left after scaling down'],
    ['cleanup -A --older-than 14d --dry-run', 'List every volume that has been kept for two weeks or more'],
  ],
  run: async (input) => (await import('../proposals.ts')).runCleanup(input),
};
