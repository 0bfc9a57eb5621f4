// The objects that a rename creates.
import type { Claim, ClaimTemplate, KubeObject, Labels, Metadata, StatefulSet } from '../../../model/objects.ts';
import { CREATED_BY_RENAME, type PodOwner, type RenameTarget } from '../../../model/rename.ts';
import { accessModeOf, classOf } from '../../../model/replicas.ts';
import { replacementClaim } from '../../../model/claim-manifest.ts';
import { isStatefulSet, objectNameOf } from '../../../model/workload.ts';
import { pruneGuard } from '../owners/prune.ts';
import { podSpecOf } from './sides.ts';

/** The labels and annotations by which Helm, Argo CD, Flux, kubectl and we tell that an object is theirs. */
const OWNERSHIP =
  /^(meta\.helm\.sh\/|(kustomize|helm)\.toolkit\.fluxcd\.io\/name|argocd\.argoproj\.io\/(instance|tracking-id)$|app\.kubernetes\.io\/managed-by$|kubectl\.kubernetes\.io\/last-applied|deployment\.kubernetes\.io\/|sts-storage\/)/;

const withoutOwnership = (marks: Labels = {}): Labels =>
  Object.fromEntries(Object.entries(marks).filter(([key]) => !OWNERSHIP.test(key)));

/**
 * The metadata of an object that continues `old` under a new name, and that no tool deploys yet. It may keep a label of
 * the selector that Argo CD takes for its own, so it is protected from pruning.
 */
function successorMetadata(old: KubeObject, namespace: string, name: string, own: Partial<Metadata> = {}): Metadata {
  const labels = { ...withoutOwnership(old.metadata.labels), ...own.labels };
  const annotations = { ...withoutOwnership(old.metadata.annotations), ...own.annotations };
  const guard = pruneGuard({ metadata: { name, labels, annotations } });
  return { namespace, name, labels, annotations: { ...annotations, ...guard } };
}

/** A PVC with this metadata, and with the PV and spec of `old`. It stays Pending until the PV is given to it. */
export function claimFor(old: Claim, metadata: Metadata): Claim {
  const { volumeName: volume, volumeAttributesClassName: attributesClass } = old.spec;
  return replacementClaim({ ...old, metadata }, { storageClass: classOf(old), attributesClass, volume });
}

/** What a rollback creates if this PVC is gone. Its owners may be gone too, and the garbage collector would delete it. */
export const savedClaimOf = (claim: Claim): Claim => claimFor(claim, { ...claim.metadata, ownerReferences: undefined });

/** `own` has the labels and annotations that the new workload's volumeClaimTemplate would give it. */
export const newClaim = (old: Claim, namespace: string, name: string, own?: Partial<Metadata>): Claim =>
  claimFor(old, successorMetadata(old, namespace, name, own));

/** The name of a PVC that is mounted by name, once its workload is renamed. */
export function renamedClaimName(claimName: string, from: RenameTarget, to: RenameTarget): string {
  const [old, next] = [objectNameOf(from.name), objectNameOf(to.name)];
  const name = `-${claimName}-`.replace(`-${old}-`, `-${next}-`).slice(1, -1);
  return name === claimName && from.namespace === to.namespace ? `${next}-${claimName}` : name;
}

/** What a rollback creates if the old workload has been deleted. */
export function savedManifestOf({ apiVersion, kind, metadata, spec }: PodOwner): PodOwner {
  const { namespace, name, labels, annotations } = metadata;
  return { apiVersion, kind, metadata: { namespace, name, labels, annotations }, spec } as PodOwner;
}

function templateFor(name: string, claim: Claim): ClaimTemplate {
  const { volumeMode, resources, volumeAttributesClassName } = claim.spec;
  const accessModes = accessModeOf(claim)?.split(',');
  const spec = { accessModes, storageClassName: classOf(claim), volumeMode, resources, volumeAttributesClassName };
  return { metadata: { name }, spec };
}

/**
 * The new workload, from the old one. It keeps the selector and the pods' labels, so that Services, budgets and
 * NetworkPolicies in the same namespace select its pods too. `moved` has the PVCs that it mounts by name and that move.
 */
export function newWorkload(old: PodOwner, from: RenameTarget, to: RenameTarget, moved: Claim[], id: string): PodOwner {
  const name = objectNameOf(to.name);
  const metadata = successorMetadata(old, to.namespace, name, { annotations: { [CREATED_BY_RENAME]: id } });
  const volumes = (podSpecOf(old).volumes ?? []).map((volume) => ({
    volume,
    claim: moved.find((each) => each.metadata.name === volume.persistentVolumeClaim?.claimName),
  }));
  const templateWith = (list: (typeof volumes)[number]['volume'][]): PodOwner['spec']['template'] => ({
    ...old.spec.template,
    spec: { ...podSpecOf(old), volumes: list },
  });

  if (isStatefulSet(from.name) === isStatefulSet(to.name)) {
    const renamed = volumes.map(({ volume, claim }) => {
      const claimName = claim && renamedClaimName(claim.metadata.name, from, to);
      return claimName ? { ...volume, persistentVolumeClaim: { ...volume.persistentVolumeClaim, claimName } } : volume;
    });
    // A paused Deployment would create no ReplicaSet.
    const spec = { ...old.spec, paused: undefined, template: templateWith(renamed) };
    return { apiVersion: old.apiVersion, kind: old.kind, metadata, spec };
  }
  const { replicas, selector, minReadySeconds, revisionHistoryLimit } = old.spec;
  const spec: StatefulSet['spec'] = {
    ...{ replicas, selector, minReadySeconds, revisionHistoryLimit, serviceName: name },
    template: templateWith(volumes.flatMap(({ volume, claim }) => (claim ? [] : volume))),
    volumeClaimTemplates: volumes.flatMap(({ volume, claim }) => (claim ? templateFor(volume.name, claim) : [])),
  };
  return { apiVersion: 'apps/v1', kind: 'StatefulSet', metadata, spec };
}
