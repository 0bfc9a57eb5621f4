import { CLAIMS, VOLUMES } from '../../kube/kinds.ts';
import { FORMER_POLICY, KEPT_AT, KEPT_CLAIM, KEPT_LABEL, OWNER, SUCCESSOR } from '../../model/marks.ts';
import type { Claim, Volume } from '../../model/objects.ts';
import { failedCheck, Problem } from '../../model/problem.ts';
import { successorMark } from '../../model/succession.ts';
import { foreignVolumeError, servesClaim } from '../../planning/commands/verify-journal.ts';
import { retainUndone } from '../../planning/plan/checks/new-volumes.ts';
import { retainPatch } from '../../planning/preflight/rehearsal/swap-requests.ts';
import type { Run } from '../context/run.ts';

type Scope = Pick<Run, 'cluster' | 'namespace' | 'name' | 'update'>;

export const isBoundTo = ({ spec }: Volume, claim: Claim | undefined): boolean =>
  claim !== undefined && spec.claimRef?.uid === claim.metadata.uid;

/**
 * Sets a PV to Retain, and annotates it as belonging to `claimName`. A PV without that annotation must be bound to
 * `boundTo`: we trust the PV itself, never the journal.
 */
export async function ensureRetained(run: Scope, name: string, claimName: string, boundTo?: Claim): Promise<Volume> {
  const volume = await run.update(VOLUMES, { name }, (found) => {
    const isMarked = servesClaim(run, found, claimName);
    if (isMarked && found.spec.persistentVolumeReclaimPolicy === 'Retain') return undefined;
    if (!isMarked && !isBoundTo(found, boundTo)) throw foreignVolumeError(name, claimName);
    return retainPatch(run, found, claimName);
  });
  if (volume && volume.spec.persistentVolumeReclaimPolicy !== 'Retain') {
    const finding = retainUndone(volume);
    throw failedCheck(finding, finding.message);
  }
  if (volume && !volume.metadata.deletionTimestamp) return volume;
  throw new Problem('failed', `PV ${name}, of PVC ${claimName}, ${volume ? 'is being deleted' : 'no longer exists'}.`);
}

/**
 * Labels a retained PV that its replica no longer uses, so that `status` and `cleanup` find it. Without a `successor`
 * annotation, they treat it as possibly the last copy of its data.
 */
export async function ensureKept(run: Scope, name: string, claimName: string, successor?: string): Promise<void> {
  await run.update(VOLUMES, { name }, (volume) => {
    const { labels = {}, annotations = {} } = volume.metadata;
    const isDone = labels[KEPT_LABEL] && (!successor || annotations[SUCCESSOR] === successor);
    if (isDone || !servesClaim(run, volume, claimName)) return undefined;
    const keptAt = (labels[KEPT_LABEL] && annotations[KEPT_AT]) || new Date().toISOString();
    return {
      metadata: { labels: { [KEPT_LABEL]: run.namespace }, annotations: { [KEPT_AT]: keptAt, [SUCCESSOR]: successor } },
    };
  });
}

/** Keeps a PV, and records that the PV `next` has replaced it. */
export async function ensureKeptAsReplaced(run: Scope, name: string, claimName: string, next?: string): Promise<void> {
  const successor = next ? await run.cluster.get(VOLUMES, { name: next }) : undefined;
  await ensureKept(run, name, claimName, successor && successorMark(successor));
}

/** The metadata of a merge patch. */
export const withoutOwnerMarks = {
  labels: { [KEPT_LABEL]: null },
  annotations: Object.fromEntries([OWNER, KEPT_CLAIM, KEPT_AT, SUCCESSOR, FORMER_POLICY].map((key) => [key, null])),
};

/** Whether a PV was Retain before we worked on it. */
export const wasRetained = async (run: Scope, name: string): Promise<boolean> =>
  (await run.cluster.get(VOLUMES, { name }))?.metadata.annotations?.[FORMER_POLICY] === 'Retain';

/**
 * Removes our labels and annotations from a PV that is in use, and sets its reclaim policy to `policy` or the former
 * one. If its PVC is deleted or Terminating, the PV stays Retain and is kept.
 */
export async function restoreReclaimPolicy(
  run: Scope,
  name: string,
  claimName: string,
  policy?: 'Retain',
): Promise<void> {
  const claim = await run.cluster.get(CLAIMS, { namespace: run.namespace, name: claimName });
  const isInService = (volume: Volume): boolean => isBoundTo(volume, claim) && !claim?.metadata.deletionTimestamp;
  const volume = await run.update(VOLUMES, { name }, (found) => {
    if (!servesClaim(run, found, claimName) || !isInService(found)) return undefined;
    return {
      metadata: withoutOwnerMarks,
      spec: { persistentVolumeReclaimPolicy: policy ?? found.metadata.annotations?.[FORMER_POLICY] ?? 'Retain' },
    };
  });
  if (volume && !isInService(volume)) await ensureKept(run, name, claimName);
}
