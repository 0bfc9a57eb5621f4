import type { Wait } from '../../../model/events.ts';
import { isReady } from '../../../model/pods.ts';
import { failedCheck } from '../../../model/problem.ts';
import { recheckTurn } from '../../../planning/preflight/rehearsal/turn.ts';
import type { Run } from '../../context/run.ts';
import { needsPreparing } from '../../volumes/methods.ts';
import type { Turn } from '../turn.ts';

/** Each check reads the whole cluster, so a wait doesn't repeat it at every look. */
const LEAST_PAUSE_MS = 2000;
const PAUSE_PER_CHECK_TIME = 4;

/** What the run waits for, by the id of a check that may pass later. Any other refusal ends the run. */
const WAITS_FOR: Record<string, string> = {
  'claim-finalizer': 'a snapshot or another controller to release its PVC',
  'next-node': 'a node that can take it after its stop',
  'pending-pods': 'a Pending pod to stop waiting for its room',
  'pod-admission': 'the cluster to admit its next pod',
  'pod-reference': 'what its next pod needs in order to start',
  admission: 'the cluster to allow every request of its turn',
  'no-way-back': 'the cluster to admit its old PVC again',
};

/** Rule 12: runs the plan's checks of this turn again, once the gate has passed and once more just before the stop. */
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

/** A shorter wait leaves the copy no further behind than the steps themselves do. */
const NOTABLE_WAIT_MS = 5000;

/**
 * For a step that may wait between the last warm pass and the stop. If it does, the copy catches up again. A step that
 * waits about as long each time would otherwise be repeated for ever, so only a much longer wait counts again.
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
