import { pinMarkedOn } from '../../../journal/pin-mark.ts';
import type { Operation, PinRecord } from '../../../journal/record.ts';
import { CLAIMS, DEPLOYMENTS, NODES, PODS, VOLUMES } from '../../../kube/kinds.ts';
import { readSet, readSnapshots, unlessForbidden, type SetInCluster } from '../../../kube/read.ts';
import { namesOf } from '../../../model/cluster-state.ts';
import {
  cordonHolders,
  guardOf,
  HOLD,
  isMarkedFor,
  isTemporary,
  KEPT_LABEL,
  SET_LABEL,
  setKey,
} from '../../../model/marks.ts';
import type { Claim, KubeObject, Pod, StatefulSet, Volume, VolumeSnapshot } from '../../../model/objects.ts';
import { isPodOfSet } from '../../../model/rollout.ts';
import { listOf } from '../../../model/wording.ts';
import { isStatefulSet, storedName } from '../../../model/workload.ts';
import { readOwner } from '../../inventory/owners.ts';
import { isPausedFor } from '../../plan/owners/pause-mark.ts';

/**
 * What an operation has left in the cluster, found by our labels, annotations and finalizers instead of the journal.
 */
export interface OperationLeftovers {
  set?: StatefulSet;
  /** The StatefulSet's pods. `claims` has all PVCs of the namespace. */
  pods: Pod[];
  claims: Claim[];
  /** The PVCs that its pods mount, or that are bound to PVs annotated as belonging to it. */
  ownClaims: Claim[];
  heldPods: Pod[];
  heldClaims: Claim[];
  movers: Pod[];
  staging: Claim[];
  snapshots: VolumeSnapshot[];
  /** The PVs that are annotated as belonging to it, and not yet labelled as kept. */
  volumes: Volume[];
  cordoned: string[];
  guarded: string[];
  pin?: PinRecord;
  paused?: Operation['paused'];
}

const hasHold = ({ metadata }: KubeObject): boolean => metadata.finalizers?.includes(HOLD) ?? false;

async function pauseOf(
  { cluster }: SetInCluster,
  set: StatefulSet | undefined,
  holder: string,
): Promise<Operation['paused']> {
  const [owner, deployments] = await Promise.all([
    set && readOwner(cluster, set),
    unlessForbidden(cluster.list(DEPLOYMENTS)),
  ]);
  const scaled = deployments?.find((each) => isPausedFor(each, holder))?.metadata;
  const isSwitched = owner?.resource && isPausedFor(owner.resource, holder);
  if (!scaled && !isSwitched) return undefined;
  return { owner: isSwitched, deployment: scaled && setKey(scaled.namespace ?? '', scaled.name) };
}

export async function readOperationLeftovers(place: SetInCluster): Promise<OperationLeftovers> {
  const { cluster, namespace, name } = place;
  const holder = setKey(namespace, name);
  const [set, allPods, claims, allVolumes = [], nodes = [], snapshots = []] = await Promise.all([
    // An operation may have deleted a PVC that it was working on.
    readSet({ ...place, operation: {} }),
    cluster.list(PODS, { namespace }),
    cluster.list(CLAIMS, { namespace }),
    unlessForbidden(cluster.list(VOLUMES)),
    unlessForbidden(cluster.list(NODES)),
    readSnapshots(cluster, namespace),
  ]);
  const isOurs = (object: KubeObject): boolean =>
    isTemporary(object) && object.metadata.labels?.[SET_LABEL] === storedName(name);
  const pods = allPods.filter((pod) => isPodOfSet(name, pod));
  const marked = allVolumes.filter((volume) => isMarkedFor(volume, namespace, name));
  const specs = [...pods.map(({ spec }) => spec), isStatefulSet(name) ? undefined : set?.spec.template.spec];
  const mounted = specs.flatMap((spec) => spec?.volumes ?? []).map((each) => each.persistentVolumeClaim?.claimName);
  const isOwnClaim = ({ metadata, spec }: Claim): boolean =>
    mounted.includes(metadata.name) || marked.some((volume) => volume.metadata.name === spec.volumeName);
  return {
    set,
    pods,
    claims,
    ownClaims: claims.filter(isOwnClaim),
    heldPods: pods.filter(hasHold),
    heldClaims: claims.filter((claim) => hasHold(claim) && isOwnClaim(claim)),
    movers: allPods.filter(isOurs),
    staging: claims.filter(isOurs),
    snapshots: snapshots.filter((each) => isOurs(each) && !each.metadata.deletionTimestamp),
    volumes: marked.filter(({ metadata }) => !metadata.labels?.[KEPT_LABEL] && !metadata.deletionTimestamp),
    cordoned: namesOf(nodes.filter((node) => cordonHolders(node).includes(holder))),
    guarded: namesOf(nodes.filter((node) => guardOf(node).holders.includes(holder))),
    pin: pinMarkedOn(set),
    paused: await pauseOf(place, set, holder),
  };
}

/** Describes what `abandon` will do with these leftovers, one sentence each. Empty if there are none. */
export function describeOperationLeftovers(remains: OperationLeftovers): string[] {
  const held = [...remains.heldPods, ...remains.heldClaims];
  const temporary = [...remains.movers, ...remains.staging, ...remains.snapshots];
  const { cordoned, guarded, volumes, pin, paused } = remains;
  return [
    held.length > 0 && `The hold (a finalizer) will be removed from ${listOf(namesOf(held))}.`,
    cordoned.length > 0 &&
      `${listOf(cordoned)} will be uncordoned, except where someone may have drained the node since.`,
    guarded.length > 0 && `Autoscalers will be allowed to remove ${listOf(guarded)} again.`,
    temporary.length > 0 && `${listOf(namesOf(temporary))} will be deleted.`,
    volumes.length + remains.staging.length > 0 && 'No PV will be deleted, not even an unused one.',
    pin && "The StatefulSet's updateStrategy will be restored, if every pod matches the current pod template.",
    paused && 'The operator will be unpaused, if its custom resource matches the StatefulSet.',
  ].filter((sentence) => typeof sentence === 'string');
}
