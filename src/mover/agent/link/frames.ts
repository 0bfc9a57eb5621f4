// A frame is the length of a message (4 bytes), the length of a payload (4), the message, and the payload.
import type { Socket } from 'node:net';
import { deserialize, serialize } from 'node:v8';

const PREFIX_BYTES = 8;

/** Socket buffers are freed only by a garbage collection, and V8 lets many megabytes of them pile up before one. */
const COLLECT_AFTER_BYTES = 2 ** 20;

export function sendFrame(socket: Socket, message: unknown, payload?: Buffer): void {
  const encoded = serialize(message);
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32LE(encoded.length);
  prefix.writeUInt32LE(payload?.length ?? 0, 4);
  socket.write(Buffer.concat([prefix, encoded]));
  if (payload?.length) socket.write(payload);
}

/** The payload is valid only until `onFrame` returns. A frame that is cut off is dropped. */
export function receiveFrames<Message>(socket: Socket, onFrame: (message: Message, payload?: Buffer) => void): void {
  let [buffer, filled] = [Buffer.alloc(PREFIX_BYTES), 0];
  socket.on('data', (chunk: Buffer) => {
    for (let taken = 0; taken < chunk.length;) {
      const payloadAt = (): number => PREFIX_BYTES + buffer.readUInt32LE(0);
      const length = filled < PREFIX_BYTES ? PREFIX_BYTES : payloadAt() + buffer.readUInt32LE(4);
      if (buffer.length < length) buffer = Buffer.concat([buffer.subarray(0, filled)], length);
      const copied = chunk.copy(buffer, filled, taken, Math.min(chunk.length, taken + length - filled));
      [taken, filled] = [taken + copied, filled + copied];
      if (filled < length || length === PREFIX_BYTES) continue;
      filled = 0;
      // A copy, because the message keeps views of the bytes that it was read from.
      const message = deserialize(Buffer.from(buffer.subarray(PREFIX_BYTES, payloadAt()))) as Message;
      onFrame(message, length > payloadAt() ? buffer.subarray(payloadAt(), length) : undefined);
      if (length > COLLECT_AFTER_BYTES) void globalThis.gc?.({ type: 'minor' });
    }
  });
}
