import type { IncomingMessage, ServerResponse } from 'node:http';
import https from 'node:https';
import { createInterface } from 'node:readline';
import { pipeline, type Duplex } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import type { Connection } from '../../scripts/sandbox/api.ts';
import { listen } from '../../scripts/sandbox/loopback.ts';
import type { Running } from './program.ts';
import type { Stage } from './stage.ts';

export interface Request {
  method: string;
  /** With its query. */
  path: string;
  body: string;
  /**
   * Dry runs and access reviews are reads. A renewal is a write to a Lease that keeps its holder. A report is an Event,
   * a history entry or a runner's progress: they are written beside the work, so they have no place in its order.
   * The same goes for the writes that create and remove a watchdog.
   */
  type: 'read' | 'watch' | 'write' | 'renewal' | 'report' | 'watchdog';
  authorization?: string;
  /** Counts writes, from 1. */
  number?: number;
  /** The API server's answer, if it was asked. */
  status?: number;
}

/** The Nth write; a write whose `METHOD path body` matches; or any request that passes a test. */
export type Match = number | RegExp | ((request: Request) => boolean);

/** `before`: the API server has not had the request. `after`: it has acted, and the program has not heard. */
export type Moment = 'before' | 'after';

export interface Fault {
  description: string;
  fired: boolean;
  /** The latest request that it fired on. */
  request?: Request;
  /** A test fails if a fault never fired, unless this is set. */
  optional?: boolean;
}

type Verdict = 'pass' | 'cut' | number;

interface Trap {
  fault: Fault;
  moment: Moment;
  match: Match;
  times: number;
  act(request: Request): Verdict | Promise<Verdict>;
}

const REASONS: Record<number, string> = {
  401: 'Unauthorized',
  403: 'Forbidden',
  409: 'Conflict',
  410: 'Expired',
  429: 'TooManyRequests',
};

function failure(code: number): object {
  const reason = REASONS[code] ?? 'InternalError';
  return { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message: `injected fault: ${reason}` };
}

const isReport = (path: string, body: string): boolean =>
  /\/events\b/.test(path) || (/\/configmaps\b/.test(path) && /"sts-storage\/role":"(trail|progress)"/.test(body));

function matches(match: Match, request: Request): boolean {
  if (typeof match === 'function') return match(request);
  if (request.type !== 'write') return false;
  return typeof match === 'number'
    ? match === request.number
    : match.test(`${request.method} ${request.path} ${request.body}`);
}

/** Stands between the program and the API server, records what passes, and makes things go wrong. */
export class FaultProxy {
  readonly requests: Request[] = [];
  readonly faults: Fault[] = [];
  /** What went wrong in a test's own code while a request was paused. */
  readonly errors: unknown[] = [];
  /** The program that `kill` ends: the latest to be started through this proxy. */
  victim?: Running;
  /** Whether `kill` has been called. */
  kills = false;
  /** Changes a request's body, as a mutating webhook would. */
  mutate?: (request: Request) => string | undefined;
  url = '';
  readonly #upstream: Connection;
  readonly #agent: https.Agent;
  readonly #server: https.Server;
  readonly #traps: Trap[] = [];
  readonly #watches = new Set<ServerResponse>();
  readonly #holders = new Map<string, string>();

  constructor({ admin, proxyTls }: Stage) {
    this.#upstream = admin;
    this.#agent = new https.Agent({ keepAlive: true, ca: admin.ca, servername: admin.servername });
    // As long a URL as the API server takes, for an exec's command.
    const options = { cert: proxyTls.cert, key: proxyTls.key, maxHeaderSize: 2 ** 20 };
    this.#server = https.createServer(options, (incoming, response) => {
      this.#serve(incoming, response).catch(() => response.destroy());
    });
    this.#server.on('upgrade', (incoming, socket) => this.#relayUpgrade(incoming, socket));
    this.#server.keepAliveTimeout = 0;
  }

  async open(): Promise<this> {
    this.url = `https://127.0.0.1:${await listen(this.#server)}`;
    return this;
  }

  close(): void {
    this.#server.close().closeAllConnections();
    this.#agent.destroy();
  }

  get writes(): Request[] {
    return this.requests.filter(({ type }) => type === 'write');
  }

  /** Ends the program with SIGKILL. */
  kill(moment: Moment, match: Match): Fault {
    this.kills = true;
    return this.killWith(moment, match, () => {
      this.victim?.signal('SIGKILL');
      return this.victim?.result;
    });
  }

  /** The same for a process that isn't `victim`. */
  killWith(moment: Moment, match: Match, kill: (request: Request) => unknown, times = 1): Fault {
    return this.#arm('kill', moment, match, times, async (request) => {
      await kill(request);
      return 'cut' as const;
    });
  }

  /** Holds one request back while the test does something. */
  pause(moment: Moment, match: Match, meanwhile: (request: Request) => unknown): Fault {
    return this.#arm('pause', moment, match, 1, async (request) => {
      try {
        await meanwhile(request);
      } catch (error) {
        this.errors.push(error);
      }
      return 'pass' as const;
    });
  }

  /** Makes every request take this much longer, as a distant cluster does; or only those that match. */
  delay(milliseconds: number, match: Match = () => true): Fault {
    return this.#arm('delay', 'before', match, Infinity, () => sleep(milliseconds, 'pass' as const));
  }

  /** The API server acts, and the connection breaks before its answer. */
  loseReply(match: Match): Fault {
    return this.#arm('lose the reply', 'after', match, 1, () => 'cut');
  }

  /** Answers with an error in the API server's place. */
  reject(match: Match, code: number, times = 1): Fault {
    return this.#arm(`answer ${code}`, 'before', match, times, () => code);
  }

  /** Answers a share of all requests with errors. Only a change to an object that exists can conflict. */
  injectErrors({
    seed,
    rate = 0.1,
    codes = [409, 429, 500, 503],
  }: {
    seed: number;
    rate?: number;
    codes?: number[];
  }): Fault {
    let state = Math.imul(seed + 1, 2654435761) >>> 0;
    const random = (): number => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
    const possible = ({ method }: Request): number[] =>
      codes.filter((code) => code !== 409 || /PUT|PATCH/.test(method));
    const strikes = (request: Request): boolean => random() < rate && possible(request).length > 0;
    return this.#arm(`inject errors from seed ${seed}`, 'before', strikes, Infinity, (request) => {
      return possible(request)[Math.floor(random() * possible(request).length)] ?? 'pass';
    });
  }

  /** Breaks every open watch, at each matching write that finds one. */
  dropWatches(match: Match, times = 1): Fault {
    return this.#endWatches('drop watches', match, times, (watch) => watch.destroy());
  }

  /** The same, with 410 Gone, after which a client must list again. */
  expireWatches(match: Match, times = 1): Fault {
    const gone = `${JSON.stringify({ type: 'ERROR', object: failure(410) })}\n`;
    return this.#endWatches('expire watches', match, times, (watch) => watch.end(gone));
  }

  /** No fault fires from now on. */
  disarm(): void {
    this.#traps.length = 0;
  }

  #endWatches(name: string, match: Match, times: number, end: (watch: ServerResponse) => void): Fault {
    const findsOne = (request: Request): boolean => this.#watches.size > 0 && matches(match, request);
    return this.#arm(name, 'before', findsOne, times, () => {
      this.#watches.forEach(end);
      this.#watches.clear();
      return 'pass';
    });
  }

  #arm(name: string, moment: Moment, match: Match, times: number, act: Trap['act']): Fault {
    const fault = {
      description: typeof match === 'function' ? name : `${name} ${moment} write ${match}`,
      fired: false,
    };
    this.faults.push(fault);
    this.#traps.push({ fault, moment, match, times, act });
    return fault;
  }

  async #spring(moment: Moment, request: Request): Promise<Verdict> {
    for (const trap of [...this.#traps]) {
      if (trap.moment !== moment || trap.times === 0 || !matches(trap.match, request)) continue;
      trap.times--;
      Object.assign(trap.fault, { fired: true, request });
      const verdict = await trap.act(request);
      if (verdict !== 'pass') return verdict;
    }
    return 'pass';
  }

  #typeOf(method: string, path: string, body: string): Request['type'] {
    if (method === 'GET') return /[?&]watch=(1|true)/.test(path) ? 'watch' : 'read';
    if (/[?&]dryRun=|\/apis\/auth\w+\.k8s\.io\//.test(path) || /"dryRun":\s*\["All"\]/.test(body)) return 'read';
    if (isReport(path, body)) return 'report';
    if (/sts-storage[-.]watchdog-/.test(method === 'POST' ? body : path)) return 'watchdog';
    if (!/\/leases\b/.test(path)) return 'write';
    const lease = /\/leases\/([^?]+)/.exec(path)?.[1] ?? /"name":"([^"]*)"/.exec(body)?.[1] ?? '';
    const former = this.#holders.get(lease);
    const holder = /"holderIdentity":("[^"]*"|null)/.exec(body)?.[1] ?? (method === 'PATCH' ? former : undefined);
    this.#holders.set(lease, holder ?? '');
    return method !== 'POST' && holder && holder === former ? 'renewal' : 'write';
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { method = 'GET', url: path = '/' } = incoming;
    const bytes = await buffer(incoming);
    const request: Request = {
      method,
      path,
      body: bytes.toString(),
      type: this.#typeOf(method, path, bytes.toString()),
      authorization: incoming.headers.authorization,
    };
    this.requests.push(request);
    if (request.type === 'write') request.number = this.writes.length;
    const fail = (verdict: Verdict): unknown =>
      typeof verdict === 'number'
        ? response.writeHead(verdict, { 'content-type': 'application/json' }).end(JSON.stringify(failure(verdict)))
        : response.destroy();

    const before = await this.#spring('before', request);
    if (before !== 'pass') return fail(before);
    const { host, 'accept-encoding': encoding, ...headers } = incoming.headers;
    const sent = Buffer.from(this.mutate?.(request) ?? bytes);
    if (sent.length > 0) headers['content-length'] = String(sent.length);
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      const options = { method, headers, agent: this.#agent };
      https
        .request(this.#upstream.server + path, options, resolve)
        .on('error', reject)
        .end(sent);
    });
    request.status = reply.statusCode;
    reply.on('error', () => response.destroy());
    const after = await this.#spring('after', request);
    if (after !== 'pass' || response.destroyed) {
      reply.destroy();
      return fail(after);
    }
    response.on('close', () => reply.complete || reply.destroy());
    response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
    return request.type === 'watch' && reply.statusCode === 200
      ? this.#relayWatch(reply, response)
      : reply.pipe(response);
  }

  /** For exec. No fault fires on it. */
  #relayUpgrade({ method, url, rawHeaders }: IncomingMessage, socket: Duplex): void {
    const { server, ca, servername } = this.#upstream;
    const { hostname, port } = new URL(server);
    const upstream = tls.connect({ host: hostname, port: Number(port), ca, servername });
    const headers = rawHeaders.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`)).join('');
    upstream.write(`${method} ${url} HTTP/1.1\r\n${headers}\r\n`);
    pipeline(socket, upstream, socket, () => {});
  }

  /** Whole events only, so that one of ours can follow any of them. */
  #relayWatch(reply: IncomingMessage, response: ServerResponse): void {
    this.#watches.add(response);
    response.on('close', () => this.#watches.delete(response));
    createInterface(reply)
      .on('line', (line) => this.#watches.has(response) && response.write(`${line}\n`))
      .on('error', () => response.destroy())
      .on('close', () => this.#watches.delete(response) && response.end());
  }
}
