import { STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { Duplex } from 'node:stream';
import type { ControlPlane } from '../control-plane.ts';
import { listen } from '../loopback.ts';
import type { Container } from './container.ts';
import { runSession } from './exec/run.ts';
import { readRequest, statusOf, type Session } from './exec/session.ts';
import { acceptSpdy } from './exec/spdy.ts';
import { acceptWebSocket } from './exec/websocket.ts';
import type { Log, LogLine } from './log.ts';
import type { PodWorker } from './pod-worker.ts';

type WorkerOf = (key: string) => PodWorker | undefined;
type Refuse = (code: number, why: string) => void;

interface Addressed {
  worker: PodWorker;
  container: Container;
  query: URLSearchParams;
}

/** The parts of a kubelet's API that the sandbox has: logs and exec. All nodes share the port, which this returns. */
export function serveKubeletApi(plane: ControlPlane, workerOf: WorkerOf): Promise<number> {
  const tls = { cert: plane.tls.cert, key: plane.tls.key, ca: plane.admin.ca, requestCert: true };
  // An exec's command is in its URL. A real kubelet has Go's limit, and Node's default is only 16 KiB.
  const server = https.createServer({ ...tls, maxHeaderSize: 2 ** 20 }, (request, response) => {
    const refuse: Refuse = (code, why) => void response.writeHead(code).end(why);
    const addressed = address(request, 'containerLogs', workerOf, refuse);
    if (addressed) serveLog(addressed, response, refuse);
  });
  server.on('upgrade', (request: IncomingMessage, socket: Duplex) => {
    socket.on('error', () => socket.destroy());
    const refuse: Refuse = (code, why) =>
      void socket.end(
        `HTTP/1.1 ${code} ${STATUS_CODES[code]}\r\nContent-Length: ${Buffer.byteLength(why)}\r\n\r\n${why}`,
      );
    const addressed = address(request, 'exec', workerOf, refuse);
    if (addressed) serveExec(addressed, request, socket, refuse);
  });
  return listen(server);
}

/** Undefined if the request has been rejected. */
function address(request: IncomingMessage, served: string, workerOf: WorkerOf, refuse: Refuse): Addressed | undefined {
  const { pathname, searchParams: query } = new URL(request.url ?? '', 'https://kubelet');
  const [, route, namespace, pod, name] = pathname.split('/');
  if (route !== served) return void refuse(404, 'a simulated node serves only logs and exec');
  const worker = workerOf(`${namespace}/${pod}`);
  const container = worker?.containers.find((each) => each.spec.name === name);
  if (!worker || !container) return void refuse(404, `pod "${pod}" does not exist`);
  if (worker.kubelet.state !== 'ready') return void request.socket.destroy();
  return { worker, container, query };
}

function serveExec(
  { worker, container, query }: Addressed,
  upgrade: IncomingMessage,
  socket: Duplex,
  refuse: Refuse,
): void {
  const { process: running, state, spec } = container;
  if (!running || !state.running) return refuse(500, `container not found ("${spec.name}")`);
  const request = readRequest(query);
  const begin = (session: Session): void =>
    void runSession(worker.kubelet.context.runtime, running, request, session)
      .then(statusOf, (error: Error) => ({ metadata: {}, status: 'Failure', message: error.message }))
      .then((status) => session.finish(status));
  if (upgrade.headers.upgrade?.toLowerCase() === 'websocket') acceptWebSocket(upgrade, socket, request, begin);
  else acceptSpdy(socket, request, begin);
}

function serveLog({ worker, container, query }: Addressed, response: ServerResponse, refuse: Refuse): void {
  const log = container.logs.at(query.get('previous') === 'true' && !container.state.waiting ? -2 : -1);
  if (log) return void send(log, query, response);
  const { reason = 'ContainerCreating' } = container.state.waiting ?? {};
  refuse(400, `container "${container.spec.name}" in pod "${worker.pod.metadata.name}" is waiting to start: ${reason}`);
}

async function send(log: Log, query: URLSearchParams, response: ServerResponse): Promise<void> {
  const ago = query.has('sinceSeconds') ? Date.now() - Number(query.get('sinceSeconds')) * 1000 : 0;
  const since = Date.parse(query.get('sinceTime') ?? '') || ago;
  const spell = ({ at, text }: LogLine): string =>
    query.get('timestamps') === 'true' ? `${new Date(at).toISOString().replace('Z', '000000Z')} ${text}` : text;
  let next = Math.max(0, log.lines.length - Number(query.get('tailLines') ?? Infinity));
  let room = Number(query.get('limitBytes') ?? Infinity);
  response.on('close', () => log.changes.announce());
  response.writeHead(200, { 'content-type': 'text/plain' }).flushHeaders();
  while (!response.destroyed) {
    const fresh = log.lines.slice(next).filter(({ at }) => at >= since);
    const text = fresh.map(spell).join('').slice(0, room);
    response.write(text, 'latin1');
    next = log.lines.length;
    room -= text.length;
    if (log.ended || room === 0 || query.get('follow') !== 'true') break;
    await log.changes.until(() => log.lines.length > next || log.ended || response.destroyed);
  }
  response.end();
}
