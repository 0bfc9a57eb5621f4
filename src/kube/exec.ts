import type { RequestOptions } from 'node:http';
import { PassThrough, Writable } from 'node:stream';
import type { KubeConfig, V1Status } from '@kubernetes/client-node';
import { Exec } from '@kubernetes/client-node/dist/exec.js';
import { Problem } from '../model/problem.ts';
import type { ExecOptions, ExecResult } from './cluster.ts';
import type { ApiSession } from './session.ts';
// Imported by path, because the package's index would bundle a client for every API.

const KEPT_OUTPUT = 64 * 1024;
/** How long a command has to end itself, once its time is up. */
const GRACE_MS = 5000;

interface Target {
  namespace: string;
  name: string;
  container: string;
  command: string[];
}

export function execIn(
  session: ApiSession,
  options: RequestOptions,
  target: Target,
  execOptions: ExecOptions,
): Promise<ExecResult> {
  const { server } = session.connection;
  const { namespace, name, container, command } = target;
  const ended = AbortSignal.any([session.closed, ...(execOptions.signal ? [execOptions.signal] : [])]);
  const over = new AbortController();
  const config = {
    getCurrentCluster: () => ({ server }),
    applyToHTTPSOptions: async (own: RequestOptions) => void Object.assign(own, options, { signal: over.signal }),
  };
  const output = { stdout: '', stderr: '' };
  const into = (stream: keyof typeof output): Writable =>
    new Writable({
      write(chunk: Buffer, _, done) {
        output[stream] = (output[stream] + chunk.toString()).slice(-KEPT_OUTPUT);
        done();
      },
    });
  const finished = session.log.started('GET', `${server}/api/v1/namespaces/${namespace}/pods/${name}/exec`, {});

  const { promise, resolve, reject } = Promise.withResolvers<ExecResult>();
  const stdin = new PassThrough();
  if (execOptions.input) stdin.write(execOptions.input);
  let isLate = false;
  const fail = (why?: string): void => {
    const reason = isLate ? `the command did not finish within ${execOptions.seconds}s` : why;
    reject(new Problem('failed', `exec failed: ${reason}`, { id: 'api' }));
  };
  const askToEnd = (): void => {
    isLate = true;
    stdin.write('\n');
    timer = setTimeout(fail, GRACE_MS);
  };
  let timer = setTimeout(askToEnd, Math.min(execOptions.seconds * 1000, 2 ** 31 - 1));
  ended.addEventListener('abort', () => reject(ended.reason), { signal: over.signal });
  if (ended.aborted) reject(ended.reason);
  const onStatus = ({ status, message = 'it failed' }: V1Status): void =>
    void setImmediate(() => {
      if (status === 'Success') resolve({ ...output, failure: undefined });
      else if (isLate) fail();
      else resolve({ ...output, failure: message });
    });
  new Exec(config as unknown as KubeConfig)
    .exec(namespace, name, container, command, into('stdout'), into('stderr'), stdin, false, onStatus)
    .then(
      (socket) => {
        socket.on('close', () => setImmediate(fail, 'the connection was closed'));
        over.signal.addEventListener('abort', () => socket.terminate());
      },
      (error: { message?: string }) => fail(error.message ?? 'no connection'),
    );
  return promise.finally(() => {
    clearTimeout(timer);
    finished('exec');
    over.abort();
  });
}
