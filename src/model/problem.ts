import type { FailureId } from './failures.ts';
import type { Finding } from './finding.ts';

export const EXIT = { done: 0, failed: 1, usage: 2, refused: 3, busy: 4, interrupted: 130 } as const;

export type ProblemKind = Exclude<keyof typeof EXIT, 'done'>;

export interface ProblemDetails {
  /** Stable, for scripts. Defaults to the kind. */
  id?: FailureId;
  clusterSaid?: string;
  /** The source of `clusterSaid`, if it isn't the cluster. */
  saidBy?: string;
  /** Where the data is now. */
  data?: string;
  /** What to do next; a command is ready to paste. */
  fix?: string;
  findings?: Finding[];
  /** The stack of the underlying exception, if that was unexpected. `-v` prints it. */
  stack?: string;
  /** The operation is left unfinished, and `fix` has the commands that continue or end it. */
  isResumable?: boolean;
}

/** An error meant for the user. It is printed with its details, and without a stack trace. */
export class Problem extends Error {
  readonly kind: ProblemKind;
  readonly details: ProblemDetails;

  constructor(kind: ProblemKind, message: string, details: ProblemDetails = {}) {
    super(message);
    this.kind = kind;
    this.details = details;
  }
}

export const isTimeout = (error: unknown): error is Problem =>
  error instanceof Problem && error.details.id === 'timeout';

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** A check that fails once the run is under way. Its id becomes the failure's. */
export const failedCheck = ({ id, fix }: Finding, message: string): Problem =>
  new Problem('failed', message, { id, fix });
