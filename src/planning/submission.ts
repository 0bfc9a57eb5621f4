import type { Batch, Operation } from '../journal/record.ts';
import type { Finding } from '../model/finding.ts';
import type { Goal, Settings } from '../model/goal.ts';
import type { StatefulSet } from '../model/objects.ts';
import type { SetResult } from '../model/outcome.ts';
import type { Plan } from '../model/plan.ts';
import type { CleanupWish, Disposal } from './plan/cleanup.ts';
import type { Basis } from './read-unlocked.ts';

/** What is to be done to one StatefulSet. */
export type Order = {
  basis: Basis;
  /** The operation that it starts or resumes. */
  operationId?: string;
} & (
  | { to: 'begin'; operation: Operation; manifest: StatefulSet }
  | { to: 'resume'; batch?: Batch }
  | { to: 'roll-back'; operationId: string; startedBy: string; goal: Goal; plan: Plan; manifest?: StatefulSet }
  | { to: 'abandon' }
  /** `abandon` without a usable operation in the journal: labels, annotations and finalizers show what is left. */
  | { to: 'salvage'; isNamespaceGoing: boolean }
  | { to: 'give-up-batch' }
  | { to: 'clean-up'; wish: CleanupWish; disposals: Disposal[] }
);

export type OrderTo<Verb extends Order['to']> = Extract<Order, { to: Verb }>;

/** The nodes that `evacuate` cordons first, and reports on last. */
export interface Evacuation {
  nodes: string[];
  /** Some of the nodes still have to be cordoned, or still have our cordon annotation. */
  isDue: boolean;
}

/** What the user has agreed to, as JSON that any runner can carry out. The first order that fails stops the rest. */
export interface Submission {
  command: string;
  given: Partial<Settings>;
  orders: Order[];
  evacuation?: Evacuation;
}

/** What a command would do to one StatefulSet. */
export interface Job {
  /** Starts as the plan that is shown to the user, and is updated while the plan is executed. */
  result: SetResult;
  /** Whether the user must type a name, even with `--yes`. */
  destructive?: boolean;
  /** Absent when it is refused, or there is nothing to do. */
  order?: Order;
}

/** What a command would do in all. */
export interface Proposal {
  jobs: Job[];
  findings: Finding[];
  evacuation?: Evacuation;
}

export const submissionOf = (command: string, { jobs, evacuation }: Proposal, given: Partial<Settings>): Submission =>
  JSON.parse(
    JSON.stringify({ command, given, orders: jobs.flatMap(({ order }) => order ?? []), evacuation }),
  ) as Submission;
