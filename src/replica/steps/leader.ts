import { readPods, requireSet } from '../../inventory/read.ts';
import { Problem } from '../../model/problem.ts';
import { matchesRequirements, parseSelector } from '../../model/selectors.ts';
import { namesOf } from '../../model/snapshot.ts';
import { listOf } from '../../model/wording.ts';
import type { ReplicaPlan } from '../../plan/plan.ts';
import { DONE, waitFor, type Run } from '../../run/run.ts';
import { runUserCommand } from './user-command.ts';

export async function readLeaders(run: Run): Promise<string[]> {
  const { leaderSelector } = run.settings;
  if (leaderSelector === undefined) return [];
  const requirements = parseSelector(leaderSelector);
  const pods = await readPods(run, await requireSet(run));
  return namesOf(pods.filter(({ metadata }) => matchesRequirements(requirements, metadata.labels)));
}

const found = (leaders: string[]): string => `the selector matches ${leaders.length > 0 ? listOf(leaders) : 'no pod'}`;

/** The leader's name. During a failover there is none, or two, and we wait. */
export async function awaitLeader(run: Run): Promise<string | undefined> {
  if (run.settings.leaderSelector === undefined) return undefined;
  return run.until(undefined, async () => {
    const leaders = await readLeaders(run);
    return leaders.length === 1 ? { done: leaders[0] } : waitFor('exactly one leader', found(leaders));
  });
}

/** Runs `--switchover`, and waits until another replica alone has the role. */
export async function handOver(run: Run, replica: ReplicaPlan, command: string): Promise<void> {
  run.emit({ type: 'step', replica: replica.name, step: 'switchover' });
  const failure = await runUserCommand(run, command, replica.name, 'switchover');
  run.signal.throwIfAborted();
  if (failure !== undefined) {
    throw new Problem('failed', `--switchover failed (${failure}), so ${replica.name} was not stopped.`, {
      id: 'switchover',
    });
  }
  await run.until(replica.name, async () => {
    const leaders = await readLeaders(run);
    return leaders.length === 1 && leaders[0] !== replica.name ? DONE : waitFor('the role to move', found(leaders));
  });
}
