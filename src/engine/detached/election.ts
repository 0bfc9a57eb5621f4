import { setTimeout as sleep } from 'node:timers/promises';
import { newId } from '../../journal/history.ts';
import { LEASE_SECONDS } from '../../journal/lease.ts';
import { acquireLock, type Lock } from '../../journal/lock.ts';
import { journalMetadata } from '../../journal/names.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { LEASES, PODS } from '../../kube/kinds.ts';
import { Problem } from '../../model/problem.ts';
import type { Assignment } from './assignment.ts';
import type { Ownership } from './ownership.ts';

const LOOK_EVERY_MS = 500;
/** Two renewals. A pod that is gone from the API has lost its token, so this only covers its last requests. */
const GONE_SECONDS = 4;
const TRUST_MS = 3000;

async function isRunning(cluster: Cluster, namespace: string, name: string): Promise<boolean> {
  const pod = await cluster.get(PODS, { namespace, name });
  return pod?.status?.containerStatuses?.some(({ state }) => state?.running) ?? false;
}

/** Stands by until no other pod of the runner leads. Every write of the leader is to be guarded by the lock. */
export async function awaitLead(
  cluster: Cluster,
  { namespace, actor }: Assignment,
  pod: string,
  metadata: Ownership,
): Promise<Lock> {
  const holder = { identity: `${pod} ${newId()}`, metadata, trustMs: TRUST_MS };
  let seen = { renewTime: undefined as string | undefined, at: performance.now() };
  for (; ; await sleep(LOOK_EVERY_MS)) {
    const lease = await cluster.get(LEASES, journalMetadata(namespace, actor.id));
    if (lease?.spec.renewTime !== seen.renewTime) seen = { renewTime: lease?.spec.renewTime, at: performance.now() };
    const silence = (performance.now() - seen.at) / 1000;
    // The kubelet starts a container again only once it has ended, so a lease in this pod's name is a dead one.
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
