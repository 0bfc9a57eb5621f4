// The two halves of a profile's main test. A restarted member is Ready before it has recovered: the default run must
// wait for it, and a run with `--app none` must be seen not to.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { until } from '../../scripts/sandbox/until.ts';
import type { FaultProxy, Request } from './fault-proxy.ts';
import type { Result } from './program.ts';
import type { World } from './world.ts';

/** How a test keeps a database's restarted members from recovering, while their readiness probes pass. */
export interface SlowRecovery {
  /** From now on, a member that restarts becomes Ready and doesn't recover. Running members stay healthy. */
  delay(): Promise<unknown>;
  /** Lets every member recover, now and after later restarts. */
  allow(): Promise<unknown>;
  /** Asks the database itself, and not the profile. */
  hasRecovered(pod: string): Promise<boolean>;
}

const OPTIONS = '--yes --settle 0s --timeout 5m';
/** These waits span several steps of the run, each of which has the run's own time limit. */
const TURN_SECONDS = 600;
/** A healthy member under writes can cause a short wait too. */
const STILL_WAITING_MS = 8000;

const evictedBy = ({ type, path }: Request): string | undefined =>
  type === 'write' ? /\/pods\/([^/]+)\/eviction/.exec(path)?.[1] : undefined;

const evictedSoFar = ({ requests }: FaultProxy): string[] => [
  ...new Set(requests.flatMap((request) => evictedBy(request) ?? [])),
];

/**
 * Runs `command` without `--app`. It must stop one member, wait with a reason that matches `reason`, and succeed once
 * recovery is allowed. Resolves to its result, and the pods in the order that they were stopped.
 */
export async function expectDefaultRunWaits(
  world: World,
  command: string,
  recovery: SlowRecovery,
  reason: RegExp,
): Promise<Result & { stopped: string[] }> {
  await recovery.delay();
  const via = await world.proxy();
  const run = world.start(`${command} ${OPTIONS}`, { via });
  await until('the first eviction', () => run.hasEnded || evictedSoFar(via).length > 0, TURN_SECONDS);
  const before = run.output.length;
  const waits = new RegExp(`waiting .*(?:${reason.source})`);
  await until(`a wait like ${reason}`, () => run.hasEnded || waits.test(run.output.slice(before)), TURN_SECONDS);
  await sleep(STILL_WAITING_MS);

  const [first = '', ...others] = evictedSoFar(via);
  expect([run.hasEnded, others], run.output).toEqual([false, []]);
  expect(run.output).not.toContain(`${first}: done`);
  expect(await recovery.hasRecovered(first), `${first} has recovered`).toBe(false);

  await recovery.allow();
  const result = await run.result;
  expect(result.code, result.output).toBe(0);
  return { ...result, stopped: evictedSoFar(via) };
}

/**
 * Runs `command` with `--app none`. It must stop a second member before the first has recovered. The run is then
 * interrupted, and its operation stays open. Call this last, since the database may have lost writes or its quorum.
 */
export async function expectAppNoneStopsTooEarly(world: World, command: string, recovery: SlowRecovery): Promise<void> {
  await recovery.delay();
  const via = await world.proxy();
  let first: string | undefined;
  let hadRecovered: boolean | undefined;
  const isSecondEviction = (request: Request): boolean => {
    const pod = evictedBy(request);
    first ??= pod;
    return pod !== undefined && pod !== first;
  };
  const second = via.pause('before', isSecondEviction, async () => {
    hadRecovered = await recovery.hasRecovered(first ?? '');
  });
  const run = world.start(`${command} --app none ${OPTIONS}`, { via });
  await until('the second eviction', () => run.hasEnded || second.request?.status, TURN_SECONDS);
  expect([second.request?.status, hadRecovered], run.output).toEqual([201, false]);

  run.signal('SIGINT');
  await recovery.allow();
  await run.result;
}
