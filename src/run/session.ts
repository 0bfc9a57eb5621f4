import type { Cluster } from '../cluster/cluster.ts';
import type { SetRef } from '../journal/lock.ts';
import type { Address } from '../model/command-line.ts';
import type { RunEvent } from '../model/events.ts';
import { hasErrors, type Finding } from '../model/finding.ts';
import type { Settings } from '../model/goal.ts';
import type { Problem } from '../model/problem.ts';
import type { SetResult } from '../plan/outcome.ts';

/** One invocation of a command. */
export interface Session {
  cluster: Cluster;
  /** The settings that were given on this command line. */
  given: Partial<Settings>;
  /** Aborts on Ctrl-C, with a `Problem` as its reason. */
  signal: AbortSignal;
  say(message: string): void;
  emit(event: RunEvent): void;
  ask(question: string): Promise<boolean>;
  /** Set while an operation runs: adds to a problem where the data is, for an exit that can't wait. */
  explain?(problem: Problem): Problem;
}

/** What a command would do to one StatefulSet. */
export interface Job {
  /** First the proposal; `carryOut` then keeps it up to date. */
  result: SetResult;
  /** Whether the user must type a name, even with `--yes`. */
  destructive?: boolean;
  /** Absent when it is refused, or there is nothing to do. */
  carryOut?(): Promise<void>;
}

/** What a command would do in all. The jobs run one at a time, and the first failure stops the rest. */
export interface Campaign {
  jobs: Job[];
  findings: Finding[];
  before?(): Promise<void>;
  /** What `before` leaves standing if the run stops early, in a sentence. */
  remains?: string;
  /** Runs once every job is done, and has the last word. */
  after?(): Promise<Finding[]>;
}

export const addressOf = ({ cluster }: Session, namespace: string): Address => ({
  namespace,
  connectionFlags: cluster.connectionFlags,
});

export function proposal({ namespace, name }: SetRef, parts: Partial<SetResult> = {}): SetResult {
  const outcome = hasErrors(parts.findings ?? []) ? 'refused' : (parts.outcome ?? 'planned');
  return { namespace, name, findings: [], replicas: [], kept: [], next: [], ...parts, outcome };
}
