import { inGroup, type CommandSpec } from '../command.ts';
import { ALLOW_RESTART_FLAGS, ORDER_FLAGS, PLAN_FLAGS, SNAPSHOT_FLAGS, TURN_FLAGS, VOLUME_FLAGS } from '../flags.ts';

const { volume, ...COPY_FLAGS } = VOLUME_FLAGS;

export const APPLY_COMMAND: CommandSpec = {
  name: 'apply',
  usage: '[NAME] -f FILE [--rename OLD=NEW]',
  summary: 'Make the immutable fields match a manifest, so that a deploy works',
  takesName: true,
  flags: {
    ...inGroup('change', {
      filename: {
        alias: 'f',
        value: 'FILE',
        complete: 'file',
        repeatable: true,
        describe: 'File or directory with the manifests that you want to deploy. Use - for standard input',
      },
      rename: {
        value: 'OLD=NEW',
        repeatable: true,
        describe: 'The volumeClaimTemplate OLD is called NEW in the manifest, and keeps its data',
      },
    }),
    selector: {
      group: 'select',
      alias: 'l',
      value: 'SELECTOR',
      describe: 'Take only the StatefulSets whose manifests have these labels',
    },
    ...COPY_FLAGS,
    ...ALLOW_RESTART_FLAGS,
    ...SNAPSHOT_FLAGS,
    ...PLAN_FLAGS,
    ...ORDER_FLAGS,
    ...TURN_FLAGS,
  },
  examples: [
    ['apply -f db.yaml', 'Make the change that kubectl apply or helm upgrade rejects as forbidden'],
    ['apply -f - -n shop', 'Read what helm template or kubectl kustomize prints, from a pipe'],
    ['apply -f db.yaml --rename data=pgdata', 'Keep the data of a volumeClaimTemplate that the manifest renames'],
    ['apply -f manifests/ --dry-run -o json', 'In CI: the outcome is "unchanged" if no immutable field differs'],
  ],
  run: async (input) => (await import('../apply-run.ts')).runApply(input),
};
