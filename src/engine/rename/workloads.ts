// Stops, starts and creates the workloads of a rename.
import { isApiError } from '../../kube/cluster.ts';
import { PODS } from '../../kube/kinds.ts';
import { lastWarningOn } from '../../kube/read.ts';
import { namesOf } from '../../model/cluster-state.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import { parseJson, valueAt } from '../../model/json.ts';
import { FIELD_MANAGER, setKey } from '../../model/marks.ts';
import type { Claim } from '../../model/objects.ts';
import { isReady, whyNotReady } from '../../model/pods.ts';
import {
  describeTarget,
  hasPods,
  isStoppedForRename,
  STOPPED_FOR,
  type PodOwner,
  type RenameEnd,
  type RenameTarget,
} from '../../model/rename.ts';
import { listOf } from '../../model/wording.ts';
import { isStatefulSet } from '../../model/workload.ts';
import { kindOfOwner, objectRefOf, readPodOwner } from '../../planning/inventory/rename.ts';
import { asSet, mayHaveMounted, ownPodsOf } from '../../planning/plan/rename/sides.ts';
import { DONE, waitFor, type Run } from '../context/run.ts';

/** The run watches only one of the two workloads, so these waits poll. They are part of the outage. */
export const POLLING = { everyMs: 200 };

const policyOf = (workload: PodOwner): { whenScaled?: string } | undefined =>
  asSet(workload).spec.persistentVolumeClaimRetentionPolicy;

/** Scales to zero. The same write keeps the controller from deleting the PVCs, as `whenScaled: Delete` would make it. */
function stopPatch(
  workload: PodOwner,
  other: RenameTarget,
): { metadata: { annotations: Record<string, string> }; spec: object } {
  const policy = policyOf(workload);
  const deletes = policy?.whenScaled === 'Delete';
  const note = JSON.stringify({
    otherName: setKey(other.namespace, other.name),
    whenScaled: deletes ? 'Delete' : undefined,
  });
  return {
    metadata: { annotations: { [STOPPED_FOR]: workload.metadata.annotations?.[STOPPED_FOR] ?? note } },
    spec: {
      replicas: 0,
      ...(deletes && { persistentVolumeClaimRetentionPolicy: { ...policy, whenScaled: 'Retain' } }),
    },
  };
}

/** Creates the workload with no replicas, unless it exists. */
export async function ensureCreated(run: Run, end: RenameEnd, other: RenameTarget): Promise<void> {
  const { manifest } = end;
  if (!manifest || (await readPodOwner(run.cluster, end))) return;
  const { metadata, spec } = stopPatch(manifest, other);
  const annotations = { ...manifest.metadata.annotations, ...metadata.annotations };
  const stopped = { ...manifest, metadata: { ...manifest.metadata, annotations }, spec: { ...manifest.spec, ...spec } };
  await run.cluster.create(kindOfOwner(end), stopped).catch((error: unknown) => {
    if (!isApiError(error, 409)) throw error;
  });
}

/**
 * Scales the workload to zero, again if something scales it up, and resolves once no pod can have these PVCs mounted.
 * A StatefulSet must have no pod at all: with `whenScaled: Delete` back, its controller would delete that pod's PVCs.
 */
export async function ensureStopped(run: Run, end: RenameTarget, other: RenameTarget, claims: Claim[]): Promise<void> {
  const names = namesOf(claims);
  const scaleDown = (found: PodOwner): object | undefined =>
    found.spec.replicas === 0 && isStoppedForRename(found) ? undefined : stopPatch(found, other);
  await run.until(
    undefined,
    async () => {
      const workload = hasPods(end) ? await run.update(kindOfOwner(end), objectRefOf(end), scaleDown) : undefined;
      const pods = await run.cluster.list(PODS, { namespace: end.namespace });
      const own = isStatefulSet(end.name) ? ownPodsOf({ name: end.name, pods }) : [];
      // Another pod that waits for a node has mounted nothing, and would keep the service down for as long as it exists.
      const users = pods.filter(
        (pod) => own.includes(pod) || (pod.spec.nodeName && names.some((name) => mayHaveMounted(pod, name))),
      );
      if (users.length === 0) return DONE;
      // Under OrderedReady the controller stops one pod at a time, and never finishes if two of them turn unready, as the
      // last members of a quorum do. It would replace a pod that is deleted before it has seen the new scale.
      const isSeen = (workload?.status?.observedGeneration ?? 0) >= (workload?.metadata.generation ?? Infinity);
      const running = own.filter(({ metadata }) => !metadata.deletionTimestamp);
      await inParallel(isSeen ? running : [], REQUESTS_AT_ONCE, ({ metadata }) =>
        run.cluster.remove(PODS, metadata, { uid: metadata.uid }).catch((error: unknown) => {
          if (!isApiError(error, 409)) throw error;
        }),
      );
      return waitFor(`${listOf(namesOf(users))} to stop`);
    },
    POLLING,
  );
}

/** Gives a workload that we stopped this many replicas, and its retention policy back. */
export async function ensureReleased(run: Run, end: RenameTarget, replicas: number): Promise<void> {
  if (!hasPods(end)) return;
  await run.update(kindOfOwner(end), objectRefOf(end), (workload) => {
    if (!isStoppedForRename(workload)) return undefined;
    const deleted = valueAt(parseJson(workload.metadata.annotations?.[STOPPED_FOR]), ['whenScaled']) === 'Delete';
    const policy = deleted && { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } };
    return { metadata: { annotations: { [STOPPED_FOR]: null } }, spec: { replicas, ...policy } };
  });
}

/** Our writes made us the field manager of `replicas`, so the next server-side apply with another number would conflict. */
export async function ensureUnmanaged(run: Run, end: RenameTarget): Promise<void> {
  if (!hasPods(end)) return;
  await run.update(kindOfOwner(end), objectRefOf(end), ({ metadata: { managedFields = [] } }) => {
    const others = managedFields.filter(({ manager }) => manager !== FIELD_MANAGER);
    // The API server ignores an empty list, and takes one empty entry to mean none.
    return others.length === managedFields.length
      ? undefined
      : { metadata: { managedFields: others.length > 0 ? others : [{}] } };
  });
}

export const hasReadyPods = async ({ cluster }: Run, { namespace, name }: RenameTarget): Promise<boolean> =>
  ownPodsOf({ name, pods: await cluster.list(PODS, { namespace }) }).some(isReady);

/** Waits until `wanted` pods are Ready, or all if there are fewer. */
export async function awaitReady(run: Run, end: RenameEnd, wanted: number): Promise<void> {
  if (!hasPods(end)) return;
  await run.until(
    undefined,
    async () => {
      const [workload, all] = await Promise.all([
        readPodOwner(run.cluster, end),
        run.cluster.list(PODS, { namespace: end.namespace }),
      ]);
      const pods = ownPodsOf({ name: end.name, pods: all });
      const [ready, total] = [pods.filter(isReady).length, workload?.spec.replicas ?? end.replicas];
      run.emit({ type: 'serving', ready, total });
      if (ready >= Math.min(wanted, total)) return DONE;
      const unready = pods.find((pod) => !isReady(pod));
      const said = unready
        ? `${unready.metadata.name}: ${whyNotReady(unready)}`
        : workload && (await lastWarningOn(run.cluster, workload));
      return { ...waitFor(`the pods of ${describeTarget(end)} to be Ready`, said), progress: ready };
    },
    POLLING,
  );
}
