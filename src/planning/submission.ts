import type { Batch, Operation } from '../journal/record.ts';
import type { Finding } from '../model/finding.ts';
import type { Goal, Settings } from '../model/goal.ts';
import type { StatefulSet } from '../model/objects.ts';
import type { SetResult } from '../model/outcome.ts';
import type { Plan } from '../model/plan.ts';
import type { RenamePlan } from '../model/rename.ts';
import type { CleanupOptions, Disposal } from './plan/cleanup.ts';
import type { PlanPrecondition } from './read-unlocked.ts';

/**
 * The instruction for executing a plan on one StatefulSet. It is stored as JSON for runners, so keep its field names.
 */
export type WorkOrder = {
  basis: PlanPrecondition;
  /** The operation that it starts or resumes. */
  operationId?: string;
} & (
  | { to: 'begin'; operation: Operation; manifest: StatefulSet }
  | { to: 'resume'; batch?: Batch; /** Set by `--group SELECTOR`. */ group?: string[] }
  | { to: 'roll-back'; operationId: string; startedBy: string; goal: Goal; plan: Plan; manifest?: StatefulSet }
  | { to: 'abandon' }
  /** `abandon` without a usable operation in the journal: labels, annotations and finalizers show what is left. */
  | { to: 'salvage'; isNamespaceGoing: boolean }
  | { to: 'give-up-batch' }
  /**
   * `close` is for a rename that has ended but is still open in its journals. `forget` is for one that its PVs don't
   * confirm.
   */
  | { to: 'rename'; operation: Operation; action: 'begin' | 'finish' | 'undo' | 'close' | 'forget' }
  | { to: 'remove-old-name'; rename: RenamePlan }
  | { to: 'clean-up'; wish: CleanupOptions; disposals: Disposal[] }
);

export type WorkOrderTo<Verb extends WorkOrder['to']> = Extract<WorkOrder, { to: Verb }>;

/** The nodes that `evacuate` cordons first, and reports on last. */
export interface Evacuation {
  nodes: string[];
  /** The --from-node-selector that chose them. */
  fromSelector?: string;
  /** Some of the nodes still have to be cordoned, or still have our cordon annotation. */
  isDue: boolean;
}

/** What the user has confirmed, as JSON that this process or a runner can execute. The first failure stops the rest. */
export interface Submission {
  command: string;
  given: Partial<Settings>;
  orders: WorkOrder[];
  evacuation?: Evacuation;
}

/** What a command would do to one StatefulSet. */
export interface PlannedChange {
  /** Starts as the plan that is shown to the user, and is updated while the plan is executed. */
  result: SetResult;
  /** Whether the user must confirm by typing the StatefulSet's name, even with `--yes`. */
  destructive?: boolean;
  /** Unset when a check refuses the change, or there is nothing to do. */
  order?: WorkOrder;
}

/** Everything that a command would do, on all its StatefulSets. */
export interface Proposal {
  jobs: PlannedChange[];
  findings: Finding[];
  evacuation?: Evacuation;
}

export const submissionOf = (command: string, { jobs, evacuation }: Proposal, given: Partial<Settings>): Submission =>
  JSON.parse(
    JSON.stringify({ command, given, orders: jobs.flatMap(({ order }) => order ?? []), evacuation }),
  ) as Submission;
