import { setTimeout as sleep } from 'node:timers/promises';
import { isApiError, type Cluster } from '../kube/cluster.ts';
import { LEASES } from '../kube/kinds.ts';
import { pluginCommand } from '../model/command-line.ts';
import { STOP } from '../model/marks.ts';
import type { Lease } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import { hasExitedLocally, isHeldAs, type Holder } from './holder.ts';
import { holderOf, LEASE_SECONDS, microTime, secondsSinceRenewal } from './lease.ts';
import { journalMetadata } from './names.ts';
import { WATCHDOG_HOLDER } from './watchdog.ts';

const RENEW_MS = 2000;
/** The shortest gap between two renewals, however slow they are. Without it, `stop` could never update the Lease. */
const SHORTEST_GAP_MS = 1000;
/** How long to wait for a watchdog to release the lock. It needs less, unless its requests are rejected. */
const WATCHDOG_WAIT_SECONDS = 90;
/**
 * How long after a renewal we may write. It is well below `LEASE_SECONDS`, so that a write arrives before any takeover.
 */
const TRUST_MS = 7000;
/** A Lease that was renewed this long ago is dead, even allowing for clock skew. */
const LONG_DEAD_SECONDS = 300;

export interface SetRef {
  namespace: string;
  name: string;
}

export class LockLost extends Problem {
  constructor({ namespace, name }: SetRef) {
    super('busy', `Another process has taken over the operation on ${namespace}/${name}; this one has stopped.`, {
      id: 'lock-lost',
    });
  }
}

export interface Lock {
  readonly identity: string;
  /** Whether it was taken over from a holder that may only be suspended, and so may continue later. */
  readonly tookOver: boolean;
  /** Aborts when the lock is found lost. */
  readonly lost: AbortSignal;
  /** Aborts when someone has asked its holder to stop. */
  readonly stopped: AbortSignal;
  /** Throws unless the lock is surely still ours. */
  guard(): Promise<void>;
  /** Like `guard`, but always asks the API server, even just after a renewal. */
  verify(): Promise<void>;
  release(): Promise<void>;
}

function heldBy(cluster: Cluster, { namespace, name }: SetRef, lease: Lease): Problem {
  const address = { namespace, connectionFlags: cluster.connectionFlags };
  const [watch, stop] = [pluginCommand(address, 'status', name, '--watch'), pluginCommand(address, 'stop', name)];
  return new Problem('busy', `${lease.spec.holderIdentity} is running an operation on ${namespace}/${name}.`, {
    id: 'locked',
    fix: `Wait for it to end. To follow it:\n${watch}\nOr to end it safely:\n${stop}`,
  });
}

/**
 * Throws if the lock's holder is alive. Otherwise returns the dead holder's Lease, if there is one. With `isPreview` it
 * returns at once, because a preview takes no lock.
 */
export async function awaitUnlocked(
  cluster: Cluster,
  set: SetRef,
  { signal, say, isPreview }: { signal: AbortSignal; say(message: string): void; isPreview?: boolean },
): Promise<Lease | undefined> {
  const ref = journalMetadata(set.namespace, set.name);
  const first = isPreview ? undefined : await cluster.get(LEASES, ref);
  if (!first?.spec.holderIdentity || hasExitedLocally(first)) return first;
  if (secondsSinceRenewal(first, Date.now()) > LONG_DEAD_SECONDS) return first;

  say(
    `${first.spec.holderIdentity} holds the lock; waiting up to ${LEASE_SECONDS}s to see whether that process is still running.`,
  );
  const began = performance.now();
  let [latest, renewedAt] = [first, began];
  while (performance.now() - renewedAt < LEASE_SECONDS * 1000) {
    await sleep(400);
    signal.throwIfAborted();
    const lease = await cluster.get(LEASES, ref);
    if (!lease) return undefined;
    if (lease.spec.renewTime === latest.spec.renewTime) continue;
    // A watchdog only brings a replica back, and then gives the lock up.
    const isBrief = isHeldAs(lease, WATCHDOG_HOLDER) && performance.now() - began < WATCHDOG_WAIT_SECONDS * 1000;
    if (!isBrief) throw heldBy(cluster, set, lease);
    if (latest === first) say('The watchdog is bringing a replica back; waiting for it to finish.');
    [latest, renewedAt] = [lease, performance.now()];
  }
  return latest;
}

/** Who seems to hold the StatefulSet's lock, judged from a single read of the Lease. */
export async function readHolder(cluster: Cluster, { namespace, name }: SetRef): Promise<string | undefined> {
  const lease = await cluster.get(LEASES, journalMetadata(namespace, name));
  return lease && !hasExitedLocally(lease) ? holderOf(lease, Date.now()) : undefined;
}

/** Takes the lock, if it is free or still exactly the `abandoned` lease that `awaitUnlocked` returned. */
export async function acquireLock(
  cluster: Cluster,
  set: SetRef,
  abandoned: Lease | undefined,
  holder: Holder,
): Promise<Lock> {
  const { identity } = holder;
  const metadata = { ...journalMetadata(set.namespace, set.name), ...holder.metadata };
  for (;;) {
    const found = await cluster.get(LEASES, metadata);
    const isOurs = found?.spec.holderIdentity === identity;
    if (found && !isOurs && found.spec.renewTime !== abandoned?.spec.renewTime) throw heldBy(cluster, set, found);
    const sentAt = stopwatch();
    const spec = { holderIdentity: identity, leaseDurationSeconds: LEASE_SECONDS, renewTime: microTime() };
    try {
      const lease = found
        ? await cluster.replace(LEASES, { metadata: { ...found.metadata, ...metadata }, spec })
        : await cluster.create(LEASES, { metadata, spec });
      return {
        ...keepRenewed(cluster, set, lease, sentAt, holder.trustMs ?? TRUST_MS),
        identity,
        tookOver: abandoned !== undefined,
      };
    } catch (error) {
      if (isApiError(error, 403) && /being terminated/.test(error.message)) throw namespaceTerminating(cluster, set);
      if (!isApiError(error, 409)) throw error;
    }
  }
}

function namespaceTerminating({ connectionFlags }: Cluster, { namespace, name }: SetRef): Problem {
  const abandon = pluginCommand({ namespace, connectionFlags }, 'abandon', name);
  return new Problem('refused', `Namespace ${namespace} is being deleted, so no operation can run in it.`, {
    id: 'namespace-terminating',
    fix: `To remove what an unfinished operation left behind, so that the namespace can be deleted:\n${abandon}`,
  });
}

/** Uses both clocks, because the monotonic clock stops while a laptop sleeps, and the wall clock can be set back. */
function stopwatch(): () => number {
  const [wall, steady] = [Date.now(), performance.now()];
  return () => Math.max(Date.now() - wall, performance.now() - steady);
}

function keepRenewed(
  cluster: Cluster,
  set: SetRef,
  acquired: Lease,
  sentAt: () => number,
  trustMs: number,
): Omit<Lock, 'identity' | 'tookOver'> {
  const [loss, stop] = [new AbortController(), new AbortController()];
  let lease = acquired;
  let sinceRenewal = sentAt;
  let lastTook = 0;
  let renewing: Promise<void> | undefined;

  function noticeStop(): void {
    const asker = lease.metadata.annotations?.[STOP];
    if (asker !== undefined) stop.abort(new Problem('interrupted', `Stopped by ${asker}.`));
  }

  /**
   * Reads the Lease after a conflict. Either it is still ours, as when a response was lost, or we have lost the lock.
   */
  async function reread(): Promise<void> {
    const found = await cluster.get(LEASES, lease.metadata);
    if (found && found.spec.holderIdentity === acquired.spec.holderIdentity) lease = found;
    else loss.abort(new LockLost(set));
  }

  async function renew(): Promise<void> {
    for (;;) {
      loss.signal.throwIfAborted();
      const began = stopwatch();
      const patch = { metadata: { resourceVersion: lease.metadata.resourceVersion }, spec: { renewTime: microTime() } };
      try {
        lease = await cluster.patch(LEASES, lease.metadata, patch);
        // A renewal counts from when it was sent, because this machine may have slept before we saw the response. But
        // two
        // slow renewals in a row mean a slow API server. Count from the response then, or no write could ever be sent.
        const took = began();
        // The Lease may have expired, and been taken over, while the response was on its way.
        if (took >= LEASE_SECONDS * 1000) await reread();
        loss.signal.throwIfAborted();
        sinceRenewal = took > trustMs / 2 && took < 2 * lastTook ? stopwatch() : began;
        lastTook = took;
        return noticeStop();
      } catch (error) {
        if (!isApiError(error, 404, 409)) throw error;
        await reread();
        noticeStop();
      }
    }
  }

  const verify = (): Promise<void> => (renewing ??= renew().finally(() => (renewing = undefined)));
  let isReleased = false;
  async function renewUntilReleased(): Promise<void> {
    for (let pause = RENEW_MS; ; pause = Math.max(SHORTEST_GAP_MS, RENEW_MS - lastTook)) {
      await sleep(pause, undefined, { ref: false });
      if (isReleased || loss.signal.aborted) return;
      // Ignore a failure here: the next `guard` call fails too, and reports it to its caller.
      await verify().catch(() => {});
    }
  }
  void renewUntilReleased();

  return {
    lost: loss.signal,
    stopped: stop.signal,
    verify,
    async guard() {
      loss.signal.throwIfAborted();
      while (sinceRenewal() > trustMs) await verify();
    },
    async release() {
      isReleased = true;
      await renewing?.catch(() => {});
      while (!loss.signal.aborted) {
        try {
          const { uid, resourceVersion } = lease.metadata;
          return await cluster.remove(LEASES, lease.metadata, { uid, resourceVersion });
        } catch (error) {
          // A Lease that can't be deleted expires by itself.
          if (!isApiError(error, 409)) return;
          await reread();
        }
      }
    },
  };
}
