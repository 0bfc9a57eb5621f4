import { setMaxListeners } from 'node:events';
import type { RequestOptions } from 'node:http';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { Problem } from '../model/problem.ts';
import type { Connection } from './connection.ts';
import { Credentials } from './credentials.ts';
import { networkFailure, notApiServerFailure, statusFailure, type Failure } from './failure.ts';
import { RequestLog } from './request-log.ts';
import { backOffSeconds, shouldRetry } from './retry.ts';
import { Transport, type Call, type Limits } from './transport.ts';

export interface SessionOptions {
  /** How long the server may stay silent on one attempt. Default 30. */
  requestTimeoutSeconds?: number;
  /** From --timeout: no request is tried again for longer. */
  patienceSeconds?: number;
  /** 1 or more logs each request; 7 or more, its headers. */
  verbosity?: number;
  /** Receives the request log, the server's warnings, and notices of retries. By default they are dropped. */
  report?: (line: string) => void;
  /** Stops a credential plugin from using the terminal. */
  prompts?: 'never';
}

export interface Exchange extends Call {
  retry?: 'never';
  /** Awaited before each attempt, and stops the request by throwing. */
  guard?: () => Promise<void>;
}

export type Attempt<T> = { value: T } | Failure;

const REPORT_RETRIES_AFTER_SECONDS = 5;
/** Requests are retried for at least this long, whatever --timeout says, so that they survive an API server restart. */
const MIN_RETRY_SECONDS = 30;
const secondsSince = (moment: number): number => (performance.now() - moment) / 1000;

/** A session with one API server: credentials, connections and retries. */
export class ApiSession {
  readonly connection: Connection;
  readonly log: RequestLog;
  readonly timeoutSeconds: number;
  private readonly closing = new AbortController();
  readonly closed = this.closing.signal;
  private readonly credentials: Credentials;
  private readonly transport: Transport;
  private readonly patienceSeconds: number;
  private hasAnswered = false;
  private hasReportedRetries = false;
  private lastOutage = -Infinity;

  constructor(connection: Connection, latest: () => Connection, options: SessionOptions) {
    setMaxListeners(0, this.closed);
    this.connection = connection;
    this.timeoutSeconds = options.requestTimeoutSeconds ?? 30;
    this.patienceSeconds = Math.max(options.patienceSeconds ?? Infinity, MIN_RETRY_SECONDS);
    this.log = new RequestLog(options.verbosity ?? 0, options.report ?? (() => {}));
    this.credentials = new Credentials(latest, { prompts: options.prompts, signal: this.closed });
    this.transport = new Transport(connection, this.log, this.closed);
  }

  json<T>(exchange: Exchange): Promise<T> {
    return this.sendWithRetries(exchange, async (body) => JSON.parse(await textOf(body)) as T);
  }

  text(exchange: Exchange): Promise<string> {
    return this.sendWithRetries(exchange, textOf);
  }

  /** Sends the request once, and returns any failure. It throws only if `guard` does. */
  async attempt<T>(exchange: Exchange, read: (body: Readable) => Promise<T>, limits: Limits): Promise<Attempt<T>> {
    const credential = await this.credentials.get().catch((error: unknown) => networkFailure(error, this.connection));
    if ('cause' in credential) return credential;
    // Check the lock after getting the credential, because the lock can expire during a slow login.
    await exchange.guard?.();
    let failure: Failure;
    try {
      const { status, body, retryAfterSeconds } = await this.transport.send(exchange, credential, limits);
      if (status >= 200 && status < 300) {
        const value = await read(body);
        this.hasAnswered = true;
        this.hasReportedRetries = false;
        return { value };
      }
      failure = { ...statusFailure(status, await textOf(body), exchange.path, this.connection), retryAfterSeconds };
    } catch (error) {
      const isNotJson = error instanceof SyntaxError;
      failure = isNotJson ? notApiServerFailure(200, this.connection) : networkFailure(error, this.connection);
    }
    if (failure.cause === 'refused') this.hasAnswered = true;
    if (failure.cause === 'unauthorized' || failure.cause === 'login') this.credentials.discard(credential);
    // Behind a load balancer, a server that is down shows as dropped connections.
    const isDown = failure.cause === 'unreachable' || failure.cause === 'dropped';
    if (isDown && !limits.signal.aborted) this.lastOutage = performance.now();
    return failure;
  }

  /** The options for opening a WebSocket to the server as this user. */
  async upgradeOptions(): Promise<RequestOptions> {
    return this.transport.optionsFor(await this.credentials.get());
  }

  close(): void {
    this.closing.abort(new Problem('interrupted', 'The connection to the cluster was closed.'));
  }

  private async sendWithRetries<T>(exchange: Exchange, read: (body: Readable) => Promise<T>): Promise<T> {
    const limits = { silenceSeconds: this.timeoutSeconds, signal: this.closed };
    let firstFailure: number | undefined;
    for (let attempts = 1; ; attempts++) {
      const outcome = await this.attempt(exchange, read, limits);
      if ('value' in outcome) return outcome.value;
      this.closed.throwIfAborted();

      const secondsTrying = secondsSince((firstFailure ??= performance.now()));
      const { hasAnswered } = this;
      const history = { hasAnswered, attempts, secondsTrying, secondsSinceOutage: secondsSince(this.lastOutage) };
      if (secondsTrying > this.patienceSeconds) throw outcome.error;
      if (exchange.retry === 'never' || !shouldRetry(outcome.cause, history)) throw outcome.error;
      if (secondsTrying > REPORT_RETRIES_AFTER_SECONDS && !this.hasReportedRetries) {
        this.hasReportedRetries = true;
        this.log.say(`Still trying: ${outcome.error.message}`);
      }
      await pause(backOffSeconds(attempts, outcome.retryAfterSeconds), this.closed);
    }
  }
}

/** Ends early, and quietly, when the signal aborts. */
export const pause = (seconds: number, signal: AbortSignal): Promise<void> =>
  sleep(seconds * 1000, undefined, { signal }).catch(() => {});

async function textOf(body: Readable): Promise<string> {
  let text = '';
  for await (const chunk of body) text += chunk;
  return text;
}
