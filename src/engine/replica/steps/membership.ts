import { setTimeout as sleep } from 'node:timers/promises';
import { holdOf, isHoldIntact } from '../../../journal/hold-state.ts';
import { recordOf } from '../../../journal/progress.ts';
import { readPod, readSet } from '../../../kube/read.ts';
import type { Pod } from '../../../model/objects.ts';
import { rebuilds, type ReplicaPlan } from '../../../model/plan.ts';
import { isReady, podProblemOf } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import type { Profile } from '../../../model/profile.ts';
import { profileOf } from '../../context/members.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { unlessItTimesOut } from '../../context/waiting.ts';
import { hadNoPod } from './hold.ts';
import { PAUSE_MS, readReplicaPods, runProfileHook } from './profile.ts';
import { awaitNextPod } from './start.ts';

// With `--strategy rebuild`: removes a replica from the database's members, and adds it again.

/** Shorter than --timeout, because the user may be giving up for the very reason that the application won't start. */
const LAST_REJOIN_SECONDS = 120;

type MembershipHook = 'vouch' | 'forget' | 'rejoin';

async function profileWith(run: Run, replica: ReplicaPlan, hook: MembershipHook): Promise<Profile | undefined> {
  const profile = rebuilds(replica) ? await profileOf(run) : undefined;
  return profile?.[hook] === undefined ? undefined : profile;
}

const readyPeers = async (run: Run, { name }: ReplicaPlan): Promise<Pod[]> =>
  (await readReplicaPods(run)).filter((pod) => isReady(pod) && pod.metadata.name !== name);

/** Runs a hook in another Ready replica. Resolves to why it failed, or undefined. */
async function onPeer(
  run: Run,
  profile: Profile,
  hook: MembershipHook,
  replica: ReplicaPlan,
): Promise<string | undefined> {
  const [peer] = await readyPeers(run, replica);
  return peer ? runProfileHook(run, profile, hook, peer, { STS_REBUILT: replica.name }) : 'no other replica is Ready';
}

/**
 * Throws if the replica has data that the others lack. It runs after the stop, when the replica can get no more data
 * and can still return to its old PVs.
 */
export async function requireRefillable(run: Run, replica: ReplicaPlan): Promise<void> {
  const profile = await profileWith(run, replica, 'vouch');
  const failure = profile && (await onPeer(run, profile, 'vouch', replica));
  run.signal.throwIfAborted();
  if (failure === undefined) return;
  throw new Problem(
    'failed',
    `${replica.name} was not emptied, because the other replicas may not have all of its data (${failure}).`,
    {
      id: 'not-refillable',
      fix: 'Replicate or delete the data that only this replica has. Or abandon this operation, and use the default --strategy copy.',
    },
  );
}

/**
 * Removes the replica from the database's members, so that the others don't mistake the empty replica for the old one.
 * Only while it is held: once it has started, it may have data.
 */
export async function removeMember(run: Run, replica: ReplicaPlan): Promise<void> {
  const profile = await profileWith(run, replica, 'forget');
  if (!profile) return;
  const record = recordOf(run.operation, replica);
  await run.until(replica.name, async () => {
    const [pod, set] = await Promise.all([readPod(run, replica.name), readSet(run)]);
    if (!set || record.escaped || !isHoldIntact({ hold: holdOf(record, pod, set) })) return DONE;
    if (!record.forgotten) {
      record.forgotten = true;
      await run.save();
    }
    const failure = await onPeer(run, profile, 'forget', replica);
    if (failure === undefined) return DONE;
    await sleep(PAUSE_MS);
    return waitFor('the database to remove it as a member', failure, 'database');
  });
}

/**
 * Adds the replica to the database's members as soon as its pod runs. Once it is Ready, clients may write to it even if
 * it has not joined.
 */
export async function rejoin(run: Run, replica: ReplicaPlan): Promise<void> {
  const profile = await profileWith(run, replica, 'rejoin');
  if (!profile || hadNoPod(run, replica)) return;
  await awaitNextPod(run, replica, async (pod) => {
    if (pod.status?.phase !== 'Running') return waitFor('the pod to start', podProblemOf(pod));
    const peers = (await readyPeers(run, replica)).map(({ metadata }) => metadata.name);
    const failure = await runProfileHook(run, profile, 'rejoin', pod, { STS_PEERS: peers.join(' ') });
    if (failure === undefined) return { done: pod };
    await sleep(PAUSE_MS);
    return waitFor('it to rejoin the other replicas', failure, 'database');
  });
}

/** For an operation that is abandoned. No later operation would know that the replica still has to rejoin. */
export async function rejoinOrWarn(run: Run, replica: ReplicaPlan): Promise<void> {
  const brief = run.uninterruptible(Math.min(LAST_REJOIN_SECONDS, run.settings.timeoutSeconds)).stoppedBy(run.signal);
  // A profile from `--app-file` is not in the journal, and the user may have chosen to go without it.
  const lacksProfile = recordOf(run.operation, replica).forgotten && !(await profileOf(run));
  if (!lacksProfile && (await unlessItTimesOut(rejoin(brief, replica).then(() => true)))) return;
  const message = `${replica.name} was emptied, and may not have rejoined the other replicas. It may be serving alone, without their data.`;
  const fix = "Add it to the database cluster with the application's own tools.";
  run.emit({ type: 'finding', finding: { id: 'unready-replica', severity: 'warning', message, fix } });
}
