import type { SetRef } from '../journal/lock.ts';
import { readJournalMap } from '../journal/store.ts';
import { inParallel } from '../model/concurrency.ts';
import type { Command } from '../model/goal.ts';
import { likelyPermissionGroups } from '../model/permissions.ts';
import { Problem } from '../model/problem.ts';
import { planAbandonCommand } from '../planning/commands/abandon.ts';
import { planCleanupCommand } from '../planning/commands/cleanup.ts';
import { planResumeCommand } from '../planning/commands/resume.ts';
import { rollbackGoal, planRollbackCommand } from '../planning/commands/rollback.ts';
import { planAbandonOfBatch, hasGoal } from '../planning/fleet/batch.ts';
import { planEvacuation } from '../planning/fleet/evacuation.ts';
import { fleetMismatch, leftOutFindings, type LeftOut } from '../planning/fleet/left-out.ts';
import { FleetPlanner } from '../planning/fleet/planner.ts';
import { readUnlocked } from '../planning/read-unlocked.ts';
import type { Session } from '../planning/session.ts';
import type { PlannedChange, Proposal } from '../planning/submission.ts';
import type { Input } from './command.ts';
import { readGoal } from './read-goal.ts';
import { conflict } from './read-settings.ts';
import { runCommand } from './run-command.ts';
import { inFleetOrder, oneTarget, readFleet, setRefOf, type Fleet } from './targets.ts';
import { secondsIn, sizeIn } from './values.ts';

const PLANNED_AT_ONCE = 4;

async function targetsOf({ cluster }: Session, input: Input, pick: (fleet: Fleet) => SetRef[]): Promise<SetRef[]> {
  if (input.name !== undefined) return [await oneTarget(cluster, input.name)];
  const fleet = await readFleet(cluster, input);
  if (fleet.sets.length + fleet.open.length > 0) return pick(fleet);
  const scope = input.has('all-namespaces') ? 'any namespace' : `namespace ${cluster.namespace}`;
  const selector = input.text('selector');
  throw new Problem('usage', `There is no StatefulSet in ${scope}${selector ? ` with the labels ${selector}` : ''}.`, {
    id: 'not-found',
  });
}

async function each(sets: SetRef[], jobFor: (set: SetRef) => Promise<PlannedChange>): Promise<Proposal> {
  return { jobs: await inParallel(sets, PLANNED_AT_ONCE, jobFor), findings: [] };
}

export function runChange(command: Command, input: Input): Promise<number> {
  const goal = readGoal(command, input);
  const leftOut: LeftOut[] = [];
  const pick = ({ sets, open }: Fleet): SetRef[] => {
    const isOpen = (set: SetRef): boolean =>
      open.some(({ namespace, name }) => namespace === set.namespace && name === set.name);
    const fitting = sets.filter((set) => {
      const mismatch = isOpen(setRefOf(set)) ? undefined : fleetMismatch(set, goal);
      if (mismatch) leftOut.push({ ...setRefOf(set), ...mismatch });
      return !mismatch;
    });
    const picked = inFleetOrder(open, fitting);
    if (picked.length > 0) return picked;
    const reasons = leftOutFindings(leftOut);
    throw conflict(
      ['None of these StatefulSets has the volumes to change.', ...reasons.map(({ message }) => message)].join('\n'),
      reasons[0]?.fix,
    );
  };
  return runCommand(input, {
    command,
    abilities: likelyPermissionGroups(goal),
    async propose(session) {
      const planner = new FleetPlanner(session, goal);
      const jobs = await planner.jobsFor(await targetsOf(session, input, pick));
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
      const { sets, open } = await readFleet(session.cluster, input);
      const unfinished = inFleetOrder(
        open.filter(({ operation }) => operation?.goal.command === 'evacuate'),
        [],
      );
      return planEvacuation(session, { ...goal, where }, { sets, unfinished });
    },
  });
}

export function runResume(input: Input): Promise<number> {
  return runCommand(input, {
    command: 'resume',
    abilities: ['operate'],
    propose: async (session) =>
      each(await targetsOf(session, input, ({ open }) => inFleetOrder(open, [])), async (set) =>
        planResumeCommand(session, await readUnlocked(session, set), 'as-journaled'),
      ),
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
        return each(await targetsOf(session, input, ({ open, sets }) => inFleetOrder(open, sets)), jobFor);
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
    propose: async (session) =>
      each(await targetsOf(session, input, () => []), async (set) => {
        const seen = await readUnlocked(session, set);
        const { operation } = seen.journal;
        const isSameRollback = hasGoal(operation, rollbackGoal(options)) && !operation.undoing && !operation.abandoning;
        return isSameRollback
          ? planResumeCommand(session, seen, 'forward')
          : planRollbackCommand(session, seen, options);
      }),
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
    propose: async (session) =>
      each(await targetsOf(session, input, ({ sets }) => sets.map(setRefOf)), (set) =>
        planCleanupCommand(session, set, options),
      ),
  });
}
