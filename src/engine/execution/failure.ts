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

/** An error that reaches us bare was met before anything changed. */
export function problemOf(error: unknown): Problem {
  if (!isApiError(error, 403)) return asProblem(error);
  return new Problem('refused', 'You lack a permission that this needs.', {
    id: 'permission',
    clusterSaid: error.message,
    fix: "Ask for it; the ClusterRoles in the plugin's rbac folder have what each command needs.",
  });
}

export function failureOf(error: unknown): Pick<RunResult, 'outcome' | 'failure'> & { code: number } {
  const { kind, message, details } = problemOf(error);
  const { id = kind, clusterSaid, saidBy, data, fix } = details;
  return {
    outcome: OUTCOMES[kind],
    failure: { id, message, clusterSaid, saidBy, data, fix: fix || undefined },
    code: EXIT[kind],
  };
}

/** Completes a failure amid many StatefulSets. `resume` would finish only the one that it met. */
export function amidMany(error: unknown, again: string, evacuation: Evacuation | undefined): Problem {
  const { kind, message, details } = problemOf(error);
  const cordons = evacuation?.nodes.length ? `Still cordoned, on purpose: ${listOf(evacuation.nodes)}.` : undefined;
  return new Problem(kind, message, {
    ...details,
    data: [details.data, cordons].filter(Boolean).join(' ') || undefined,
    fix: [details.fix, `To go on with all the StatefulSets:\n${again}`].filter(Boolean).join('\n'),
  });
}
