import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { test as base } from 'vitest';
import { FRESH_MS, Rig, type RigOptions } from '../../../scripts/bench/copy-rig.ts';
import { until } from '../../../scripts/sandbox/until.ts';

/** Waits until the mover would trust the ctime of what was just written. */
export const age = () => sleep(FRESH_MS);

type Moment = 'before-copy' | 'before-check' | 'after-check';

/** Puts a stand-in for rsync first on the mover's PATH, which runs a script at each moment of a pass. */
export function hook(rig: Rig, moment: Moment, script: string) {
  const shim = `#!/bin/sh
at() { [ ! -e "/hooks/$1" ] || . "/hooks/$1"; }
case "$*" in
  *--server* | *--version* | *trial) exec /usr/bin/rsync "$@" ;;
  *--checksum*) at before-check; /usr/bin/rsync "$@" || exit; case "$*" in *batches/last*) at after-check ;; esac ;;
  *) at before-copy; exec /usr/bin/rsync "$@" ;;
esac`;
  fs.writeFileSync(path.join(rig.hooks, moment), script);
  if (!fs.existsSync(path.join(rig.hooks, 'rsync')))
    fs.writeFileSync(path.join(rig.hooks, 'rsync'), shim, { mode: 0o755 });
}

/** Stops the mover when it next comes to that moment, and lets it go on once `meanwhile` has run. */
export async function during(rig: Rig, moment: Moment, meanwhile: () => unknown) {
  const reached = path.join(rig.hooks, `${moment}.reached`);
  fs.rmSync(reached, { force: true });
  hook(rig, moment, `: >/hooks/${moment}.reached; while [ -e /hooks/${moment} ]; do sleep 0.02; done`);
  await until(`the mover to come to ${moment}`, () => fs.existsSync(reached), 50);
  await meanwhile();
  fs.rmSync(path.join(rig.hooks, moment));
}

/** The next helper that writes so many times is killed halfway through that write. */
export function killHelperAtWrite(rig: Rig, count: number) {
  const preload = `const fs = require('node:fs');
const open = fs.promises.open;
let left = fs.existsSync('/hooks/doomed') ? Number(fs.readFileSync('/hooks/doomed', 'utf8')) : NaN;
fs.promises.open = async (...args) => {
  const handle = await open(...args);
  const write = handle.write.bind(handle);
  handle.write = (data, from, length, at) => {
    if (--left !== 0) return write(data, from, length, at);
    fs.writeSync(handle.fd, data, from, length >> 1, at);
    fs.unlinkSync('/hooks/doomed');
    process.kill(process.pid, 'SIGKILL');
  };
  return handle;
};`;
  if (!fs.existsSync(path.join(rig.hooks, 'node'))) {
    fs.writeFileSync(path.join(rig.hooks, 'preload.cjs'), preload);
    const shim = '#!/bin/sh\nexec /usr/local/bin/node --require /hooks/preload.cjs "$@"';
    fs.writeFileSync(path.join(rig.hooks, 'node'), shim, { mode: 0o755 });
  }
  const doomed = path.join(rig.hooks, 'doomed');
  fs.writeFileSync(doomed, String(count));
  return { hasDied: () => !fs.existsSync(doomed), spare: () => fs.rmSync(doomed, { force: true }) };
}

/** A program that keeps files mapped, so that its later writes are to pages that it has written before. */
export function mappedWriter() {
  const program = `import json, mmap, os, sys
maps = {}
while (line := sys.stdin.readline()):
  name, offset, byte = json.loads(line)
  with open(name, 'r+b') as file:
    found = os.fstat(file.fileno())
    key = (found.st_ino, found.st_size)
    if key not in maps: maps[key] = mmap.mmap(file.fileno(), 0)
  maps[key][offset] = byte
  print(flush=True)`;
  const child = spawn('python3', ['-c', program], { stdio: ['pipe', 'pipe', 'inherit'] });
  return {
    async write(file: string, offset: number, byte: number) {
      child.stdin.write(`${JSON.stringify([file, offset, byte])}\n`);
      await once(child.stdout, 'data');
    },
    [Symbol.dispose]: () => void child.kill(),
  };
}

export const test = base.extend<{ open: (options?: RigOptions) => Rig }>({
  open: async ({ task: _task }, use) => {
    const rigs: Rig[] = [];
    await use((options) => rigs[rigs.push(new Rig(options)) - 1]!);
    for (const rig of rigs) await rig.close();
  },
});
