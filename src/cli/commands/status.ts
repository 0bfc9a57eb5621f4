import type { CommandSpec } from '../command.ts';
import { APP_FLAGS, FLEET_FLAGS } from '../flags.ts';

export const status: CommandSpec = {
  name: 'status',
  usage: '[NAME] [-f FILE] [--watch] [--saved-manifest]',
  summary: 'Show replicas and their volumes, what is wrong, and what mends it',
  takesName: true,
  flags: {
    ...FLEET_FLAGS,
    ...APP_FLAGS,
    filename: {
      alias: 'f',
      value: 'FILE',
      complete: 'file',
      repeatable: true,
      describe: 'Read saved `kubectl get` output, or a directory of it, instead of a cluster; - is standard input',
    },
    watch: { alias: 'w', describe: 'Keep the report up to date; with NAME, until an operation on it ends' },
    'last-run': { describe: 'With --watch: follow the latest detached run, however long ago it ended' },
    'saved-manifest': { describe: 'Print the StatefulSet as it was before the latest operation' },
    'usage-timeout': {
      value: 'DURATION',
      describe: 'Ask every kubelet for disk usage, and wait this long. Default: at most 100 of them, for 2s',
    },
    output: {
      alias: 'o',
      value: 'FORMAT',
      choices: ['json', 'yaml', 'wide'],
      describe: 'One document, or more columns',
    },
  },
  examples: [
    ['status db', 'Every replica of db, with its node, zone, claim, class and size'],
    ['status db --app patroni', "The same, with each replica's role and lag"],
    ['status -A', 'A line for each StatefulSet in the cluster, worst first'],
    ['status -A --usage-timeout 1m', 'The disks of a large fleet that are nearly full or mostly empty'],
    ['status db --watch', 'Follow an operation that someone else is running'],
    ['status -f dump.yaml', 'The same from a file, with no cluster'],
  ],
  run: async (input) => (await import('../status-run.ts')).runStatus(input),
};
