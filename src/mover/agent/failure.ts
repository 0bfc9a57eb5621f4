import { constants } from 'node:os';
import { getSystemErrorMessage } from 'node:util';
import type { FailureCause, MoverFailure } from '../spec/report.ts';

/** An error that mover/spec/failure.ts can explain to the user. */
export class CopyError extends Error {
  readonly failure: MoverFailure;

  constructor(cause: FailureCause, message: string, amounts?: MoverFailure['amounts']) {
    super(message);
    this.failure = { cause, message, amounts };
  }
}

/** For a failure that came from another thread or pod. */
export const errorFrom = ({ cause, message, amounts }: MoverFailure): CopyError =>
  new CopyError(cause, message, amounts);

export const { errno: ERRNO } = constants;

export const errnoOf = (error: unknown): number => Math.abs((error as NodeJS.ErrnoException).errno ?? 0);

const CAUSES = new Map<number, FailureCause>([
  [ERRNO.ENOSPC, 'space'],
  [ERRNO.EDQUOT, 'space'],
  [ERRNO.EACCES, 'unreadable'],
  [ERRNO.EPERM, 'unreadable'],
  [ERRNO.ENOTSUP, 'unsupported'],
  [ERRNO.EFBIG, 'unsupported'],
  [ERRNO.EMLINK, 'unsupported'],
  [ERRNO.EILSEQ, 'unsupported'],
  [ERRNO.ENAMETOOLONG, 'unsupported'],
]);

/** The agent keeps names in latin1, which can hold any bytes. */
export const readable = (name: string): string => Buffer.from(name, 'latin1').toString();

export const shownPath = (path: string): string => (path ? `./${readable(path)}` : '.');

export function failureOf(error: unknown, path?: string): MoverFailure {
  if (error instanceof CopyError) return error.failure;
  const errno = errnoOf(error);
  const said = errno ? getSystemErrorMessage(-errno) : String(error);
  return {
    cause: errno ? (CAUSES.get(errno) ?? 'io') : 'internal',
    message: path === undefined ? said : `${shownPath(path)}: ${said}`,
  };
}

/** Adds the path to any error of `work`. */
export function atPath<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw errorFrom(failureOf(error, path));
  }
}

/** So that a full node disk isn't reported as a full volume. */
export function inScratch<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new CopyError('scratch', failureOf(error).message);
  }
}
