import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../model/duration.ts';
import type { RunEventBody } from '../../model/events.ts';
import { isTimeout, Problem } from '../../model/problem.ts';
import type { Run } from './run.ts';
import type { ChangeCount } from './watches.ts';

const FIRST_DELAY_MS = 50;
/** Shorter waits are not shown to the user. */
const MENTION_AFTER_MS = 1500;

interface Waiter {
  changes: ChangeCount;
  signal: AbortSignal;
  timeoutSeconds: number;
  emit(event: RunEventBody): void;
}

/** Resolves to undefined on a timeout. For optional waits, whose timeout must not hide an earlier error. */
export async function unlessItTimesOut<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (isTimeout(error)) return undefined;
    throw error;
  }
}

export function untilWith({ changes, signal, timeoutSeconds, emit }: Waiter): Run['until'] {
  return async (replica, probe, { everyMs = 1000 } = {}) => {
    const since = Date.now();
    let progress = { mark: undefined as string | number | undefined, at: performance.now() };
    let said: string | undefined;
    try {
      for (let delay = FIRST_DELAY_MS; ; delay = Math.min(everyMs, delay * 2)) {
        signal.throwIfAborted();
        const seen = changes.count();
        const askedAt = performance.now();
        const answer = await probe();
        if ('done' in answer) return answer.done;

        const { wait } = answer;
        if (answer.progress !== progress.mark) progress = { mark: answer.progress, at: performance.now() };
        if (performance.now() - progress.at > timeoutSeconds * 1000) {
          const message = `Gave up after ${formatDuration(timeoutSeconds)} of waiting for ${wait.reason}.`;
          throw new Problem('failed', replica ? `${replica}: ${message}` : message, {
            id: 'timeout',
            clusterSaid: wait.clusterSaid,
            saidBy: wait.saidBy,
            fix: wait.fix,
          });
        }
        if (Date.now() - since > MENTION_AFTER_MS && JSON.stringify(wait) !== said) {
          said = JSON.stringify(wait);
          emit({ type: 'waiting', replica, wait, since });
        }
        // A wait for the whole StatefulSet lists objects and wakes at every change, so limit its load on the API
        // server.
        if (!replica) await sleep(Math.min(everyMs, 2 * (performance.now() - askedAt)));
        await changes.after(seen, Math.min(everyMs, delay), signal);
      }
    } finally {
      if (said !== undefined) emit({ type: 'wait-over', replica });
    }
  };
}
