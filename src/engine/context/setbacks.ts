import { Problem, type ProblemDetails } from '../../model/problem.ts';

/** Something got between us and a replica before its commit point. Its turn can begin again. */
export class TurnVoided extends Problem {
  constructor(message: string, clusterSaid?: string) {
    super('failed', message, { id: 'turn-voided', clusterSaid });
  }
}

/** The cluster has refused for good: resuming can't help, and another command must not be blocked. */
export class DeadEnd extends Problem {
  constructor(message: string, details: ProblemDetails) {
    super('failed', message, details);
  }
}

/** The replica's outage would have passed `--max-downtime`. */
export class Overrun extends TurnVoided {}
