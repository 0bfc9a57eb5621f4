// The tracker container. It has the node's tracefs instances, and neither volume.
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import type { AgentConfig } from '../../spec/agent-config.ts';
import { receiveFrames, sendFrame } from '../link/frames.ts';
import type { Reporter } from '../reporter.ts';
import { removeUnusedInstances } from './instance.ts';
import { Untrackable, type TrackerAnswer, type TrackerRequest } from './messages.ts';
import { Trace } from './trace.ts';

export async function runTracker(
  { paths: { tracker = '', tracing } }: AgentConfig,
  reporter: Reporter,
): Promise<never> {
  const traces = new Set<Trace>();
  removeUnusedInstances(tracing);
  process.on('exit', () => traces.forEach((trace) => trace.stop()));

  const server = net.createServer((socket) => {
    let trace: Trace | undefined;
    const answer = (message: TrackerAnswer, payload?: Buffer): void => sendFrame(socket, message, payload);
    receiveFrames<TrackerRequest>(socket, (request) => {
      try {
        if (trace) return answer({}, trace.collect());
        if (request === 'collect') throw new Error('no trace was started');
        traces.add((trace = new Trace(tracing, request)));
        answer({ geometry: trace.geometry });
      } catch (error) {
        answer({ problem: (error as Error).message, isLasting: error instanceof Untrackable });
      }
    });
    socket.on('error', () => socket.destroy());
    socket.on('close', () => trace && traces.delete(trace) && trace.stop());
  });
  fs.rmSync(tracker, { force: true });
  // The mover may run as another user.
  await once(server.listen({ path: tracker, writableAll: true, readableAll: true }), 'listening');
  reporter.enter('listening');
  return new Promise(() => undefined);
}
