import type { SetRef } from '../journal/lock.ts';
import type { Cluster } from '../kube/cluster.ts';
import type { Address } from '../model/command-line.ts';
import type { RunEvent } from '../model/events.ts';
import { hasErrors } from '../model/finding.ts';
import type { Settings } from '../model/goal.ts';
import type { SetResult } from '../model/outcome.ts';
import type { Problem } from '../model/problem.ts';

/** One invocation of a command. */
export interface Session {
  cluster: Cluster;
  /** The settings that were given on this command line. */
  given: Partial<Settings>;
  /** The plan will only be shown, so a lock held by another process doesn't block it. */
  isPreview?: boolean;
  /** Aborts on Ctrl-C, with a `Problem` as its reason. */
  signal: AbortSignal;
  say(message: string): void;
  emit(event: RunEvent): void;
  ask(question: string): Promise<boolean>;
  /** Whether the user wants no further replica stopped for now. */
  isPaused?(): boolean;
  /** Aborts `signal`. */
  interrupt(reason: Problem): void;
  /**
   * Sets the function that adds the data's location to an error, for when the process must exit at once during an
   * operation.
   */
  explainWith(explain: ((problem: Problem) => Problem) | undefined): void;
  /** Set in a runner: its holder identity on locks, and the key with which it signs journals. */
  runner?: { who: string; sealKey: string };
  /** Manifests are only printed, so the permissions are needed by whoever applies them, not by this user. */
  isForReview?: boolean;
}

export const addressOf = ({ cluster }: Session, namespace: string): Address => ({
  namespace,
  connectionFlags: cluster.connectionFlags,
});

export function proposedResult({ namespace, name }: SetRef, parts: Partial<SetResult> = {}): SetResult {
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
