import { workQueue } from '../work-queue.ts';
import type { Parameters } from './parameters.ts';

export const LONGEST_PAUSE_SECONDS = 300;

/** `failed` holds the parameters that say how soon to try again. */
export type Attempt = { failed: Pick<Parameters, 'retrySeconds'> } | undefined;

/** A sidecar's queue. The pause after a failure doubles each time; asking for a key cuts it short, but doesn't reset it. */
export function retryQueue(work: (key: string) => Promise<Attempt>): (key?: string) => Promise<void> {
  const failures = new Map<string, { count: number; timer: NodeJS.Timeout }>();
  const ask = workQueue(async (key) => {
    const attempt = await work(key);
    const { count = 0, timer } = failures.get(key) ?? {};
    clearTimeout(timer);
    failures.delete(key);
    if (!attempt) return;
    const pause = Math.min(LONGEST_PAUSE_SECONDS, Number(attempt.failed.retrySeconds ?? 1) * 2 ** count);
    failures.set(key, { count: count + 1, timer: setTimeout(() => void ask(key), pause * 1000) });
  });
  return ask;
}
