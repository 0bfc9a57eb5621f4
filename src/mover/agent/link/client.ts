import { once } from 'node:events';
import tls from 'node:tls';
import { CopyError, errorFrom } from '../failure.ts';
import type { TargetLink } from '../messages.ts';
import { limitSilence } from '../system/libc.ts';
import type { Shared } from '../threads.ts';
import { receiveFrames, sendFrame } from './frames.ts';
import { KEEP_ALIVE_MS, TLS_OPTIONS, type Answer } from './tls.ts';

const [CONNECT_MS, LONGEST_SILENCE_MS] = [10_000, 60_000];

async function connect({ config, tlsKey }: Shared): Promise<tls.TLSSocket> {
  const socket = tls.connect({
    ...TLS_OPTIONS,
    host: config.receiver,
    port: config.port,
    pskCallback: () => ({ identity: 'source', psk: tlsKey }),
    // A server without the key may offer a certificate instead. No certificate is good enough, whoever signed it.
    rejectUnauthorized: false,
  });
  try {
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(CONNECT_MS) });
    if (!socket.isSessionReused())
      throw new CopyError('unreachable', "The server at that address doesn't have the key.");
    limitSilence(socket, LONGEST_SILENCE_MS);
    return socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS);
  } catch (error) {
    socket.destroy();
    if (error instanceof CopyError) throw error;
    const { name, code, message } = error as NodeJS.ErrnoException;
    if (code?.startsWith('ERR_SSL_')) throw new CopyError('unreachable', `The TLS handshake failed: ${code}.`);
    throw new CopyError('transfer', name === 'AbortError' ? 'The connection timed out.' : message);
  }
}

/** The new volume in the receiver's pod. It connects on first use, and again after the connection has broken. */
export function remoteTarget(shared: Shared): TargetLink {
  let socket: tls.TLSSocket | undefined;
  let waiting: PromiseWithResolvers<Answer> | undefined;

  async function open(): Promise<tls.TLSSocket> {
    const opened = await connect(shared);
    let reason = 'It was closed.';
    receiveFrames<Answer>(opened, (answer) => waiting?.resolve(answer));
    opened.on('error', ({ message }: Error) => (reason = message));
    return opened.on('close', () => {
      socket = undefined;
      waiting?.reject(new CopyError('transfer', `The connection to the receiver broke. ${reason}`));
    });
  }

  return async (request, payload) => {
    socket ??= await open();
    waiting = Promise.withResolvers();
    sendFrame(socket, request, payload);
    const answer = await waiting.promise;
    if ('failure' in answer) throw errorFrom(answer.failure);
    return answer.value as never;
  };
}
