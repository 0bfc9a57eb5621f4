import http from 'node:http';
import https from 'node:https';
import { pipeline } from 'node:stream';
import type { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import manifest from '../../package.json' with { type: 'json' };
import type { Connection } from './connection.ts';
import { impersonationHeaders, type Credential } from './credentials.ts';
import { hostOf, portOf } from './proxy.ts';
import type { RequestLog } from './request-log.ts';

export interface Call {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Includes the query string. */
  path: string;
  body?: object;
  contentType?: string;
  accept?: string;
}

export interface HttpResponse {
  status: number;
  retryAfterSeconds?: number;
  /** Text. Reading it throws if the connection breaks. */
  body: Readable;
}

export interface Limits {
  /** How long to wait for data from the server. */
  silenceSeconds: number;
  signal: AbortSignal;
}

const CONNECT_SECONDS = 15;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Sends one request once. */
export class Transport {
  private readonly connection: Connection;
  private readonly log: RequestLog;
  private pool?: Pick<Credential, 'cert' | 'agent'>;

  constructor(connection: Connection, log: RequestLog, closed: AbortSignal) {
    this.connection = connection;
    this.log = log;
    closed.addEventListener('abort', () => this.pool?.agent.destroy());
  }

  async send(call: Call, credential: Credential, limits: Limits): Promise<HttpResponse> {
    const { url, server } = this.connection;
    const body = call.body && JSON.stringify(call.body);
    const headers = this.headersFor(call, credential, body);
    const agent = this.agentFor(credential);
    limits.signal.throwIfAborted();
    const finished = this.log.started(call.method, server + call.path, headers);
    try {
      const request = (url.protocol === 'https:' ? https : http).request({
        host: hostOf(url),
        port: portOf(url),
        path: server.slice(url.origin.length) + call.path,
        method: call.method,
        headers,
        agent,
      });
      const response = await responseTo(request.end(body), limits, () => closeIdle(agent));
      finished(`${response.statusCode} ${response.statusMessage}`);
      this.log.warnings(response.headersDistinct.warning ?? []);
      const zipped = response.headers['content-encoding'] === 'gzip';
      return {
        status: response.statusCode ?? 0,
        retryAfterSeconds: Number(response.headers['retry-after']) || undefined,
        body: (zipped ? pipeline(response, createGunzip(), () => {}) : response).setEncoding('utf8'),
      };
    } catch (error) {
      finished(describeNetworkError(error));
      throw error;
    }
  }

  optionsFor(credential: Credential): http.RequestOptions {
    return { agent: this.agentFor(credential), headers: this.headersFor({}, credential) };
  }

  private headersFor(call: Partial<Call>, { authorization }: Credential, body?: string): http.OutgoingHttpHeaders {
    const { cluster, user } = this.connection;
    return {
      accept: call.accept ?? 'application/json, */*',
      'user-agent': `kubectl-sts-storage/${manifest.version} (${process.platform}/${process.arch})`,
      ...(!cluster.disableCompression && { 'accept-encoding': 'gzip' }),
      ...(body && {
        'content-type': call.contentType ?? 'application/json',
        'content-length': Buffer.byteLength(body),
      }),
      ...(authorization && { authorization }),
      ...impersonationHeaders(user),
    };
  }

  /** A connection keeps the certificate that it was opened with, so a new certificate needs a new pool. */
  private agentFor({ cert, agent }: Credential): http.Agent {
    if (this.pool && this.pool.cert === cert) return this.pool.agent;
    if (this.pool) closeIdle(this.pool.agent);
    this.pool = { cert, agent };
    return agent;
  }
}

function closeIdle(agent: http.Agent): void {
  for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}

/** The timeout and the abort signal still apply while the body is read. */
function responseTo(
  request: http.ClientRequest,
  { silenceSeconds, signal }: Limits,
  onSilence: () => void,
): Promise<http.IncomingMessage> {
  return new Promise((resolve, reject) => {
    let response: http.IncomingMessage | undefined;
    const fail = (error: Error): void => {
      settle();
      reject(error);
      (response ?? request).destroy(error);
    };
    const giveUp = (seconds: number): void => {
      // If this connection is dead, the idle ones most likely are too.
      onSilence();
      fail(new Error(`no answer within ${seconds}s`));
    };
    const abort = (): void => fail(signal.reason);
    const connectSeconds = Math.min(CONNECT_SECONDS, silenceSeconds);
    const connecting = setTimeout(giveUp, connectSeconds * 1000, connectSeconds);
    const settle = (): void => {
      clearTimeout(connecting);
      signal.removeEventListener('abort', abort);
    };

    signal.addEventListener('abort', abort);
    request.setTimeout(Math.min(silenceSeconds * 1000, LONGEST_TIMER_MS), () => giveUp(silenceSeconds));
    request.on('error', fail).on('close', settle);
    // A request is only written out once the connection, and its handshake, is complete.
    request.on('finish', () => clearTimeout(connecting));
    request.on('response', (message) => resolve((response = message.on('error', () => {}))));
  });
}

export function describeNetworkError(error: unknown): string {
  // A name with several addresses fails with one error for each, and no message of its own.
  const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
  if (!(cause instanceof Error)) return String(cause);
  const { code, reason } = cause as { code?: unknown; reason?: string };
  if (code === 'ECONNREFUSED') return `the connection was refused (${cause.message})`;
  if (code === 'ECONNRESET' || code === 'EPIPE') return 'the connection was dropped';
  if (code === 'EPROTO') return 'the TLS handshake failed';
  return String(code).startsWith('ERR_SSL') && reason ? reason : cause.message.replace(/; if the root CA.*/, '').trim();
}
