import type { Failure } from './failure.ts';

export interface RetryHistory {
  /** Whether the server has ever answered us. Until then, a failure most likely means a wrong setting. */
  hasAnswered: boolean;
  /** Seconds since any request last found the server unreachable. */
  secondsSinceOutage: number;
  /** How often this request has been tried. */
  attempts: number;
  secondsTrying: number;
}

const OUTAGE_SECONDS = 180;
const LOGIN_SECONDS = 60;
/** Short, because a webhook that is down causes 500 until it is fixed, and a replica may be down meanwhile. */
const INTERNAL_ERROR_SECONDS = 20;
/** An API server that has just started forbids everything until it has read the roles. */
const WARM_UP_SECONDS = 15;
const FIRST_CONTACT_ATTEMPTS = 3;

export function shouldRetry(cause: Failure['cause'], history: RetryHistory): boolean {
  const { hasAnswered, attempts, secondsTrying } = history;
  switch (cause) {
    case 'refused':
      return false;
    case 'forbidden':
      return hasAnswered && history.secondsSinceOutage < WARM_UP_SECONDS;
    case 'unreachable':
      return hasAnswered && secondsTrying < OUTAGE_SECONDS;
    case 'dropped':
      return hasAnswered ? secondsTrying < OUTAGE_SECONDS : attempts < FIRST_CONTACT_ATTEMPTS;
    case 'login':
    case 'unauthorized':
      return hasAnswered && (secondsTrying < LOGIN_SECONDS || attempts < 2);
    case 'overloaded':
      return hasAnswered ? secondsTrying < OUTAGE_SECONDS : attempts < 2 * FIRST_CONTACT_ATTEMPTS;
    case 'internal':
      return hasAnswered ? secondsTrying < INTERNAL_ERROR_SECONDS || attempts < 2 : attempts < FIRST_CONTACT_ATTEMPTS;
  }
}

/** Doubles from 0.1 s up to 2 s, since a replica may be down meanwhile, unless the server asks for longer. */
export function backOffSeconds(attempts: number, retryAfterSeconds = 0): number {
  const doubled = Math.min(0.05 * 2 ** attempts, 2) * (0.75 + Math.random() / 2);
  return Math.max(doubled, Math.min(retryAfterSeconds, 30));
}
