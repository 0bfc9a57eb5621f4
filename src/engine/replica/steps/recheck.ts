import type { Wait } from '../../../model/events.ts';
import { isReady } from '../../../model/pods.ts';
import { failedCheck } from '../../../model/problem.ts';
import { recheckTurn } from '../../../planning/preflight/rehearsal/turn.ts';
import type { Run } from '../../context/run.ts';
import { needsPreparing } from '../../volumes/methods.ts';
import type { Turn } from '../turn.ts';

/** The checks read the whole cluster, so a wait doesn't repeat them at every observation. */
const LEAST_PAUSE_MS = 2000;
const PAUSE_PER_CHECK_TIME = 4;

/** The checks that may pass later, by id, and what the run waits for. Any other failed check ends the run. */
const WAITS_FOR: Record<string, string> = {
  'claim-finalizer': 'a snapshot or another controller to release its PVC',
  'next-node': 'a node that can take it after its stop',
  'pending-pods': 'a competing Pending pod to be scheduled or deleted',
  'pod-admission': 'the cluster to admit its next pod',
  'pod-reference': 'the objects that its next pod needs in order to start',
  admission: 'the cluster to allow every request of its turn',
  'no-way-back': 'the cluster to admit its old PVC again',
};

/**
 * Repeats the preflight checks for this turn: after the gate has passed, and again just before the stop (rule 12 of
 * docs/safety.md).
 */
export async function recheck(run: Run, turn: Turn): Promise<Wait | undefined> {
  const { replica, set, pod, done, objection } = turn;
  if (!set || !(objection ?? done.has(isReady(pod) ? 'gate' : 'prepare'))) return undefined;
  if (objection && performance.now() < objection.checkAgainAt) return objection.wait;
  const began = performance.now();
  const findings = await recheckTurn(run, set, replica, done.has('set-up-stop'));
  const lasting = findings.find(({ id }) => !WAITS_FOR[id]);
  if (lasting) throw failedCheck(lasting, `${replica.name} was not stopped. ${lasting.message}`);
  const [first] = findings;
  const now = performance.now();
  turn.objection = first && {
    wait: {
      reason: WAITS_FOR[first.id] ?? '',
      clusterSaid: first.message,
      saidBy: 'preflight',
      fix: first.fix,
    },
    checkAgainAt: now + Math.max(LEAST_PAUSE_MS, PAUSE_PER_CHECK_TIME * (now - began)),
  };
  return turn.objection?.wait;
}

/** A shorter wait makes the copy no more out of date than the steps themselves do. */
const NOTABLE_WAIT_MS = 5000;

/**
 * Wraps a step that may wait between the last warm pass and the stop. If it waits, the warm pass is repeated. To avoid
 * an endless loop with a step that always waits, only a much longer wait causes a further pass.
 */
export const catchingUpAfter =
  (step: (run: Run, turn: Turn) => Promise<void>) =>
  async (run: Run, turn: Turn): Promise<void> => {
    const began = performance.now();
    let waitedMs = 0;
    const until: Run['until'] = (replica, probe, options) =>
      run.until(
        replica,
        async () => {
          const answer = await probe();
          if ('wait' in answer) waitedMs = performance.now() - began;
          return answer;
        },
        options,
      );
    await step({ ...run, until }, turn);
    if (!needsPreparing(turn.replica) || waitedMs < NOTABLE_WAIT_MS + 2 * (turn.longestWaitMs ?? 0)) return;
    turn.longestWaitMs = waitedMs;
    turn.done.delete('prepare');
  };
