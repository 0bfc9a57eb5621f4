import { replacementClaim } from '../../../model/claim-manifest.ts';
import { FORMER_POLICY, KEPT_CLAIM, OWNER, setKey } from '../../../model/marks.ts';
import type { Claim, Volume } from '../../../model/objects.ts';
import type { VolumeShape } from '../../../model/plan.ts';
import { classOf, SELECTED_NODE } from '../../../model/replicas.ts';
import { pruneGuard } from '../../plan/owners/prune.ts';

// The bodies of the requests that swap a PVC. The turn sends them, and preflight sends the same ones as dry runs.

interface StatefulSetName {
  namespace: string;
  name: string;
}

/** Sets a PV to Retain, and marks it as belonging to this StatefulSet's PVC. */
export function retainPatch(
  { namespace, name }: StatefulSetName,
  volume: Volume,
  claimName: string,
): { metadata: object; spec: object } {
  const annotations = {
    [OWNER]: setKey(namespace, name),
    [KEPT_CLAIM]: claimName,
    [FORMER_POLICY]: volume.spec.persistentVolumeReclaimPolicy,
  };
  return { metadata: { annotations }, spec: { persistentVolumeReclaimPolicy: 'Retain' } };
}

/** Reserves a PV for the next PVC of this name. */
export function reservePatch({ namespace }: StatefulSetName, next: { name: string; uid?: string }): { spec: object } {
  const claimRef = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name: next.name };
  return { spec: { claimRef: { ...claimRef, uid: next.uid ?? null, resourceVersion: null } } };
}

/** Binds a PV to another PVC in one write. It is Retain meanwhile, in case someone deletes that PVC just then. */
export function movePatch(set: StatefulSetName, volume: Volume, next: { name: string; uid?: string }): object {
  const { metadata, spec } = retainPatch(set, volume, next.name);
  return { metadata, spec: { ...spec, ...reservePatch(set, next).spec } };
}

/** The PVC that replaces `claim`. Without a PV, the provisioner gives it an empty one. */
export const newClaimFor = (claim: Claim, to: VolumeShape, volume: { name?: string; node?: string }): Claim =>
  replacementClaim(claim, { ...to, volume: volume.name, node: volume.node, annotations: pruneGuard(claim) });

/** The PVC that puts a replica back on its old PV, after `claim` has been deleted. */
export const oldClaimFor = (claim: Claim, volume: string | undefined): Claim =>
  replacementClaim(claim, {
    storageClass: classOf(claim),
    attributesClass: claim.spec.volumeAttributesClassName,
    volume,
    node: claim.metadata.annotations?.[SELECTED_NODE],
  });
