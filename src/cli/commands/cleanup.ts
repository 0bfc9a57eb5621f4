import type { CommandSpec } from '../command.ts';
import { CONSENT_FLAGS, FLEET_FLAGS } from '../flags.ts';

export const cleanup: CommandSpec = {
  name: 'cleanup',
  usage: 'NAME [--leftovers] [--older-than DURATION]',
  summary: 'Delete the disks and snapshots that earlier operations kept',
  takesName: true,
  flags: {
    leftovers: { describe: 'Delete the claims and disks of scaled-down replicas instead' },
    'older-than': { value: 'DURATION', describe: 'Only volumes kept for at least this long, such as 7d' },
    ...FLEET_FLAGS,
    ...CONSENT_FLAGS,
  },
  examples: [
    ['cleanup db', "List the kept volumes, and delete them once you type the StatefulSet's name"],
    ['cleanup db --leftovers', 'Delete what scaled-down replicas left behind'],
    ['cleanup -A --older-than 14d --dry-run', 'List every volume that has been kept for two weeks'],
  ],
  run: async (input) => (await import('../proposals.ts')).runCleanup(input),
};
