import { newOperation } from '../../../journal/history.ts';
import { isBlocked } from '../../../journal/hold-state.ts';
import type { SetRef } from '../../../journal/lock.ts';
import { claimForJournal } from '../../../journal/progress.ts';
import type { Operation, SwapRecord } from '../../../journal/record.ts';
import { named } from '../../../model/cluster-state.ts';
import type { Settings } from '../../../model/goal.ts';
import { KEPT_CLAIM } from '../../../model/marks.ts';
import type { Claim, ClaimTemplate, Pod, Volume } from '../../../model/objects.ts';
import type { ReplicaPlan, VolumePlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { classOfVolume, isShared, replicasOf, templatesOf, type ReplicaVolume } from '../../../model/replicas.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import { requestedShapeOf } from '../../plan/volumes.ts';
import type { OperationLeftovers } from './leftovers.ts';

/**
 * Finds the PV that has a PVC's data, without the journal.
 * - If the PVC was deleted or recreated while the pod was held, no pod has used the new PV, so the old PV is current.
 * - Otherwise the PVC, even if it is terminating, is bound to the last PV that a pod could have used.
 * - If there is no PVC, a PV whose claimRef reserves it for that name is safe: only complete copies are reserved.
 */
export function volumeWithData(
  claimName: string,
  claim: Claim | undefined,
  held: Pod | undefined,
  volumes: Volume[],
): string | undefined {
  const own = volumes.filter(
    ({ metadata, spec }) => metadata.annotations?.[KEPT_CLAIM] === claimName && spec.claimRef?.name === claimName,
  );
  const only = (found: Volume[]): string | undefined => (found.length === 1 ? found[0]?.metadata.name : undefined);
  const left = only(own.filter(({ spec }) => spec.claimRef?.uid && spec.claimRef.uid !== claim?.metadata.uid));
  const reserved = only(own.filter(({ spec }) => !spec.claimRef?.uid));
  const isUnused =
    held && (!claim || (claim.metadata.creationTimestamp ?? '') > (held.metadata.creationTimestamp ?? ''));
  if (isUnused && left) return left;
  return claim?.spec.volumeName ?? reserved ?? left;
}

/** Builds a PVC for a PV, with the labels and annotations of the existing PVC or of the volumeClaimTemplate. */
function claimOn(volume: Volume, name: string, namespace: string, like: ClaimTemplate): Claim {
  const { metadata, spec } = volume;
  const { accessModes, volumeMode, volumeAttributesClassName, capacity } = spec;
  const { labels, annotations } = like.metadata ?? {};
  const resources = { requests: { storage: capacity?.storage ?? '' } };
  return {
    metadata: { name, namespace, labels, annotations },
    spec: {
      accessModes,
      volumeMode,
      storageClassName: classOfVolume(volume),
      volumeAttributesClassName,
      resources,
      volumeName: metadata.name,
    },
  };
}

/** How to bind a PVC to the PV that has its data. Undefined if the PVC needs no repair. */
function swapFor(
  remains: OperationLeftovers,
  namespace: string,
  { template, claimName, claim, mountedBy }: ReplicaVolume,
  held?: Pod,
): SwapRecord | undefined {
  const name = volumeWithData(claimName, claim, held, remains.volumes);
  if (claim && !claim.metadata.deletionTimestamp && name === claim.spec.volumeName) return undefined;
  const volume = named(remains.volumes, name);
  if (claim && name && name === claim.spec.volumeName) return { claim: claimForJournal(claim), oldVolume: name };
  if (volume && remains.set) {
    const model = templatesOf(remains.set).find(({ metadata }) => metadata?.name === template);
    const labels = mountedBy ? undefined : { ...model?.metadata?.labels, ...remains.set.spec.selector.matchLabels };
    return {
      claim: claimOn(volume, claimName, namespace, claim ?? { metadata: { ...model?.metadata, labels } }),
      oldVolume: volume.metadata.name,
    };
  }
  throw new Problem(
    'refused',
    `Without the journal, it is not possible to tell which PV has the data of PVC ${claimName}.`,
    {
      id: 'journal-corrupt',
      fix: 'Nothing was changed. Follow "Recovering by hand" in docs/safety.md.',
    },
  );
}

/** Builds an operation that only starts the stopped replicas again and reverts the temporary changes. */
export function reconstruct({ namespace, name }: SetRef, remains: OperationLeftovers, settings: Settings): Operation {
  const operation = newOperation({ command: 'rollback', strategy: 'copy' }, settings, {
    command: 'rollback',
    namespace,
    name,
    replicas: [],
  });
  const isMidSwap = ({ claimName, claim }: ReplicaVolume): boolean =>
    claim
      ? remains.heldClaims.includes(claim)
      : remains.volumes.some(({ metadata }) => metadata.annotations?.[KEPT_CLAIM] === claimName);

  const replicas = remains.set ? replicasOf(remains.set, remains) : [];
  const mounting = replicas.filter(({ volumes }) => volumes.some(({ mountedBy }) => mountedBy));
  // PVCs that are mounted by name are repaired through one replica only: a second one might choose a different PV.
  const withNamed = mounting.find(({ pod }) => pod && remains.heldPods.includes(pod)) ?? mounting[0];

  for (const { ordinal, name: podName, pod, volumes: all } of replicas) {
    const volumes = all.filter(({ mountedBy }) => !mountedBy || ordinal === withNamed?.ordinal);
    const held = pod && remains.heldPods.includes(pod) ? pod : undefined;
    if (!held && !volumes.some(isMidSwap)) continue;
    const swaps = volumes.flatMap((each) => {
      // The hold proves only that this replica hasn't used a newer PVC. Other pods may have used a shared one.
      const stopped =
        held?.metadata.deletionTimestamp && !isShared(each) && (isStatefulSet(name) || isBlocked(remains.movers, name))
          ? held
          : undefined;
      const swap = swapFor(remains, namespace, each, stopped);
      return swap ? [{ ...each, swap }] : [];
    });
    const plans = swaps.map(({ template, claimName: claim, swap }): VolumePlan => {
      const shape = requestedShapeOf(swap.claim);
      return { action: 'revert', volume: swap.oldVolume, template, claim, from: shape, to: shape };
    });
    const replica: ReplicaPlan = { ordinal, name: podName, state: 'down', from: {}, restart: false, volumes: plans };
    operation.plan.replicas.push(replica);
    operation.replicas[podName] = {
      phase: 'restoring',
      holdId: held?.metadata.uid,
      wasServing: pod !== undefined,
      swaps: Object.fromEntries(swaps.map(({ claimName, swap }) => [claimName, swap])),
    };
  }
  const { cordoned, guarded, pin, paused } = remains;
  // As after any rollback, an operator whose custom resource we can't interpret stays paused until the user confirms
  // it.
  operation.plan.undoes = { id: operation.id, command: 'rollback', startedAt: operation.startedAt };
  return { ...operation, cordons: cordoned.length > 0, guards: guarded.length > 0, pin, paused };
}
