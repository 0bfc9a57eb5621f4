import type { FailureId } from '../../../model/failures.ts';
import { Problem, type ProblemDetails } from '../../../model/problem.ts';

/** `first` is what must happen before the run is resumed. */
export function templateFailure(
  message: string,
  { first, ...details }: Omit<ProblemDetails, 'fix'> & { id: FailureId; first: string },
): Problem {
  return new Problem('failed', message, {
    data: 'This step changed no PVC or PV.',
    ...details,
    fix: first,
  });
}
