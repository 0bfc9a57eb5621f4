import type { IncomingMessage } from 'node:http';
import { PassThrough, Writable, type Duplex } from 'node:stream';
import { WebSocketServer } from 'ws';
import { PROTOCOL, type ExecRequest, type Session } from './session.ts';

const CHANNELS = { stdin: 0, stdout: 1, stderr: 2, status: 3 };

// Like a real kubelet, it has no v5, so a client can't close standard input alone. The API server translates v5 to SPDY.
const server = new WebSocketServer({
  noServer: true,
  verifyClient: ({ req }, answer) => answer(Boolean(req.headers['sec-websocket-protocol']?.includes(PROTOCOL)), 403),
  handleProtocols: () => PROTOCOL,
});

export function acceptWebSocket(
  upgrade: IncomingMessage,
  socket: Duplex,
  request: ExecRequest,
  begin: (session: Session) => void,
): void {
  server.handleUpgrade(upgrade, socket, Buffer.alloc(0), (client) => {
    const stdin = new PassThrough();
    client.on('message', (message: Buffer) => message[0] === CHANNELS.stdin && stdin.write(message.subarray(1)));
    client.on('close', () => stdin.end()).on('error', () => client.terminate());
    const send = (channel: keyof typeof CHANNELS, bytes: Buffer, sent: () => void): void =>
      client.send(Buffer.concat([Buffer.of(CHANNELS[channel]), bytes]), () => sent());
    const output = (channel: 'stdout' | 'stderr'): Writable =>
      new Writable({ write: (bytes: Buffer, _, sent) => (request[channel] ? send(channel, bytes, sent) : sent()) });
    const finish = (status: object): void => send('status', Buffer.from(JSON.stringify(status)), () => client.close());
    begin({ stdin, stdout: output('stdout'), stderr: output('stderr'), finish });
  });
}
