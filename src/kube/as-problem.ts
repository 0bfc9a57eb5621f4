import { messageOf, Problem } from '../model/problem.ts';
import { isApiError } from './cluster.ts';

/** Gives any error the form that users see. */
export function asProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  if (isApiError(error, 403)) {
    return new Problem('failed', 'The API server forbade a request.', { id: 'forbidden', clusterSaid: error.message });
  }
  if (isApiError(error)) {
    return new Problem('failed', 'The API server refused a request.', { id: 'api', clusterSaid: error.message });
  }
  const stack = error instanceof Error ? error.stack : undefined;
  return new Problem('failed', `Unexpected error: ${messageOf(error)}`, { id: 'unexpected', stack });
}
