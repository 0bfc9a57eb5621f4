import { evacuation } from '../fleet/evacuation.ts';
import { FleetPlanner } from '../fleet/planner.ts';
import type { SetRef } from '../journal/lock.ts';
import { inParallel } from '../model/concurrency.ts';
import type { Command } from '../model/goal.ts';
import { Problem } from '../model/problem.ts';
import { templateNamesOf } from '../model/replicas.ts';
import { cleanupJob } from '../operation/cleanup.ts';
import { resumeJob } from '../operation/resume.ts';
import { rollbackJob } from '../operation/rollback.ts';
import { likelyAbilities } from '../plan/permissions.ts';
import type { Campaign, Job, Session } from '../run/session.ts';
import { readUnlocked } from '../run/under-lock.ts';
import type { Input } from './command.ts';
import { readGoal } from './read-goal.ts';
import { conflict } from './read-settings.ts';
import { runCommand } from './run-command.ts';
import { inFleetOrder, oneTarget, readFleet, refOf, type Fleet } from './targets.ts';
import { secondsIn } from './values.ts';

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

async function each(sets: SetRef[], jobFor: (set: SetRef) => Promise<Job>): Promise<Campaign> {
  return { jobs: await inParallel(sets, PLANNED_AT_ONCE, jobFor), findings: [] };
}

export function runChange(command: Command, input: Input): Promise<number> {
  const goal = readGoal(command, input);
  const pick = ({ sets, open }: Fleet): SetRef[] => {
    const hasVolumes = (names: string[]): boolean =>
      names.length > 0 && (goal.volumes ?? []).every((name) => names.includes(name));
    const picked = inFleetOrder(
      open,
      sets.filter((set) => hasVolumes(templateNamesOf(set))),
    );
    if (picked.length > 0) return picked;
    throw conflict(
      `None of these StatefulSets has a claim template${goal.volumes ? ` called ${goal.volumes.join(' and ')}` : ''}.`,
    );
  };
  return runCommand(input, {
    command,
    abilities: likelyAbilities(goal),
    propose: async (session) => ({
      jobs: await new FleetPlanner(session, goal).jobsFor(await targetsOf(session, input, pick)),
      findings: [],
    }),
  });
}

export function runEvacuate(input: Input): Promise<number> {
  const { where = {}, ...goal } = readGoal('evacuate', input);
  return runCommand(input, {
    command: 'evacuate',
    abilities: ['place', ...likelyAbilities({ ...goal, where })],
    async propose(session) {
      const { sets, open } = await readFleet(session.cluster, input);
      const unfinished = inFleetOrder(
        open.filter(({ operation }) => operation?.goal.command === 'evacuate'),
        [],
      );
      return evacuation(session, { ...goal, where }, { sets, unfinished });
    },
  });
}

export function runResume(input: Input): Promise<number> {
  return runCommand(input, {
    command: 'resume',
    abilities: ['operate'],
    propose: async (session) =>
      each(await targetsOf(session, input, ({ open }) => inFleetOrder(open, [])), async (set) =>
        resumeJob(session, await readUnlocked(session, set), 'as-journaled'),
      ),
  });
}

export function runRollback(input: Input): Promise<number> {
  return runCommand(input, {
    command: 'rollback',
    abilities: ['operate'],
    propose: async (session) =>
      each(await targetsOf(session, input, () => []), async (set) => {
        const seen = await readUnlocked(session, set);
        const discardWrites = input.has('discard-writes');
        const { goal, undoing } = seen.journal.operation ?? {};
        const isSameRollback =
          goal?.command === 'rollback' && !undoing && (goal.discardWrites ?? false) === discardWrites;
        return isSameRollback ? resumeJob(session, seen, 'forward') : rollbackJob(session, seen, { discardWrites });
      }),
  });
}

export function runCleanup(input: Input): Promise<number> {
  const age = input.text('older-than');
  const wish = {
    leftovers: input.has('leftovers'),
    olderThanSeconds: age === undefined ? age : secondsIn('older-than', age),
  };
  if (wish.leftovers && age !== undefined) {
    throw conflict(
      "--older-than can't be combined with --leftovers.",
      "Kubernetes doesn't record when a replica was scaled away.",
    );
  }
  return runCommand(input, {
    command: 'cleanup',
    abilities: ['cleanup'],
    propose: async (session) =>
      each(await targetsOf(session, input, ({ sets }) => sets.map(refOf)), (set) => cleanupJob(session, set, wish)),
  });
}
