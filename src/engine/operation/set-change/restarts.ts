// Between the replacement of the StatefulSet and the last turn, some pods don't match it. This file keeps them all able
// to start, and makes sure that none is restarted twice.
import { setTimeout as sleep } from 'node:timers/promises';
import { awaitingTurn, midTurn, pendingIn, recordOf } from '../../../journal/progress.ts';
import { PODS } from '../../../kube/kinds.ts';
import { readPods, readSet } from '../../../kube/read.ts';
import { named } from '../../../model/cluster-state.ts';
import type { Pod, StatefulSet } from '../../../model/objects.ts';
import { replacesVolume, type Plan, type ReplicaPlan } from '../../../model/plan.ts';
import { replicaPod } from '../../../model/replica-pod.ts';
import { ordinalsOf, podNameOf } from '../../../model/replicas.ts';
import { blockerOf, comingRestarts } from '../../../model/rollout.ts';
import { listOf } from '../../../model/wording.ts';
import { isUpToDate } from '../../../planning/plan/set-change.ts';
import { isReplaced } from '../../../planning/plan/successor.ts';
import { waitFor, type Run } from '../../context/run.ts';
import { ensureClaims } from '../../volumes/added-claims.ts';
import { growthModeOf } from '../../volumes/expand/request.ts';
import { ensureRenamed } from '../../volumes/rename.ts';

const AT_MOST_EVERY_MS = 500;
const AT_LEAST_EVERY_MS = 5000;

/** Whether the pods must restart to match the new StatefulSet, which is then created just before the first turn. */
export const restartsForSet = ({ template }: Plan): boolean => template?.set !== undefined && template.when === 'first';

const growsAtRestart = (run: Run, volumes: ReplicaPlan['volumes']): ReplicaPlan['volumes'] =>
  volumes.filter((volume) => volume.action === 'expand' && growthModeOf(run, volume));

/** Starts the replicas that have lost their pods, or that a scale-up has added. The controller can't, while an older pod blocks it. */
async function startMissing(run: Run): Promise<void> {
  const set = await readSet(run);
  if (!set || set.metadata.deletionTimestamp || !isReplaced(set, run.operation.plan.template)) return;
  const pods = await readPods(run, set);
  for (const ordinal of ordinalsOf(set)) {
    const pod = named(pods, podNameOf(run.name, ordinal));
    if (midTurn(run.operation).some((replica) => replica.ordinal === ordinal) || pod?.spec.nodeName) continue;
    await ensureRenamed(run, ordinal);
    if (pod || !blockerOf(set, pods, ordinal)) continue;
    await ensureClaims(run, set, ordinal);
    await run.cluster.create(PODS, replicaPod(set, ordinal, pods));
  }
}

/** Runs `work`, and meanwhile starts any replica that loses its pod. */
export async function whileStartingMissing<T>(run: Run, work: () => Promise<T>): Promise<T> {
  if (!restartsForSet(run.operation.plan)) return work();
  const over = new AbortController();
  async function watch(): Promise<void> {
    while (!over.signal.aborted) {
      const seen = run.servingChanges.count();
      // If this keeps failing, the next turn waits for that replica and names it.
      await startMissing(run.stoppedBy(over.signal)).catch(() => {});
      await sleep(AT_MOST_EVERY_MS, undefined, { signal: over.signal }).catch(() => {});
      if (!over.signal.aborted) await run.servingChanges.after(seen, AT_LEAST_EVERY_MS, over.signal);
    }
  }
  const watching = watch();
  try {
    return await work();
  } finally {
    over.abort();
    await watching;
  }
}

function awaitPods(run: Run): Promise<{ set: StatefulSet; pods: Pod[] } | undefined> {
  return run.until<{ set: StatefulSet; pods: Pod[] } | undefined>(undefined, async () => {
    const set = await readSet(run);
    if (!set || !isReplaced(set, run.operation.plan.template)) return { done: undefined };
    if (set.status?.observedGeneration !== set.metadata.generation)
      return waitFor('the controller to see the StatefulSet');
    const pods = await readPods(run, set);
    const isComing = ({ name, ordinal }: ReplicaPlan): boolean =>
      ordinalsOf(set).includes(ordinal) && (!named(pods, name) || !!named(pods, name)?.metadata.deletionTimestamp);
    const coming = [
      ...awaitingTurn(run.operation)
        .filter(isComing)
        .map(({ name }) => name),
      ...comingRestarts(set, pods),
    ];
    return coming.length > 0
      ? waitFor(`the controller to replace ${listOf([...new Set(coming)])}`)
      : { done: { set, pods } };
  });
}

/**
 * Brings the remaining turns up to date with the pods. An aborted turn, a drain or a deploy may have restarted one
 * already, and a replica that had no pod may have got one from the old StatefulSet.
 */
export async function reviseTurns(run: Run): Promise<void> {
  const { operation } = run;
  const found = restartsForSet(operation.plan) && pendingIn(operation).length > 0 && (await awaitPods(run));
  if (!found) return;
  for (const replica of pendingIn(operation)) {
    const pod = named(found.pods, replica.name);
    if (!pod) continue;
    if (!isUpToDate(found.set, pod)) {
      if (replica.state === 'absent') replica.restart = true;
      continue;
    }
    const hasOtherWork =
      replica.to ?? (replica.volumes.some(replacesVolume) || growsAtRestart(run, replica.volumes)[0]);
    if (!replica.restart || hasOtherWork) continue;
    await ensureRenamed(run, replica.ordinal);
    recordOf(operation, replica).phase = 'done';
    await run.save();
    run.emit({ type: 'step', replica: replica.name, step: 'done', detail: 'has restarted already' });
  }
}
