import { readPods, requireSet } from '../../inventory/read.ts';
import type { Pod } from '../../model/objects.ts';
import { Problem } from '../../model/problem.ts';
import { matchesRequirements, parseSelector } from '../../model/selectors.ts';
import { namesOf } from '../../model/snapshot.ts';
import { listOf } from '../../model/wording.ts';
import type { ReplicaPlan } from '../../plan/plan.ts';
import { DONE, waitFor, type Run } from '../../run/run.ts';
import { DeadEnd } from '../../run/setbacks.ts';
import { unlessItTimesOut } from '../../run/waiting.ts';
import { runUserCommand } from './user-command.ts';

/** Undefined if no leader was named. During a failover there is none, or two. */
export function leadersAmong({ settings: { leaderSelector } }: Run, pods: Pod[]): string[] | undefined {
  if (leaderSelector === undefined) return undefined;
  const requirements = parseSelector(leaderSelector);
  return namesOf(pods.filter(({ metadata }) => matchesRequirements(requirements, metadata.labels)));
}

export const describeLeaders = (leaders: string[]): string =>
  `the selector matches ${leaders.length > 0 ? listOf(leaders) : 'no pod'}`;

/** Time for an election. */
const LEADER_PATIENCE_SECONDS = 60;

/** Rule 9: replicas that have gone back to different moments can all be Ready, and none of them lead. */
export async function requireLeader(run: Run): Promise<void> {
  if (run.settings.leaderSelector === undefined) return;
  const brief = run
    .uninterruptible(Math.min(LEADER_PATIENCE_SECONDS, run.settings.timeoutSeconds))
    .stoppedBy(run.signal);
  let leaders: string[] = [];
  await unlessItTimesOut(
    brief.until(undefined, async () => {
      leaders = leadersAmong(run, await readPods(run, await requireSet(run))) ?? [];
      return leaders.length === 1 ? DONE : waitFor('exactly one leader', describeLeaders(leaders));
    }),
  );
  if (leaders.length === 1) return;
  throw new DeadEnd(`The replicas are back on their old volumes, but ${describeLeaders(leaders)}.`, {
    id: 'no-leader',
    fix: "Promote one with the application's own tools. The newer volumes are kept.",
  });
}

/** Runs `--switchover`, and waits until another replica alone has the role. */
export async function handOver(run: Run, replica: ReplicaPlan): Promise<void> {
  run.emit({ type: 'step', replica: replica.name, step: 'switchover' });
  const failure = await runUserCommand(run, run.settings.switchover ?? '', replica.name, 'switchover');
  run.signal.throwIfAborted();
  if (failure !== undefined) {
    throw new Problem('failed', `--switchover failed (${failure}), so ${replica.name} was not stopped.`, {
      id: 'switchover',
    });
  }
  await run.until(replica.name, async () => {
    const leaders = leadersAmong(run, await readPods(run, await requireSet(run))) ?? [];
    const hasMoved = leaders.length === 1 && leaders[0] !== replica.name;
    return hasMoved ? DONE : waitFor('the role to move', describeLeaders(leaders));
  });
}
