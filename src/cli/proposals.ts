import type { SetRef } from '../journal/lock.ts';
import type { Journal } from '../journal/record.ts';
import { readJournalMap } from '../journal/store.ts';
import { inParallel } from '../model/concurrency.ts';
import type { Finding } from '../model/finding.ts';
import type { Command, Goal } from '../model/goal.ts';
import { likelyPermissionGroups } from '../model/permissions.ts';
import { replacesVolume, volumesOf } from '../model/plan.ts';
import { Problem } from '../model/problem.ts';
import { classOf } from '../model/replicas.ts';
import { planAbandonCommand } from '../planning/commands/abandon.ts';
import { planCleanupCommand } from '../planning/commands/cleanup.ts';
import { planResumeCommand } from '../planning/commands/resume.ts';
import { rollbackGoal, planRollbackCommand } from '../planning/commands/rollback.ts';
import { planAbandonOfBatch, hasGoal } from '../planning/fleet/batch.ts';
import { planEvacuation } from '../planning/fleet/evacuation.ts';
import { claimLeftOut, fleetMismatch, leftOutFindings, notIncluded, type LeftOut } from '../planning/fleet/left-out.ts';
import { inFleetOrder, readFleet, setRefOf, type Fleet } from '../planning/fleet/members.ts';
import { FleetPlanner } from '../planning/fleet/planner.ts';
import { readUnlocked } from '../planning/read-unlocked.ts';
import type { Session } from '../planning/session.ts';
import type { PlannedChange, Proposal } from '../planning/submission.ts';
import type { Input } from './command.ts';
import { readGoal } from './read-goal.ts';
import { conflict } from './read-settings.ts';
import { runCommand } from './run-command.ts';
import { fleetQuery, oneTarget } from './targets.ts';
import { secondsIn, sizeIn } from './values.ts';

const PLANNED_AT_ONCE = 4;

/** `leftOut` is what the command would have covered with --include, or can't cover. */
function nothingSelected({ cluster }: Session, input: Input, leftOut: Finding[]): Problem {
  const scope = input.has('all-namespaces') ? 'any namespace' : `namespace ${cluster.namespace}`;
  const selector = input.text('selector');
  const what = input.has('include') ? 'workload of those kinds' : 'StatefulSet';
  const message = `There is no ${what} in ${scope}${selector ? ` with the labels ${selector}` : ''}.`;
  return new Problem('usage', [message, ...leftOut.map((finding) => finding.message)].join('\n'), {
    id: 'not-found',
    fix: leftOut[0]?.fix,
  });
}

interface FollowUp {
  pick(fleet: Fleet): SetRef[];
  /** Whether the command has work in this journal. */
  concerns(journal: Journal): boolean;
  jobFor(set: SetRef): Promise<PlannedChange>;
}

const isOpen = ({ operation }: Journal): boolean => operation !== undefined;

/** Plans a command that continues or cleans up after earlier operations. */
async function followUp(session: Session, input: Input, { pick, concerns, jobFor }: FollowUp): Promise<Proposal> {
  const { cluster } = session;
  if (input.name !== undefined) return { jobs: [await jobFor(await oneTarget(cluster, input.name))], findings: [] };
  const fleet = await readFleet(cluster, fleetQuery(cluster, input, 'follow-up'));
  const findings = leftOutFindings(
    fleet.otherJournals
      .filter(concerns)
      .map((journal) => notIncluded(journal, ` with ${isOpen(journal) ? 'an unfinished' : 'an earlier'} operation`)),
  );
  if (fleet.sets.length + fleet.open.length === 0) throw nothingSelected(session, input, findings);
  return { jobs: await inParallel(pick(fleet), PLANNED_AT_ONCE, jobFor), findings };
}

/** The workloads that -l or -A selects and that have the goal's volumes, and all that is left out. */
async function fleetToChange(session: Session, input: Input, goal: Goal): Promise<[SetRef[], LeftOut[]]> {
  const { cluster } = session;
  const fromClass = goal.volumes?.[0]?.fromClass;
  const { sets, open, otherClaims } = await readFleet(
    cluster,
    fleetQuery(cluster, input, fromClass ? 'change-all' : 'change'),
  );
  const leftOut = otherClaims
    .filter(({ claim }) => classOf(claim) === fromClass)
    .map((each) => claimLeftOut(each, goal, cluster));
  if (sets.length + open.length === 0) throw nothingSelected(session, input, leftOutFindings(leftOut));
  const fitting = sets.filter((set) => {
    const ref = setRefOf(set);
    const hasOperation = open.some(({ namespace, name }) => namespace === ref.namespace && name === ref.name);
    const mismatch = hasOperation ? undefined : fleetMismatch(set, goal);
    if (mismatch) leftOut.push({ ...ref, ...mismatch });
    return !mismatch;
  });
  const picked = inFleetOrder(open, fitting);
  if (picked.length > 0) return [picked, leftOut];
  const reasons = leftOutFindings(leftOut);
  throw conflict(
    ['None of these StatefulSets has the volumes to change.', ...reasons.map(({ message }) => message)].join('\n'),
    reasons[0]?.fix,
  );
}

export function runChange(command: Command, input: Input): Promise<number> {
  const goal = readGoal(command, input);
  return runCommand(input, {
    command,
    abilities: likelyPermissionGroups(goal),
    async propose(session) {
      const [sets, leftOut] =
        input.name === undefined
          ? await fleetToChange(session, input, goal)
          : [[await oneTarget(session.cluster, input.name)], []];
      const planner = new FleetPlanner(session, goal);
      const jobs = await planner.jobsFor(sets);
      return { jobs, findings: leftOutFindings([...leftOut, ...planner.leftOut]) };
    },
  });
}

export function runEvacuate(input: Input): Promise<number> {
  const { where = {}, ...goal } = readGoal('evacuate', input);
  return runCommand(input, {
    command: 'evacuate',
    abilities: ['place', ...likelyPermissionGroups({ ...goal, where })],
    async propose(session) {
      const query = fleetQuery(session.cluster, input, 'change-all');
      return planEvacuation(session, { ...goal, where }, await readFleet(session.cluster, query), query.kinds);
    },
  });
}

export function runResume(input: Input): Promise<number> {
  return runCommand(input, {
    command: 'resume',
    abilities: ['operate'],
    propose: (session) =>
      followUp(session, input, {
        pick: ({ open }) => inFleetOrder(open, []),
        concerns: isOpen,
        jobFor: async (set) => planResumeCommand(session, await readUnlocked(session, set), 'as-journaled'),
      }),
  });
}

export function runAbandon(input: Input): Promise<number> {
  return runCommand(input, {
    command: 'abandon',
    abilities: ['operate'],
    async propose(session) {
      const { cluster } = session;
      const jobFor = (set: SetRef): Promise<PlannedChange> =>
        planAbandonCommand(session, set, (seen) => planAbandonOfBatch(session, seen));
      if (input.name === undefined)
        return followUp(session, input, {
          pick: ({ open, sets }) => inFleetOrder(open, sets),
          concerns: isOpen,
          jobFor,
        });
      // The StatefulSet and its namespace may be gone, so report "not found" only if there is nothing to clean up.
      const job = await jobFor({ namespace: cluster.namespace, name: input.name });
      if (job.result.outcome === 'unchanged' && !(await readJournalMap(cluster, job.result)))
        await oneTarget(cluster, input.name);
      return { jobs: [job], findings: [] };
    },
  });
}

export function runRollback(input: Input): Promise<number> {
  const text = input.text('size');
  const size = text === undefined ? undefined : sizeIn(text);
  if (size && !('to' in size))
    throw conflict('rollback needs an absolute --size, not an increase.', 'Give the final size, such as 20Gi.');
  const options = { discardWrites: input.has('discard-writes'), size: size?.to };
  if (size && options.discardWrites)
    throw conflict("--discard-writes returns to the old volumes unchanged, so it can't be combined with --size.");
  return runCommand(input, {
    command: 'rollback',
    abilities: ['operate'],
    propose: async (session) => {
      const set = await oneTarget(session.cluster, input.name ?? '');
      const seen = await readUnlocked(session, set);
      const { operation } = seen.journal;
      const isSameRollback = hasGoal(operation, rollbackGoal(options)) && !operation.undoing && !operation.abandoning;
      const job = await (isSameRollback
        ? planResumeCommand(session, seen, 'forward')
        : planRollbackCommand(session, seen, options));
      return { jobs: [job], findings: [] };
    },
  });
}

export function runCleanup(input: Input): Promise<number> {
  const age = input.text('older-than');
  const options = {
    leftovers: input.has('leftovers'),
    olderThanSeconds: age === undefined ? age : secondsIn('older-than', age),
  };
  if (options.leftovers && age !== undefined) {
    throw conflict(
      "--older-than can't be combined with --leftovers.",
      "Kubernetes doesn't record when a StatefulSet was scaled down.",
    );
  }
  return runCommand(input, {
    command: 'cleanup',
    abilities: ['cleanup'],
    propose: (session) =>
      followUp(session, input, {
        pick: ({ sets }) => sets.map(setRefOf),
        concerns: ({ history }) =>
          !options.leftovers && history.some(({ plan }) => volumesOf(plan).some(replacesVolume)),
        jobFor: (set) => planCleanupCommand(session, set, options),
      }),
  });
}
