import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { untilWith } from '../../../src/engine/context/waiting.ts';

vi.mock('node:timers/promises', () => ({ setTimeout: vi.fn(async () => undefined) }));

/** The pauses of a wait that is woken at once, and whose looks at the cluster take so many milliseconds each. */
async function pausesOf(replica, looks) {
  let now = 0;
  using _clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  vi.mocked(sleep).mockClear();
  const changes = { count: () => 0, after: async () => undefined };
  const until = untilWith({ changes, signal: new AbortController().signal, timeoutSeconds: 60, emit: () => undefined });
  await until(replica, async () => {
    now += looks[0] ?? 0;
    return looks.shift() ? { wait: { reason: 'the claims to grow' } } : { done: undefined };
  });
  return vi.mocked(sleep).mock.calls.map(([milliseconds]) => milliseconds);
}

test('a wait on all replicas rests twice as long as it looked, up to a second', async () => {
  expect(await pausesOf(undefined, [10, 200, 3000])).toEqual([20, 400, 1000]);
});

test('a wait on one replica, which may be down, never rests', async () => {
  expect(await pausesOf('db-0', [10, 200])).toEqual([]);
});
