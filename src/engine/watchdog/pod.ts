// The program in a watchdog's pod: it waits for the run on the user's machine to stop renewing its lock.

import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE_SECONDS, microTime } from '../../journal/lease.ts';
import { journalMetadata } from '../../journal/names.ts';
import { isSealed } from '../../journal/seal.ts';
import { watchdogLeaseMetadata } from '../../journal/watchdog.ts';
import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { CONFIGMAPS, LEASES } from '../../kube/kinds.ts';
import { openCluster } from '../../kube/open.ts';
import type { ConfigMap, Lease } from '../../model/objects.ts';
import { messageOf, Problem } from '../../model/problem.ts';
import type { WatchdogAssignment } from '../detached/assignment.ts';
import { removeRunner } from '../detached/ownership.ts';

const POLL_INTERVAL_MS = 2000;
/** One poll adds at most this much to the time without a renewal: a slow API server delays the run's renewals too. */
const LONGEST_POLL_MS = 3000;
const RETRY_AFTER_MS = 300;
/** How long to retry after 403 Forbidden. The watchdog loses its Role when the StatefulSet's namespace is deleted. */
const LONGEST_FORBIDDEN_MS = 60_000;
/** The wait doubles after each failure, up to this limit, so that a person can get the lock in between. */
const LONGEST_PAUSE_MS = 5 * 60_000;
const MAX_FAILURES = 16;
/** The exit code after SIGTERM. It is not 0, because the Job would then not replace the pod. */
const TERMINATED = 143;

class WatchdogPod {
  readonly #cluster: Cluster = openCluster();
  readonly #assignment: WatchdogAssignment;
  #silence = { renewTime: undefined as string | undefined, milliseconds: 0, at: performance.now() };
  #failures = 0;
  #acting?: Promise<unknown>;

  constructor(assignment: WatchdogAssignment) {
    this.#assignment = assignment;
  }

  async run(): Promise<void> {
    const { watches, actor } = this.#assignment;
    console.log(`Watching the run of ${watches.holder} on ${watches.namespace}/${watches.name}.`);
    console.log(await this.#watch());
    await this.#cluster.remove(LEASES, watchdogLeaseMetadata(watches, actor.id)).catch(() => {});
    await removeRunner(this.#cluster, actor.id);
  }

  /** Exits, but first finishes bringing a replica back. */
  async terminate(): Promise<void> {
    await this.#acting?.catch(() => {});
    process.exit(TERMINATED);
  }

  /** Resolves to the reason why the watchdog is no longer needed. */
  async #watch(): Promise<string> {
    for (let allowedAt = performance.now(); ;) {
      try {
        const ending = await this.#poll();
        if (ending) return ending;
        allowedAt = performance.now();
        await sleep(POLL_INTERVAL_MS);
      } catch (error) {
        console.error(messageOf(error));
        if (isApiError(error, 403) && performance.now() - allowedAt > LONGEST_FORBIDDEN_MS)
          return 'The watchdog has lost its permissions, and exits.';
        await sleep(RETRY_AFTER_MS);
      }
    }
  }

  async #renewOwnLease(): Promise<void> {
    const { watches, actor } = this.#assignment;
    try {
      await this.#cluster.patch(LEASES, watchdogLeaseMetadata(watches, actor.id), { spec: { renewTime: microTime() } });
    } catch (error) {
      // Deleting this Lease must not disable the watchdog.
      if (!isApiError(error, 404)) throw error;
    }
  }

  /**
   * Whether the run's lock has expired. It uses only our clock, and counts only time in which our own writes succeeded.
   */
  #hasExpired(lock: Lease | undefined): boolean {
    const { renewTime, milliseconds, at } = this.#silence;
    const passed = Math.min(performance.now() - at, LONGEST_POLL_MS);
    const silence = lock?.spec.renewTime === renewTime ? milliseconds + passed : 0;
    this.#silence = { renewTime: lock?.spec.renewTime, milliseconds: silence, at: performance.now() };
    return silence > Math.min(LEASE_SECONDS * 1000 * 2 ** this.#failures, LONGEST_PAUSE_MS);
  }

  async #poll(): Promise<string | undefined> {
    const { watches, secret } = this.#assignment;
    const ref = journalMetadata(watches.namespace, watches.name);
    await this.#renewOwnLease();
    const lock = await this.#cluster.get(LEASES, ref);
    const hasExpired = this.#hasExpired(lock);
    if (!hasExpired && lock?.spec.holderIdentity === watches.holder) return undefined;

    const journal = await this.#cluster.get(CONFIGMAPS, ref);
    if (!journal || !isSealed(journal, secret))
      return 'Someone else has taken the operation over, or edited its journal.';
    return hasExpired ? this.#act(journal, lock) : undefined;
  }

  async #act(journal: ConfigMap, staleLease: Lease | undefined): Promise<string | undefined> {
    const { bringBack, needsHelp } = await import('./bring-back.ts');
    if (!(await needsHelp(this.#cluster, journal, this.#failures > 0)))
      return 'The run has ended, and no replica is held.';

    const renewal = setInterval(() => void this.#renewOwnLease().catch(() => {}), POLL_INTERVAL_MS);
    try {
      await (this.#acting = bringBack(this.#cluster, this.#assignment, journal, staleLease));
      return 'No replica is held any more. `resume` continues the operation.';
    } catch (error) {
      console.error(messageOf(error), error instanceof Problem ? (error.details.clusterSaid ?? '') : '');
      const kind = error instanceof Problem ? error.kind : 'failed';
      if (kind === 'interrupted') return 'The watchdog was asked to stop.';
      // `busy` isn't a failure: the run was only slow, or a person took the lock first.
      if (kind !== 'busy') this.#failures += 1;
      this.#silence.milliseconds = 0;
      return this.#failures < MAX_FAILURES ? undefined : 'The watchdog has failed too many times, and gives up.';
    } finally {
      clearInterval(renewal);
    }
  }
}

export async function runWatchdog(assignment: WatchdogAssignment): Promise<void> {
  const pod = new WatchdogPod(assignment);
  process.on('SIGTERM', () => void pod.terminate());
  await pod.run();
  process.exit(0);
}
