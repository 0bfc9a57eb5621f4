import type { ChildProcess } from 'node:child_process';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { execute } from '../tools.ts';

/** Starts a child with real pipes to write to. Node's own are sockets, which a program can't open as /dev/stdout. */
export async function withOutputPipes(
  count: number,
  start: (writers: number[]) => ChildProcess,
): Promise<{ child: ChildProcess; outputs: net.Socket[] }> {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-pipes-'));
  const fifos = Array.from({ length: count }, (_, index) => path.join(folder, String(index)));
  const writers: number[] = [];
  try {
    await execute('mkfifo', ['-m', '666', ...fifos]);
    const outputs = fifos.map(
      (fifo) =>
        new net.Socket({ fd: fs.openSync(fifo, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK), writable: false }),
    );
    writers.push(...fifos.map((fifo) => fs.openSync(fifo, 'w')));
    return { child: start(writers), outputs };
  } finally {
    for (const writer of writers) fs.closeSync(writer);
    fs.rmSync(folder, { recursive: true });
  }
}
