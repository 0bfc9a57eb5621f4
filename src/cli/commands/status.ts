import type { CommandSpec } from '../command.ts';
import { APP_FLAGS, FLEET_FLAGS } from '../flags.ts';

export const STATUS_COMMAND: CommandSpec = {
  name: 'status',
  usage: '[NAME] [-f FILE] [--watch] [--saved-manifest]',
  summary: 'Show replicas, their volumes, any problems, and how to fix them',
  takesName: true,
  flags: {
    ...FLEET_FLAGS,
    ...APP_FLAGS,
    filename: {
      group: 'show',
      alias: 'f',
      value: 'FILE',
      complete: 'file',
      repeatable: true,
      describe:
        'Read saved `kubectl get` output from a file or directory instead of a cluster. Use - for standard input',
    },
    watch: {
      group: 'show',
      alias: 'w',
      describe: 'Keep updating the report. With NAME, exit when the operation on that StatefulSet ends',
    },
    'last-run': { group: 'show', describe: 'With --watch, show the latest --detach run, even if it has already ended' },
    'saved-manifest': { group: 'show', describe: "Print the StatefulSet's manifest from before the latest operation" },
    'usage-timeout': {
      group: 'show',
      value: 'DURATION',
      describe:
        'Ask every kubelet for volume usage, and wait this long (default: ask at most 100 kubelets, and wait 2s)',
    },
    output: {
      group: 'output',
      alias: 'o',
      value: 'FORMAT',
      choices: ['json', 'yaml', 'wide'],
      describe: 'Print JSON or YAML, or a table with more columns',
    },
  },
  examples: [
    ['status db', 'Show each replica of db with its node, zone, PVC, StorageClass and size'],
    ['status db --app patroni', "The same, with each replica's role and replication lag"],
    ['status -A', 'List every StatefulSet, those with problems first, and every other PVC with its owner'],
    ['status deployment/web', "Show a Deployment's pods and PVCs. pvc/NAME shows one PVC"],
    ['status -A --usage-timeout 1m', 'Find nearly full or mostly empty volumes in a large cluster'],
    ['status db --watch', 'Follow an operation that someone else is running'],
    ['status -f dump.yaml', 'Read a saved file instead of a cluster'],
  ],
  run: async (input) => (await import('../status-run.ts')).runStatus(input),
};
