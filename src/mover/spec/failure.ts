import type { FailureId } from '../../model/failures.ts';
import { Problem } from '../../model/problem.ts';
import { formatBytes } from '../../model/quantity.ts';
import { OLDEST_NODE } from './agent-config.ts';
import { ATTRIBUTES_LOST, MOVER_RELABELS, OWNERS_LOST, ROOT_MAY_DIFFER } from './pod.ts';
import type { MoverFailure } from './report.ts';

export const IMAGE_FIX =
  `Use --mover-image to name an image that the nodes can pull and that has Node.js ${OLDEST_NODE} or later, ` +
  'and --mover-pull-secret for its credentials.';
const SPACE_FIX = 'Delete data that is not needed, or roll back and choose a larger --size.';
const LEVEL_FIX =
  'let the namespace enforce the baseline Pod Security level for the run, so that the mover pod can be root.';

const RESOURCE_FIXES = {
  memory: ['memory', "Raise the namespace's default memory limit, or lift its quota on limits.memory, for the run."],
  scratch: [
    'scratch space',
    "Free some of its node's disk, or raise its ephemeral-storage limit with --mover-template.",
  ],
} as const;

/** What a mover's failure means to the user. Undefined if a new mover may well succeed. */
export function lastingProblem(claim: string, { cause, message, amounts }: MoverFailure): Problem | undefined {
  const problem = (id: FailureId, text: string, fix: string, clusterSaid?: string): Problem =>
    new Problem('failed', text, { id, fix, clusterSaid });
  const { needed = 0, room = 0, files = 0 } = amounts ?? {};
  switch (cause) {
    case 'tools':
      return problem('mover-image', `The mover's image can't copy ${claim}.`, IMAGE_FIX, message);
    case 'bytes':
      return problem(
        'wont-fit',
        `${claim} won't fit: it holds ${formatBytes(needed)}, and the new volume has room for ${formatBytes(room)}.`,
        SPACE_FIX,
      );
    case 'inodes':
      return problem(
        'wont-fit',
        `${claim} won't fit: it needs ${needed} inodes, and the new volume has room for ${room}.`,
        SPACE_FIX,
      );
    case 'space':
      return problem('wont-fit', `${claim} won't fit: the new volume filled up during the copy.`, SPACE_FIX, message);
    case 'memory':
    case 'scratch': {
      const [what, fix] = RESOURCE_FIXES[cause];
      if (!amounts) return problem('mover-resources', `The mover pod of ${claim} ran out of ${what}.`, fix, message);
      const text = `${formatBytes(needed)} of ${what} for ${files} files, and has ${formatBytes(room)}`;
      return problem('mover-resources', `The mover pod of ${claim} needs ${text}.`, fix);
    }
    case 'unreadable':
      return problem(
        'mover-permission',
        `The mover pod can't read every file in ${claim}, or can't keep its owner. It never skips a file.`,
        `Make the application's user the owner of those files, or ${LEVEL_FIX}`,
        message,
      );
    case 'owners':
      return problem(
        OWNERS_LOST,
        `The new volume for ${claim} can't keep the owners of files, as happens with an access point or a share that squashes root.`,
        `If the application doesn't depend on who owns its files, add --accept ${OWNERS_LOST}. Otherwise roll back, and choose another StorageClass.`,
        message,
      );
    case 'attributes':
      return problem(
        ATTRIBUTES_LOST,
        `The copy of ${claim} can't keep every extended attribute, ACL, file flag and preallocation.`,
        `If the application doesn't depend on what would be lost, add --accept ${ATTRIBUTES_LOST}. Otherwise roll back, and choose another StorageClass or --strategy snapshot.`,
        message,
      );
    case 'relabels':
      return problem(
        MOVER_RELABELS,
        `The node of ${claim} uses SELinux, so a mover pod would relabel its files while its replica uses them.`,
        `Give the application a seLinuxOptions.level, or add --cold. If SELinux is permissive there, add --accept ${MOVER_RELABELS}.`,
        message,
      );
    case 'root':
      return problem(
        ROOT_MAY_DIFFER,
        `The mover pod isn't root, so it can't give the new volume's root directory the owner and mode that it has in ${claim}.`,
        `If the application doesn't depend on them, add --accept ${ROOT_MAY_DIFFER}. Otherwise ${LEVEL_FIX}`,
        message,
      );
    case 'unreachable':
      return problem(
        'mover-unreachable',
        `The mover pod of ${claim} can't reach its receiver on the other node.`,
        'Allow TCP port 2222 between pods labelled app.kubernetes.io/managed-by=sts-storage: ' +
          'look at cluster-wide network policies, the service mesh and the firewalls between the nodes.',
        message,
      );
    case 'unsupported':
      return problem(
        'copy-unsupported',
        `The new volume's filesystem can't store everything in ${claim}.`,
        'Roll back, and choose a StorageClass whose filesystem has links and special files, and allows these names and sizes.',
        message,
      );
    case 'mismatch':
      return problem(
        'copy-mismatch',
        `The copy of ${claim} still differs from the original after a second try, at ${message}.`,
        "Check that nothing else writes to the PVC, and that the new volume's disk is healthy.",
      );
    case 'listing':
      return problem(
        'copy-listing',
        `The files of ${claim} can't all be listed.`,
        'Fix or remove that file or directory.',
        message,
      );
    default:
      return undefined;
  }
}
