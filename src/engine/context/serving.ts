import { setTimeout as sleep } from 'node:timers/promises';
import { readPods, readSet } from '../../kube/read.ts';
import { isReady } from '../../model/pods.ts';
import { ordinalsOf, podNameOf } from '../../model/replicas.ts';
import { podOfReplica } from '../../model/workload.ts';
import type { Run } from './run.ts';

const AT_MOST_EVERY_MS = 300;
const AT_LEAST_EVERY_MS = 30_000;

/** Reports how many replicas are Ready, until the signal aborts. This is for display only. */
export async function reportServing(run: Run, signal: AbortSignal): Promise<void> {
  const changes = run.servingChanges;
  let reported = '';
  // A rename reports the pods of whichever name it is starting.
  while (!signal.aborted && !run.operation.plan.rename) {
    const seen = changes.count();
    try {
      const set = await readSet(run);
      const pods = set ? await readPods(run, set) : [];
      const replicas = set ? ordinalsOf(set).map((ordinal) => podOfReplica(pods, podNameOf(run.name, ordinal))) : [];
      const serving = {
        ready: (set?.desiredPods ? pods : replicas).filter(isReady).length,
        total: set?.desiredPods ?? replicas.length,
      };
      if (set && !signal.aborted && JSON.stringify(serving) !== reported) {
        run.emit({ type: 'serving', ...serving });
        reported = JSON.stringify(serving);
      }
    } catch {
      // The running step will get the same error, and report it.
    }
    await sleep(AT_MOST_EVERY_MS, undefined, { ref: false });
    await changes.after(seen, AT_LEAST_EVERY_MS, signal);
  }
}
