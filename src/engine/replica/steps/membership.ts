import { setTimeout as sleep } from 'node:timers/promises';
import { holdOf, isHoldIntact } from '../../../journal/hold-state.ts';
import { recordOf } from '../../../journal/progress.ts';
import { readPod, readSet } from '../../../kube/read.ts';
import type { Pod } from '../../../model/objects.ts';
import { rebuilds, type ReplicaPlan } from '../../../model/plan.ts';
import { isReady, troubleOf } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import type { Profile } from '../../../model/profile.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { unlessItTimesOut } from '../../context/waiting.ts';
import { hadNoPod } from './hold.ts';
import { PAUSE_MS, perform, profileOf, readReplicas } from './profile.ts';
import { awaitNextPod } from './start.ts';

// How a replica that is rebuilt leaves its database's cluster, and enters it again.

/** An application that won't start is a reason to give up, so it isn't waited for as long as --timeout. */
const LAST_REJOIN_SECONDS = 120;

type MembershipHook = 'vouch' | 'forget' | 'rejoin';

async function profileWith(run: Run, replica: ReplicaPlan, hook: MembershipHook): Promise<Profile | undefined> {
  const profile = rebuilds(replica) ? await profileOf(run) : undefined;
  return profile?.[hook] === undefined ? undefined : profile;
}

const readyPeers = async (run: Run, { name }: ReplicaPlan): Promise<Pod[]> =>
  (await readReplicas(run)).filter((pod) => isReady(pod) && pod.metadata.name !== name);

/** Resolves to why it failed, or undefined. */
async function onPeer(
  run: Run,
  profile: Profile,
  hook: MembershipHook,
  replica: ReplicaPlan,
): Promise<string | undefined> {
  const [peer] = await readyPeers(run, replica);
  return peer ? perform(run, profile, hook, peer, { STS_REBUILT: replica.name }) : 'no peer is Ready';
}

/** Only once it has stopped can it gain no more data of its own. It can still go back. */
export async function vouch(run: Run, replica: ReplicaPlan): Promise<void> {
  const profile = await profileWith(run, replica, 'vouch');
  const failure = profile && (await onPeer(run, profile, 'vouch', replica));
  run.signal.throwIfAborted();
  if (failure === undefined) return;
  throw new Problem('failed', `${replica.name} was not emptied, since its peers may not refill it (${failure}).`, {
    id: 'not-refillable',
    fix: 'Replicate or delete what only it has. Or abandon this, and use the default --strategy copy.',
  });
}

/**
 * Only while it is held. Peers must not take an empty node for the one they knew, and must never forget one that has
 * started, since it may have data by then.
 */
export async function forget(run: Run, replica: ReplicaPlan): Promise<void> {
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
    return waitFor('its peers to forget its old data', failure, 'database');
  });
}

/** As soon as the pod runs: once it is Ready, clients may write to it though it is alone. */
export async function rejoin(run: Run, replica: ReplicaPlan): Promise<void> {
  const profile = await profileWith(run, replica, 'rejoin');
  if (!profile || hadNoPod(run, replica)) return;
  await awaitNextPod(run, replica, async (pod) => {
    if (pod.status?.phase !== 'Running') return waitFor('the pod to start', troubleOf(pod));
    const peers = (await readyPeers(run, replica)).map(({ metadata }) => metadata.name);
    const failure = await perform(run, profile, 'rejoin', pod, { STS_PEERS: peers.join(' ') });
    if (failure === undefined) return { done: pod };
    await sleep(PAUSE_MS);
    return waitFor('it to rejoin its peers', failure, 'database');
  });
}

/** For an operation that is given up. No later one would know that the replica is still outside its cluster. */
export async function rejoinOrWarn(run: Run, replica: ReplicaPlan): Promise<void> {
  const brief = run.uninterruptible(Math.min(LAST_REJOIN_SECONDS, run.settings.timeoutSeconds)).stoppedBy(run.signal);
  // A profile from a file is not in the journal, and abandon takes none.
  const lacksProfile = recordOf(run.operation, replica).forgotten && !(await profileOf(run));
  if (!lacksProfile && (await unlessItTimesOut(rejoin(brief, replica).then(() => true)))) return;
  const message = `${replica.name} was emptied, and was not seen to rejoin its peers. It may be serving alone.`;
  const fix = "Join it to them with the application's own tools.";
  run.emit({ type: 'finding', finding: { id: 'unready-replica', severity: 'warning', message, fix } });
}
