import { CLAIMS, PODS, type Kind } from '../../../kube/kinds.ts';
import { readPods } from '../../../kube/read.ts';
import { isRecord, parseJson } from '../../../model/json.ts';
import type { Claim, KubeObject, StatefulSet } from '../../../model/objects.ts';
import { ordinalAfter, templateNamesOf } from '../../../model/replicas.ts';
import { PRUNE_GUARD } from '../../../planning/plan/owners/marks.ts';
import { pruneGuard } from '../../../planning/plan/owners/prune.ts';
import type { Run } from '../../context/run.ts';

export const isOwnedBy = ({ metadata }: KubeObject, uid: string | undefined): boolean =>
  metadata.ownerReferences?.some((owner) => owner.uid === uid) ?? false;

export async function readTemplateClaims(run: Run, set: StatefulSet): Promise<Claim[]> {
  const prefixes = templateNamesOf(set).map((template) => `${template}-${run.name}`);
  const claims = await run.cluster.list(CLAIMS, { namespace: run.namespace });
  return claims.filter(({ metadata }) => prefixes.some((prefix) => ordinalAfter(prefix, metadata.name) !== undefined));
}

/** Patches the objects for which `change` returns a patch, and doesn't read the others again. */
export async function updateAll<T extends KubeObject>(
  run: Run,
  kind: Kind<T>,
  objects: T[],
  change: (object: T) => object | undefined,
): Promise<void> {
  await Promise.all(objects.filter(change).map(({ metadata }) => run.update(kind, metadata, change)));
}

/**
 * Removes ownerReferences to the old StatefulSet. The garbage collector works from a cache, and would later delete a
 * pod or PVC that it had missed.
 */
export async function ensureDisowned(run: Run, set: StatefulSet): Promise<void> {
  const { uid } = set.metadata;
  const disown = (object: KubeObject): object | undefined =>
    isOwnedBy(object, uid)
      ? { metadata: { ownerReferences: object.metadata.ownerReferences?.filter((owner) => owner.uid !== uid) } }
      : undefined;
  const [claims, pods] = await Promise.all([readTemplateClaims(run, set), readPods(run, set)]);
  await Promise.all([updateAll(run, CLAIMS, claims, disown), updateAll(run, PODS, pods, disown)]);
}

/**
 * Restores the PVCs' ownerReferences. The controller does so only for PVCs with a pod, so `whenDeleted` would miss
 * those left by a scale-down.
 */
export async function ensureReowned(run: Run, set: StatefulSet, claims: Claim[]): Promise<void> {
  if (set.spec.persistentVolumeClaimRetentionPolicy?.whenDeleted !== 'Delete') return;
  const { name, uid } = set.metadata;
  const owner = { apiVersion: 'apps/v1', kind: 'StatefulSet', name, uid, controller: true, blockOwnerDeletion: true };
  await updateAll(run, CLAIMS, claims, (claim) => {
    const owners = claim.metadata.ownerReferences ?? [];
    if (isOwnedBy(claim, uid) || owners.some(({ controller }) => controller)) return undefined;
    return { metadata: { ownerReferences: [...owners, owner] } };
  });
}

/** Argo CD treats a PVC as a child of its StatefulSet, and would prune it while the StatefulSet is missing. */
export const ensurePruneGuarded = (run: Run, claims: Claim[]): Promise<void> =>
  updateAll(run, CLAIMS, claims, (claim) => {
    const guard = pruneGuard(claim);
    const former = Object.keys(guard).map((key) => [key, claim.metadata.annotations?.[key] ?? null]);
    if (former.length === 0) return undefined;
    return { metadata: { annotations: { ...guard, [PRUNE_GUARD]: JSON.stringify(Object.fromEntries(former)) } } };
  });

export const ensurePruneUnguarded = (run: Run, claims: Claim[]): Promise<void> =>
  updateAll(run, CLAIMS, claims, ({ metadata }) => {
    const former = parseJson(metadata.annotations?.[PRUNE_GUARD]);
    return isRecord(former) ? { metadata: { annotations: { ...former, [PRUNE_GUARD]: null } } } : undefined;
  });
