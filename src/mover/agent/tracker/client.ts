import { once } from 'node:events';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { receiveFrames, sendFrame } from '../link/frames.ts';
import {
  Untrackable,
  type TraceGeometry,
  type TraceRequest,
  type TrackerAnswer,
  type TrackerRequest,
} from './messages.ts';

/** The kubelet waits ten seconds before it restarts a container for the second time. */
const CONNECT_MS = 15_000;
/** A tracker that is starved of CPU must not hold up the final pass. */
const ANSWER_MS = 5000;

/** The mover's end of one trace. */
export class TrackerClient {
  readonly #path: string;
  #socket?: net.Socket;
  #waiting?: PromiseWithResolvers<[TrackerAnswer, Buffer]>;

  constructor(path: string) {
    this.#path = path;
  }

  async #connect(): Promise<void> {
    for (const giveUpAt = performance.now() + CONNECT_MS; ; await sleep(200)) {
      const socket = net.connect(this.#path);
      if (await once(socket, 'connect').catch(() => undefined)) return void (this.#socket = socket);
      if (performance.now() > giveUpAt) throw new Error("the tracker container isn't running");
    }
  }

  async #ask(request: TrackerRequest, patienceMs: number): Promise<[{ geometry?: TraceGeometry }, Buffer]> {
    if (!this.#socket?.writable) throw new Error('the tracker container ended');
    const waiting = (this.#waiting = Promise.withResolvers<[TrackerAnswer, Buffer]>());
    const timer = setTimeout(() => waiting.reject(new Error("the tracker container didn't answer")), patienceMs);
    sendFrame(this.#socket, request);
    const [answer, payload] = await waiting.promise.finally(() => clearTimeout(timer));
    if ('problem' in answer) throw new (answer.isLasting ? Untrackable : Error)(answer.problem);
    return [answer, payload];
  }

  async start(request: TraceRequest): Promise<TraceGeometry> {
    await this.#connect();
    const socket = this.#socket as net.Socket;
    receiveFrames<TrackerAnswer>(socket, (answer, payload) =>
      this.#waiting?.resolve([answer, Buffer.from(payload ?? [])]),
    );
    socket.on('error', () => socket.destroy());
    socket.on('close', () => this.#waiting?.reject(new Error('the tracker container ended')));
    const [{ geometry }] = await this.#ask(request, CONNECT_MS);
    return geometry as TraceGeometry;
  }

  async collect(): Promise<Buffer> {
    return (await this.#ask('collect', ANSWER_MS))[1];
  }

  close(): void {
    this.#socket?.destroy();
  }
}
