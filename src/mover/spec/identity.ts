import type { Namespace, PodSpec } from '../../model/objects.ts';
import { containersWritingTo } from '../../model/pods.ts';

/**
 * The user that a mover runs as. Root can keep every file's owner; the restricted Pod Security level allows only the
 * application's user.
 */
export type Identity =
  { kind: 'root' } | { kind: 'application'; uid: number; gid?: number; groups: number[]; fsGroup?: number };

export const ROOT: Identity = { kind: 'root' };

export const enforcedLevel = (namespace: Namespace | undefined): string | undefined =>
  namespace?.metadata.labels?.['pod-security.kubernetes.io/enforce'];

/** Undefined if the application runs as root, or as a user that only its image knows. */
export function applicationIdentity(application: PodSpec, template: string): Identity | undefined {
  const context = { ...application.securityContext, ...containersWritingTo(application, template)[0]?.securityContext };
  const { runAsUser: uid, runAsGroup: gid, fsGroup, supplementalGroups = [] } = context;
  if (!uid) return undefined;
  // Without runAsGroup the image decides the group, and most images use a gid equal to the uid.
  const groups = [
    ...supplementalGroups,
    ...(fsGroup === undefined ? [] : [fsGroup]),
    ...(gid === undefined ? [uid] : []),
  ];
  return { kind: 'application', uid, gid, groups: [...new Set(groups)], fsGroup };
}
