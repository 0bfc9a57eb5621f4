import { asProblem } from '../../kube/as-problem.ts';
import { isApiError } from '../../kube/cluster.ts';
import type { Outcome, RunResult } from '../../model/outcome.ts';
import { EXIT, Problem, type ProblemKind } from '../../model/problem.ts';
import { listOf } from '../../model/wording.ts';
import type { Evacuation } from '../../planning/submission.ts';

const OUTCOMES: Record<ProblemKind, Outcome> = {
  failed: 'failed',
  usage: 'refused',
  refused: 'refused',
  busy: 'refused',
  interrupted: 'interrupted',
};

/** An API error that is not yet a `Problem` happened before anything was changed, so a 403 counts as a refusal. */
export function commandProblemOf(error: unknown): Problem {
  if (!isApiError(error, 403)) return asProblem(error);
  return new Problem('refused', "You don't have a permission that this command needs.", {
    id: 'permission',
    clusterSaid: error.message,
    fix: "Ask a cluster administrator for it. The ClusterRoles in the plugin's rbac folder list what each command needs.",
  });
}

export function failedRunResult(error: unknown): Pick<RunResult, 'outcome' | 'failure'> & { code: number } {
  const { kind, message, details } = commandProblemOf(error);
  const { id = kind, clusterSaid, saidBy, data, fix } = details;
  return {
    outcome: OUTCOMES[kind],
    failure: { id, message, clusterSaid, saidBy, data, fix: fix || undefined },
    code: EXIT[kind],
  };
}

/**
 * Adds the original command to an error in a run on several StatefulSets, because `resume` would finish only the one
 * that failed.
 */
export function withFleetAdvice(error: unknown, again: string, evacuation: Evacuation | undefined): Problem {
  const { kind, message, details } = commandProblemOf(error);
  const cordons = evacuation?.nodes.length ? `Still cordoned, on purpose: ${listOf(evacuation.nodes)}.` : undefined;
  return new Problem(kind, message, {
    ...details,
    data: [details.data, cordons].filter(Boolean).join(' ') || undefined,
    fix: [details.fix, `To continue with all the StatefulSets:\n${again}`].filter(Boolean).join('\n'),
  });
}
