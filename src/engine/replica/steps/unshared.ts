import { isOtherWriter } from '../../../journal/hold-state.ts';
import { recordOf } from '../../../journal/progress.ts';
import type { Pod } from '../../../model/objects.ts';
import { isStaged, type ReplicaPlan } from '../../../model/plan.ts';
import { claimNamesOf } from '../../../model/pods.ts';
import { TurnAborted } from '../../context/errors.ts';
import type { Run } from '../../context/run.ts';

/**
 * Aborts `work` if another pod refers to a PVC that is being copied. That pod could write to it, and be gone before the
 * next check.
 */
export async function whileUnshared(run: Run, replica: ReplicaPlan, work: (run: Run) => Promise<void>): Promise<void> {
  const claims = replica.volumes.filter(isStaged).map(({ claim }) => claim);
  const shared = new AbortController();
  function listen(pod: Pod): void {
    const { name } = pod.metadata;
    const claim = claimNamesOf(pod).find((each) => claims.includes(each));
    if (!claim || !isOtherWriter(replica.name, recordOf(run.operation, replica), pod)) return;
    shared.abort(
      new TurnAborted(
        `Pod ${name} may have written to ${claim} during ${replica.name}'s turn, so the run will try this replica again.`,
      ),
    );
  }
  run.podListeners.add(listen);
  try {
    await work(run.stoppedBy(shared.signal));
    shared.signal.throwIfAborted();
  } finally {
    run.podListeners.delete(listen);
  }
}
