import { leadershipIn } from '../../../apps/survey.ts';
import { readPods, requireSet } from '../../../kube/read.ts';
import { hasClearLeader, type Leadership } from '../../../model/members.ts';
import type { Pod, StatefulSet } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { PermanentFailure } from '../../context/errors.ts';
import { readMemberPods } from '../../context/group.ts';
import { askReadyPods, profileOf } from '../../context/members.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { unlessItTimesOut } from '../../context/waiting.ts';
import { awaitCaughtUp, switchOver } from './profile.ts';
import { runUserCommand } from './user-command.ts';

/** Undefined if there is no profile or flag that identifies the leader. `own` has the StatefulSet's pods. */
export async function readLeadership(
  run: Run,
  set: StatefulSet,
  own: Pod[],
  age: 'now' | 'lately',
): Promise<Leadership | undefined> {
  const { leaderSelector, leaderCommand } = run.settings;
  const profile = await profileOf(run);
  if ((leaderSelector ?? leaderCommand) === undefined && !profile?.hasLeader) return undefined;
  const pods = await readMemberPods(run, set, own);
  return leadershipIn(run, set, pods, profile && { profile, ask: () => askReadyPods(run, profile, pods, age) });
}

async function presentLeadership(run: Run): Promise<Leadership | undefined> {
  const set = await requireSet(run);
  return readLeadership(run, set, await readPods(run, set), 'now');
}

/** Enough time for a leader election. */
const LEADER_PATIENCE_SECONDS = 60;

/**
 * After a rollback, the replicas may have data from different times. They can then all be Ready with no leader (rule 9
 * of docs/safety.md).
 */
export async function requireLeader(run: Run): Promise<void> {
  const { leaderSelector, leaderCommand, timeoutSeconds } = run.settings;
  if ((leaderSelector ?? leaderCommand ?? (await profileOf(run))) === undefined) return;
  const brief = run.uninterruptible(Math.min(LEADER_PATIENCE_SECONDS, timeoutSeconds)).stoppedBy(run.signal);
  let fault: string | undefined;
  await unlessItTimesOut(
    brief.until(undefined, async () => {
      const leadership = await presentLeadership(run);
      fault = leadership && !hasClearLeader(leadership) ? leadership.said : undefined;
      return fault === undefined ? DONE : waitFor('exactly one leader', fault);
    }),
  );
  if (fault === undefined) return;
  throw new PermanentFailure(`The replicas are back on their old volumes, but ${fault}.`, {
    id: 'no-leader',
    fix: "Promote one replica to leader with the application's own tools. The newer PVs are kept.",
  });
}

/**
 * Runs `--switchover` or the profile's switchover. Then waits until another replica has taken its role, and this one
 * has caught up with it.
 */
export async function handOver(run: Run, replica: ReplicaPlan): Promise<void> {
  const { switchover } = run.settings;
  run.emit({ type: 'step', replica: replica.name, step: 'switchover' });
  const failure = await (switchover === undefined
    ? switchOver(run, replica)
    : runUserCommand(run, switchover, replica.name, 'switchover'));
  run.signal.throwIfAborted();
  if (failure !== undefined) {
    const what = switchover === undefined ? 'The switchover' : '--switchover';
    throw new Problem('failed', `${what} failed (${failure}), so ${replica.name} was not stopped.`, {
      id: 'switchover',
    });
  }
  await run.until(replica.name, async () => {
    const leadership = await presentLeadership(run);
    const hasMoved = leadership?.names && hasClearLeader(leadership) && !leadership.names.includes(replica.name);
    return hasMoved ? DONE : waitFor('the leader role to move', leadership?.said);
  });
  await awaitCaughtUp(run, replica, 'switchover');
}
