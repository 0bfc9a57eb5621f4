// As much of SPDY/3.1 as exec uses. Node's SPDY libraries insist on HTTP headers that Kubernetes doesn't send.
import { PassThrough, Writable, type Duplex } from 'node:stream';
import zlib from 'node:zlib';
import { PROTOCOL, type ExecRequest, type Session } from './session.ts';
import { DICTIONARY } from './spdy-dictionary.ts';

const CONTROL = 0x80030000;
const [SYN_STREAM, SYN_REPLY, PING] = [CONTROL + 1, CONTROL + 2, CONTROL + 6];
const FIN = 1;
const FLUSHED = { finishFlush: zlib.constants.Z_SYNC_FLUSH };
const ZLIB_HEADER = Buffer.from([0x78, 0x01]);
const NO_HEADERS = zlib.deflateRawSync(Buffer.alloc(4), FLUSHED);

interface Frame {
  /** A control frame's type, or a data frame's stream. */
  label: number;
  flags: number;
  body: Buffer;
}

function encode({ label, flags, body }: Frame): Buffer {
  const head = Buffer.alloc(8);
  head.writeUInt32BE(label, 0);
  head.writeUInt8(flags, 4);
  head.writeUIntBE(body.length, 5, 3);
  return Buffer.concat([head, body]);
}

function onFrames(socket: Duplex, receive: (frame: Frame) => void): void {
  let unread = Buffer.alloc(0);
  socket.on('data', (bytes: Buffer) => {
    unread = Buffer.concat([unread, bytes]);
    while (unread.length >= 8 && unread.length >= 8 + unread.readUIntBE(5, 3)) {
      const end = 8 + unread.readUIntBE(5, 3);
      receive({ label: unread.readUInt32BE(0), flags: unread.readUInt8(4), body: unread.subarray(8, end) });
      unread = unread.subarray(end);
    }
  });
}

/** All of a connection's header blocks are one zlib stream. */
function newestStreamType(blocks: Buffer[]): string {
  const headers = zlib.inflateSync(Buffer.concat(blocks), { dictionary: DICTIONARY, ...FLUSHED });
  const lengthAt = headers.lastIndexOf('streamtype') + 'streamtype'.length;
  return headers.toString('latin1', lengthAt + 4, lengthAt + 4 + headers.readUInt32BE(lengthAt));
}

/** Calls `begin` once the client has opened all of its streams. */
export function acceptSpdy(socket: Duplex, request: ExecRequest, begin: (session: Session) => void): void {
  const headers = ['Connection: Upgrade', 'Upgrade: SPDY/3.1', `X-Stream-Protocol-Version: ${PROTOCOL}`];
  socket.write(['HTTP/1.1 101 Switching Protocols', ...headers, '', ''].join('\r\n'));
  const expected = 1 + [request.stdin, request.stdout, request.stderr, request.tty].filter(Boolean).length;
  const streams = new Map<string, number>();
  const headerBlocks: Buffer[] = [];
  const stdin = new PassThrough().on('drain', () => socket.resume());
  socket.on('end', () => stdin.end()).on('close', () => stdin.end());

  const send = (type: string, flags: number, body: Buffer, sent: () => void = () => undefined): void => {
    const label = streams.get(type);
    if (label && socket.writable) socket.write(encode({ label, flags, body }), () => sent());
    else sent();
  };
  const output = (type: string): Writable =>
    new Writable({ write: (bytes: Buffer, _encoding, sent) => send(type, 0, bytes, sent) });
  const finish = (status: object): void => {
    for (const type of ['stdout', 'stderr']) send(type, FIN, Buffer.alloc(0));
    send('error', FIN, Buffer.from(JSON.stringify(status)));
    stdin.resume();
    socket.end();
  };

  onFrames(socket, (frame) => {
    const { label, flags, body } = frame;
    if (label === PING) socket.write(encode(frame));
    else if (label === SYN_STREAM) {
      headerBlocks.push(body.subarray(10));
      streams.set(newestStreamType(headerBlocks), body.readUInt32BE(0));
      const reply = [body.subarray(0, 4), ...(streams.size === 1 ? [ZLIB_HEADER] : []), NO_HEADERS];
      socket.write(encode({ label: SYN_REPLY, flags: 0, body: Buffer.concat(reply) }));
      if (streams.size === expected) begin({ stdin, stdout: output('stdout'), stderr: output('stderr'), finish });
    } else if (label === streams.get('stdin') && stdin.writable) {
      if (flags & FIN) stdin.end(body);
      else if (!stdin.write(body)) socket.pause();
    }
  });
}
