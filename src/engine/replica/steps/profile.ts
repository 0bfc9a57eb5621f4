import { setTimeout as sleep } from 'node:timers/promises';
import { runHook } from '../../../apps/ask.ts';
import { CatchingUp } from '../../../apps/catching-up.ts';
import { hasMoved, recordOf } from '../../../journal/progress.ts';
import { readPods, requireSet } from '../../../kube/read.ts';
import { isAutomatic } from '../../../model/app-names.ts';
import { named } from '../../../model/cluster-state.ts';
import { whyMustNotStop } from '../../../model/members.ts';
import type { Labels, Pod } from '../../../model/objects.ts';
import { rebuilds, type ReplicaPlan } from '../../../model/plan.ts';
import { isReady } from '../../../model/pods.ts';
import type { Hook, Profile } from '../../../model/profile.ts';
import { podOfReplica } from '../../../model/workload.ts';
import { readMemberPods } from '../../context/group.ts';
import { askReadyPods, profileOf } from '../../context/members.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { unlessItTimesOut } from '../../context/waiting.ts';

// What a turn asks of the database, through its profile.

/** When a gate or a switchover command runs. The command gets it as `STS_MOMENT`. */
export type CommandMoment = 'before-stop' | 'after-start' | 'switchover';

export const PAUSE_MS = 500;
const RECOVERY_SECONDS = 60;

export const readReplicaPods = async (run: Run): Promise<Pod[]> => readPods(run, await requireSet(run));

/** Runs one of the profile's hooks in a pod. Resolves to why it failed, or undefined. */
export async function runProfileHook(
  run: Run,
  profile: Profile,
  hook: Hook,
  pod: Pod,
  env: Labels = {},
): Promise<string | undefined> {
  const errand = { cluster: run.cluster, profile, signal: run.signal };
  return (await runHook(errand, pod, hook, { env, seconds: run.settings.timeoutSeconds })).failure;
}

/**
 * Has the database write its buffers to disk, so that the last warm pass copies them. A failure only makes the downtime
 * longer than estimated.
 */
export async function flush(run: Run, replica: ReplicaPlan): Promise<void> {
  const profile = await profileOf(run);
  const pod =
    profile?.flush === undefined || rebuilds(replica)
      ? undefined
      : podOfReplica(await readReplicaPods(run), replica.name);
  if (!profile || !pod || !isReady(pod)) return;
  run.emit({ type: 'step', replica: replica.name, step: 'flushing' });
  const failure = await runProfileHook(run, profile, 'flush', pod);
  if (failure !== undefined)
    run.emit({ type: 'note', message: `${replica.name} could not flush (${failure}), so it may be slow to stop` });
}

/**
 * Waits until every Ready replica is healthy and has caught up with the leader. Before a stop, also waits until the
 * database allows stopping this one.
 */
export async function awaitCaughtUp(run: Run, replica: ReplicaPlan, moment: CommandMoment): Promise<void> {
  const profile = await profileOf(run);
  if (!profile) return;
  if (moment !== 'switchover') run.emit({ type: 'step', replica: replica.name, step: 'catching-up' });
  const catchingUp = new CatchingUp(profile);

  const objection = async (): Promise<string | undefined> => {
    const pods = await readMemberPods(run, await requireSet(run));
    const pod = podOfReplica(pods, replica.name);
    // If the pod became unready before its stop, end this wait: `decide` has other rules for a replica that is down.
    if (!pod || !isReady(pod)) return moment === 'before-stop' ? undefined : `${replica.name} is not Ready`;
    // The database may be unhealthy until the other pods that are down have had their turns too.
    const wasDown = !recordOf(run.operation, replica).wasServing && !rebuilds(replica);
    if (moment === 'after-start' && wasDown && !pods.every(isReady)) return undefined;
    const members = await askReadyPods(run, profile, pods);
    const own = moment === 'before-stop' ? members.find(({ name }) => name === pod.metadata.name) : undefined;
    return (
      catchingUp.objectionTo(members, performance.now()) ??
      (own && whyMustNotStop(own, rebuilds(replica) ? 'rebuild' : 'restart'))
    );
  };

  await run.until(replica.name, async () => {
    const said = await objection();
    if (said === undefined) return DONE;
    await sleep(PAUSE_MS);
    const { wait } = waitFor(`${profile.name} to be healthy and caught up`, said, 'database');
    const fix = isAutomatic(run.settings)
      ? 'Fix the database. To continue without its profile, add --app none.'
      : undefined;
    return { wait: { ...wait, fix }, progress: catchingUp.leastLag };
  });
}

/** Gives a replica that has just restarted time to recover, so that a check doesn't report it as unhealthy. */
export async function allowRecovery(run: Run, replica: ReplicaPlan): Promise<void> {
  const brief = run.uninterruptible(Math.min(RECOVERY_SECONDS, run.settings.timeoutSeconds)).stoppedBy(run.signal);
  await unlessItTimesOut(awaitCaughtUp(brief, replica, 'after-start'));
}

/**
 * Moves the leader role to the most up-to-date replica, preferring those whose turn is over. Resolves to why it failed,
 * or undefined.
 */
export async function switchOver(run: Run, replica: ReplicaPlan): Promise<string | undefined> {
  const [profile, pods] = await Promise.all([profileOf(run), requireSet(run).then((set) => readMemberPods(run, set))]);
  const pod = podOfReplica(pods, replica.name);
  if (!profile || !pod) return 'its pod is gone';
  const isDone = (name: string): number =>
    Number(hasMoved(run.operation.replicas[name] ?? { phase: 'done', swaps: {} }));
  const members = await askReadyPods(run, profile, pods, 'lately');
  const leader = members.find(({ name }) => name === replica.name);
  const [candidate] = members
    .filter(({ name, isHealthy, shard }) => isHealthy && name !== replica.name && shard === leader?.shard)
    .sort((a, b) => isDone(b.name) - isDone(a.name) || (b.position ?? 0) - (a.position ?? 0));
  if (!candidate) return 'no other replica is healthy';
  return runProfileHook(run, profile, 'switchover', pod, {
    STS_CANDIDATE: candidate.name,
    STS_CANDIDATE_IP: named(pods, candidate.name)?.status?.podIP ?? '',
    STS_CANDIDATE_ID: candidate.id ?? '',
  });
}
