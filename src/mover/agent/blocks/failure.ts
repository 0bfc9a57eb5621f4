import { getSystemErrorMessage } from 'node:util';

/** `reason` is one of the causes that mover/spec/failure.ts explains to the user. */
export class CopyFailure extends Error {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

const REASONS: Record<string, string> = {
  ENOSPC: 'space',
  EDQUOT: 'space',
  EACCES: 'unreadable',
  EPERM: 'unreadable',
  EIO: 'io',
  EROFS: 'io',
  ENOTSUP: 'unsupported',
  EFBIG: 'unsupported',
};

export const codeOf = (error: unknown): string => (error as NodeJS.ErrnoException).code ?? '';

export function copyFailureOf(error: unknown, subject?: string): CopyFailure {
  if (error instanceof CopyFailure) return error;
  const { errno, message } = error as NodeJS.ErrnoException;
  const said = errno ? getSystemErrorMessage(errno) : message;
  return new CopyFailure(REASONS[codeOf(error)] ?? 'transfer', subject ? `${subject}: ${said}` : said);
}
