import type { SetRef } from '../../journal/lock.ts';
import type { RunResult, SetResult } from '../../model/outcome.ts';
import { isStaged, volumesOf } from '../../model/plan.ts';
import type { WorkOrder, Submission } from '../../planning/submission.ts';
import type { Actor } from '../execution/actor.ts';

/** Everything that a runner needs to know. It is stored in a Secret, whose digest is in the Job. */
export interface RunnerAssignment extends Pick<RunResult, 'context' | 'scope'> {
  actor: Actor;
  /** The namespace that the runner runs in. */
  namespace: string;
  submission: Submission;
  /** What the user was shown, for each order. */
  proposals: SetResult[];
  /** The user's connection flags, for the commands that the runner suggests. */
  connectionFlags: string[];
  /** The user's whole command line, to suggest running it again. */
  again: string;
  secret: string;
  /** Objects that were applied from manifests, and so have no owner yet. */
  unowned: { kind: string; namespace?: string; name: string }[];
  /** Set only for a watchdog, which has no orders: the StatefulSet to watch, and who holds its lock. */
  watches?: SetRef & { holder: string };
}

export type WatchdogAssignment = RunnerAssignment & Required<Pick<RunnerAssignment, 'watches'>>;

/** The name of the runner's Job, ServiceAccount and roles and, by default, of its namespace. */
export const runnerName = (id: string): string => `sts-storage-${id}`;

export const stateName = (id: string): string => `${runnerName(id)}-state`;

/** What a runner calls itself on a StatefulSet's lock. */
export const holderName = (id: string): string => `The runner Job ${runnerName(id)}`;

export interface RunnerStep {
  order: WorkOrder;
  /** Its place among the orders. */
  index: number;
  proposal: SetResult;
  /** This step only makes the warm copy. A later step finishes the same order. */
  isAhead?: true;
}

/** With `--start-at`, every StatefulSet is copied before the first one waits for the window. */
export function stepsOf({ submission: { orders, given }, proposals }: RunnerAssignment): RunnerStep[] {
  const steps = orders.map((order, index) => ({ order, index, proposal: proposals[index] as SetResult }));
  const staged = steps.filter(({ proposal: { plan } }) => plan && volumesOf(plan).some(isStaged));
  const ahead = given.startAt !== undefined && steps.length > 1 ? staged : [];
  return [...ahead.map((step): RunnerStep => ({ ...step, isAhead: true })), ...steps];
}

export const setsOf = ({ proposals }: RunnerAssignment): SetRef[] =>
  proposals.map(({ namespace, name }) => ({ namespace, name }));
