import type { Readable, Writable } from 'node:stream';
import { CopyFailure, copyFailureOf } from './failure.ts';
import type { Target } from './protocol.ts';

// A Target across a pipe. Calls overlap, and each frame is:
//   length of the header (4 bytes)   length of the data (4)   header, in JSON   data

const PREFIX_BYTES = 8;

interface Call {
  id: number;
  method: keyof Target;
  argument: never;
}

interface Answer {
  id: number;
  value?: unknown;
  failure?: { reason: string; message: string };
}

function send(output: Writable, header: Call | Answer, data?: Buffer): void {
  const json = Buffer.from(JSON.stringify(header));
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32LE(json.length);
  prefix.writeUInt32LE(data?.length ?? 0, 4);
  output.write(Buffer.concat([prefix, json]));
  if (data) output.write(data);
}

/** A frame that is cut off is dropped. */
function receive<Header>(input: Readable, onFrame: (header: Header, data?: Buffer) => void): void {
  let prefix: Buffer | null = null;
  input.on('readable', () => {
    for (;;) {
      prefix ??= input.read(PREFIX_BYTES) as Buffer | null;
      if (prefix?.length !== PREFIX_BYTES) return;
      const [headerBytes, dataBytes] = [prefix.readUInt32LE(), prefix.readUInt32LE(4)];
      const body = input.read(headerBytes + dataBytes) as Buffer | null;
      if (body?.length !== headerBytes + dataBytes) return;
      prefix = null;
      const header = JSON.parse(body.toString('utf8', 0, headerBytes)) as Header;
      onFrame(header, dataBytes > 0 ? body.subarray(headerBytes) : undefined);
    }
  });
}

export function serve(target: Target, input: Readable, output: Writable): void {
  receive<Call>(input, ({ id, method, argument }, data) => {
    target[method](argument, data).then(
      (value) => (Buffer.isBuffer(value) ? send(output, { id }, value) : send(output, { id, value })),
      (error: unknown) => {
        const { reason, message } = copyFailureOf(error);
        send(output, { id, failure: { reason, message } });
      },
    );
  });
}

/** The caller handles a broken pipe. */
export function connectTarget(input: Readable, output: Writable): Target {
  const waiting = new Map<number, PromiseWithResolvers<unknown>>();
  let calls = 0;
  receive<Answer>(input, ({ id, value, failure }, data) => {
    if (failure) waiting.get(id)?.reject(new CopyFailure(failure.reason, failure.message));
    else waiting.get(id)?.resolve(data ?? value);
    waiting.delete(id);
  });
  const call =
    <T>(method: keyof Target) =>
    (argument: unknown, data?: Buffer): Promise<T> => {
      const [id, answer] = [calls++, Promise.withResolvers<unknown>()];
      waiting.set(id, answer);
      send(output, { id, method, argument: argument as never }, data);
      return answer.promise as Promise<T>;
    };
  return {
    greet: call('greet'),
    open: call('open'),
    digests: call('digests'),
    write: call('write'),
    close: call('close'),
  };
}
