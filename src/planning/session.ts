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
  /** Its plan will only be shown, so another's lock is not in its way. */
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
  /** While an operation runs: how to add to a problem where the data is, for an exit that can't wait. */
  explainWith(explain: ((problem: Problem) => Problem) | undefined): void;
  /** In a runner: what it calls itself on a lock, and the key with which it seals a journal. */
  runner?: { who: string; sealKey: string };
  /** Manifests are printed, and whoever applies them needs the rights. */
  isForReview?: boolean;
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
