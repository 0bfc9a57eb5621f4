import { inGroup, type CommandSpec } from '../command.ts';
import { PLAN_FLAGS } from '../flags.ts';

export const RENAME_COMMAND: CommandSpec = {
  name: 'rename',
  usage: 'OLD [NEW] [--to-namespace NAME]',
  summary: 'Give the same disks to a new name or namespace, with no copy',
  takesName: true,
  takesNewName: true,
  flags: {
    ...inGroup('change', {
      'to-namespace': {
        value: 'NAME',
        complete: 'namespace',
        describe: 'Move to this namespace. NEW is then optional',
      },
      volume: {
        value: 'OLD=NEW',
        repeatable: true,
        describe:
          'The volume OLD is called NEW in the new workload. Needed only if several volumes have other names there',
      },
    }),
    ...PLAN_FLAGS,
  },
  examples: [
    ['rename db orders', 'Stop db, and start orders on its disks. It is created if it is missing'],
    ['rename db --to-namespace shop', 'Move a StatefulSet and its PVCs to another namespace'],
    ['rename deployment/wiki statefulset/wiki', "Turn a Deployment's PVC into replica 0 of a StatefulSet"],
    ['rename pvc/scratch archive', 'Rename a PVC that no pod uses'],
  ],
  run: async (input) => (await import('../rename-run.ts')).runRename(input),
};
