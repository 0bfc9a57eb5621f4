import type { Cluster } from '../cluster/cluster.ts';
import type { SetRef } from '../journal/lock.ts';
import type { Address } from '../model/command-line.ts';
import type { RunEvent } from '../model/events.ts';
import { hasErrors } from '../model/finding.ts';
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

export const addressOf = ({ cluster }: Session, namespace: string): Address => ({
  namespace,
  connectionFlags: cluster.connectionFlags,
});

export function proposal({ namespace, name }: SetRef, parts: Partial<SetResult> = {}): SetResult {
  const outcome = hasErrors(parts.findings ?? []) ? 'refused' : (parts.outcome ?? 'planned');
  return {
    namespace,
    name,
    findings: [],
    replicas: [],
    kept: [],
    ...parts,
    outcome,
    next: outcome === 'refused' ? [] : (parts.next ?? []),
  };
}
