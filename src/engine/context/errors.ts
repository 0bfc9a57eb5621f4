import { Problem, type ProblemDetails } from '../../model/problem.ts';

/** Something interfered with a replica's turn before the commit point. The turn can start again. */
export class TurnAborted extends Problem {
  constructor(message: string, clusterSaid?: string) {
    super('failed', message, { id: 'turn-voided', clusterSaid });
  }
}

/** The cluster has refused permanently. `resume` can't help, so the operation ends and doesn't block other commands. */
export class PermanentFailure extends Problem {
  constructor(message: string, details: ProblemDetails) {
    super('failed', message, details);
  }
}

/** The replica's downtime would have exceeded `--max-downtime`. */
export class DowntimeExceeded extends TurnAborted {}
