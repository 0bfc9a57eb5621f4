import { randomBytes } from 'node:crypto';
import type { Goal, Settings } from '../model/goal.ts';
import { changesInPlace, volumesOf, type Plan } from '../model/plan.ts';
import type { Successions } from '../model/succession.ts';
import { whoAmI } from './holder.ts';
import { hasMoved } from './progress.ts';
import type { Journal, Operation } from './record.ts';
import { commandsIn, journaled } from './settings.ts';

export const newId = (): string => randomBytes(4).toString('hex');

export function newOperation(goal: Goal, settings: Settings, plan: Plan): Operation {
  return {
    id: newId(),
    startedAt: new Date().toISOString(),
    startedBy: whoAmI(),
    state: 'running',
    goal,
    settings: journaled(settings),
    needs: commandsIn(settings),
    toPause: settings.pauseDeployment,
    plan,
    replicas: Object.fromEntries(plan.replicas.map(({ name }) => [name, { phase: 'pending', swaps: {} }])),
  };
}

/** Makes `operation` the unfinished one. One that it interrupts is set aside. */
export function beginOperation(journal: Journal, operation: Operation): void {
  if (journal.operation) journal.parked = journal.operation;
  journal.operation = operation;
}

/** Moves the unfinished operation into the history, and brings back one that was set aside for it. */
export function closeOperation(journal: Journal, state: 'done' | 'failed' | 'undone' | 'abandoned'): void {
  if (!journal.operation) return;
  journal.history.push(Object.assign(journal.operation, { state, finishedAt: new Date().toISOString() }));
  journal.operation = journal.parked;
  delete journal.parked;
}

/** Whether the operation has changed nothing so far. In-place changes aren't journaled, so they count as made. */
export const hasChangedNothing = ({ plan, replicas, template }: Operation): boolean =>
  !template && !volumesOf(plan).some(changesInPlace) && !Object.values(replicas).some(hasMoved);

export function successionsIn(journal: Journal | undefined): Successions {
  const operations = [...(journal?.history ?? []), journal?.parked, journal?.operation];
  const swaps = operations
    .flatMap((operation) => Object.values(operation?.replicas ?? {}).filter(hasMoved))
    .flatMap((record) => Object.values(record.swaps));
  return Object.fromEntries(swaps.flatMap(({ oldVolume, newVolume }) => (newVolume ? [[oldVolume, newVolume]] : [])));
}
