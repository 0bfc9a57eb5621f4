import { once } from 'node:events';
import net from 'node:net';
import tls from 'node:tls';
import { parentPort, type Worker } from 'node:worker_threads';
import type { AgentConfig } from '../../spec/agent-config.ts';
import type { MoverFailure } from '../../spec/report.ts';
import { failureOf } from '../failure.ts';
import type { Request } from '../messages.ts';
import type { Reporter } from '../reporter.ts';
import { duplicate } from '../system/libc.ts';
import { localTarget } from '../target/target.ts';
import { sharedState, startThread, THREADS, type ThreadData } from '../threads.ts';
import { receiveFrames, sendFrame } from './frames.ts';
import { KEEP_ALIVE_MS, TLS_OPTIONS, type Answer } from './tls.ts';

const HANDSHAKE_MS = 10_000;

/** Serves the new volume to the source that has the key. The threads take the connections in turn. */
export async function runReceiver(config: AgentConfig, reporter: Reporter): Promise<never> {
  const shared = sharedState(config);
  // So that a volume that can't be opened is reported now.
  localTarget({ ...shared, thread: 1 });
  const threads: Worker[] = [];
  let connections = 0;
  const server = net.createServer({ pauseOnConnect: true }, (socket) => {
    const index = connections++ % THREADS;
    threads[index] ??= startThread({ ...shared, thread: index + 1 }).on('message', (failure: MoverFailure) =>
      reporter.fail(failure),
    );
    threads[index].postMessage(duplicate(socket));
    socket.destroy();
  });
  await once(server.listen(config.port, process.env.POD_IP), 'listening');
  reporter.enter('listening');
  return new Promise(() => undefined);
}

export function serveConnections(data: ThreadData): void {
  const target = localTarget(data);

  function answer(request: Request, payload?: Buffer): Answer {
    try {
      return { value: target(request, payload) };
    } catch (error) {
      const failure = failureOf(error);
      // The kernel reports a failed flush only once, and this answer may never arrive. So the receiver ends.
      if (request.method === 'flush' && failure.cause !== 'transfer') parentPort?.postMessage(failure);
      return { failure };
    }
  }

  const server = tls.createServer(
    { ...TLS_OPTIONS, pskCallback: () => data.tlsKey, handshakeTimeout: HANDSHAKE_MS },
    (socket) => {
      socket.on('error', () => socket.destroy());
      socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS);
      receiveFrames<Request>(socket, (request, payload) => sendFrame(socket, answer(request, payload)));
    },
  );
  server.on('tlsClientError', (_, socket) => socket.destroy());
  parentPort?.on('message', (fd: number) => server.emit('connection', new net.Socket({ fd })));
}
