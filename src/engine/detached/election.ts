import { setTimeout as sleep } from 'node:timers/promises';
import { newId } from '../../journal/history.ts';
import { LEASE_SECONDS } from '../../journal/lease.ts';
import { acquireLock, type Lock } from '../../journal/lock.ts';
import { journalMetadata } from '../../journal/names.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { LEASES, PODS } from '../../kube/kinds.ts';
import { Problem } from '../../model/problem.ts';
import type { RunnerAssignment } from './assignment.ts';
import type { Ownership } from './ownership.ts';

const POLL_INTERVAL_MS = 500;
/**
 * How long to wait if the leader's pod isn't running: two renewals. A deleted pod's token is invalid, so this only has
 * to cover requests that are in flight.
 */
const GONE_SECONDS = 4;
const TRUST_MS = 3000;

async function isRunning(cluster: Cluster, namespace: string, name: string): Promise<boolean> {
  const pod = await cluster.get(PODS, { namespace, name });
  return pod?.status?.containerStatuses?.some(({ state }) => state?.running) ?? false;
}

/** Waits until this pod is the runner's leader. The caller must guard every write with the returned lock. */
export async function awaitLead(
  cluster: Cluster,
  { namespace, actor }: RunnerAssignment,
  pod: string,
  metadata: Ownership,
): Promise<Lock> {
  const holder = { identity: `${pod} ${newId()}`, metadata, trustMs: TRUST_MS };
  let seen = { renewTime: undefined as string | undefined, at: performance.now() };
  for (; ; await sleep(POLL_INTERVAL_MS)) {
    const lease = await cluster.get(LEASES, journalMetadata(namespace, actor.id));
    if (lease?.spec.renewTime !== seen.renewTime) seen = { renewTime: lease?.spec.renewTime, at: performance.now() };
    const silence = (performance.now() - seen.at) / 1000;
    // The kubelet restarts a container only after it has exited, so a Lease in this pod's own name has no live holder.
    const [leader = pod] = lease?.spec.holderIdentity?.split(' ') ?? [];
    const isFree =
      leader === pod ||
      silence > LEASE_SECONDS ||
      (silence > GONE_SECONDS && !(await isRunning(cluster, namespace, leader)));
    if (!isFree) continue;
    try {
      return await acquireLock(cluster, { namespace, name: actor.id }, lease, holder);
    } catch (error) {
      if (!(error instanceof Problem && error.details.id === 'locked')) throw error;
    }
  }
}
