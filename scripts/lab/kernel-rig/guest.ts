// One QEMU guest with a real kernel and real disks, and no kubelet. Tracing runs only in there.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { freePort } from '../../sandbox/loopback.ts';
import { until } from '../../sandbox/until.ts';
import { ensureGuest } from '../build/guest.ts';
import { bootArguments, options, QEMU } from '../qemu.ts';
import { ensureRigDisk } from './disk.ts';

export interface GuestDisk {
  /** The virtio disks are /dev/vdb, /dev/vdc and so on, and an NVMe disk is /dev/nvme0n1. */
  bus: 'virtio' | 'nvme';
  /** A raw image, or the size of an empty one. */
  image: string | number;
  /** A limit on reads and writes together. */
  bytesPerSecond?: number;
}

function diskArguments(dir: string, { bus, image, bytesPerSecond }: GuestDisk, index: number): string[] {
  const file = typeof image === 'string' ? image : path.join(dir, `disk-${index}`);
  if (typeof image === 'number') {
    fs.writeFileSync(file, '');
    fs.truncateSync(file, image);
  }
  const limit = bytesPerSecond ? [`throttling.bps-total=${bytesPerSecond}`] : [];
  return [
    ...[
      '-drive',
      options(`file=${file}`, 'format=raw', 'if=none', `id=d${index}`, 'discard=unmap', 'cache=unsafe', ...limit),
    ],
    ...['-device', bus === 'nvme' ? `nvme,drive=d${index},serial=${index}` : `virtio-blk-pci,drive=d${index}`],
  ];
}

export class Guest {
  /** It is /share in the guest. */
  readonly share: string;
  readonly #dir: string;
  readonly #port: number;
  readonly #qemu: ChildProcess;

  private constructor(dir: string, port: number, qemu: ChildProcess) {
    [this.#dir, this.share, this.#port, this.#qemu] = [dir, path.join(dir, 'share'), port, qemu];
  }

  static async boot(disks: GuestDisk[], cpus = 1): Promise<Guest> {
    const files = { ...(await ensureGuest()), disk: (await ensureRigDisk()).disk };
    const [dir, port] = [fs.mkdtempSync(path.join(os.tmpdir(), 'sts-guest-')), await freePort()];
    fs.cpSync(path.join(import.meta.dirname, 'init.sh'), path.join(dir, 'share/init.sh'));
    const args = [
      ...bootArguments(files, path.join(dir, 'share'), 'kernel_rig=yes', cpus),
      ...disks.flatMap((disk, index) => diskArguments(dir, disk, index)),
      ...['-nic', `user,model=virtio-net-pci,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:${port}-:7000`],
    ];
    const logFile = path.join(dir, 'console.log');
    const log = fs.openSync(logFile, 'a');
    const qemu = spawn(QEMU, args, { stdio: ['ignore', log, log], env: { ...process.env, TMPDIR: dir } });
    const guest = new Guest(dir, port, qemu);
    process.once('exit', () => qemu.kill('SIGKILL'));
    const answers = async (): Promise<boolean> => {
      if (qemu.exitCode !== null)
        throw new Error(`The guest stopped:\n${fs.readFileSync(logFile, 'utf8').slice(-3000)}`);
      const socket = guest.start('echo up').setTimeout(3000, () => socket.destroy());
      return (await text(socket).catch(() => '')) === 'up\n';
    };
    await until('the guest to boot', answers, 300);
    return guest;
  }

  /** The script's output. It ends when the script and all that it has started have. */
  start(script: string): net.Socket {
    const socket = net.connect(this.#port, '127.0.0.1');
    socket.write(`{\n${script}\n} </dev/null 2>&1; exit\n`);
    return socket;
  }

  /** Throws if a command fails. */
  async sh(script: string): Promise<string> {
    const output = await text(this.start(`(set -e\n${script}\n); echo "exit $?"`));
    if (!output.endsWith('exit 0\n')) throw new Error(`In the guest: ${script.slice(0, 500)}\n${output}`);
    return output.slice(0, -'exit 0\n'.length);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#qemu.kill('SIGKILL')) await once(this.#qemu, 'exit');
    fs.rmSync(this.#dir, { recursive: true, force: true });
  }
}
