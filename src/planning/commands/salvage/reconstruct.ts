import { newOperation } from '../../../journal/history.ts';
import type { SetRef } from '../../../journal/lock.ts';
import { claimForJournal } from '../../../journal/progress.ts';
import type { Operation, SwapRecord } from '../../../journal/record.ts';
import type { Settings } from '../../../model/goal.ts';
import { KEPT_CLAIM } from '../../../model/marks.ts';
import type { Claim, ClaimTemplate, Pod, Volume } from '../../../model/objects.ts';
import type { ReplicaPlan, VolumePlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { classOfVolume, isShared, replicasOf, templatesOf, type ReplicaVolume } from '../../../model/replicas.ts';
import { named } from '../../../model/snapshot.ts';
import { shapeOf } from '../../plan/volumes.ts';
import type { Remains } from './remains.ts';

/**
 * The volume that has a claim's data, by what the cluster shows.
 * - If the claim has gone, or been made again, while the pod was held, no pod has used its successor. So the volume that the pod left is still right.
 * - Otherwise a claim, even one that is being deleted, is on the last volume that a pod could use.
 * - With no claim, a volume is reserved for its name only once it is whole.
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

/** A claim for a volume, like the one that stands or else like the template. */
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

/** Undefined for a claim that is in order. */
function swapFor(
  remains: Remains,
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
  throw new Problem('refused', `Without the journal, we can't tell which volume has the data of ${claimName}.`, {
    id: 'journal-corrupt',
    fix: 'Nothing was touched. Follow "Recovering by hand" in docs/safety.md.',
  });
}

/** An operation that has only to bring the stopped replicas back, and to take the temporary changes back. */
export function reconstruct({ namespace, name }: SetRef, remains: Remains, settings: Settings): Operation {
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
  // Named claims are put in order once: a second replica might pick another volume for them.
  const withNamed = mounting.find(({ pod }) => pod && remains.heldPods.includes(pod)) ?? mounting[0];

  for (const { ordinal, name: podName, pod, volumes: all } of replicas) {
    const volumes = all.filter(({ mountedBy }) => !mountedBy || ordinal === withNamed?.ordinal);
    const held = pod && remains.heldPods.includes(pod) ? pod : undefined;
    if (!held && !volumes.some(isMidSwap)) continue;
    const swaps = volumes.flatMap((each) => {
      // The hold shows that this replica hasn't used a newer claim, and says nothing of other pods.
      const stopped = held?.metadata.deletionTimestamp && !isShared(each) ? held : undefined;
      const swap = swapFor(remains, namespace, each, stopped);
      return swap ? [{ ...each, swap }] : [];
    });
    const plans = swaps.map(({ template, claimName: claim, swap }): VolumePlan => {
      const shape = shapeOf(swap.claim);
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
  // As after any run that is undone, an operator that we can't read stays paused until the user vouches for it.
  operation.plan.undoes = { id: operation.id, command: 'rollback', startedAt: operation.startedAt };
  return { ...operation, cordons: cordoned.length > 0, guards: guarded.length > 0, pin, paused };
}
