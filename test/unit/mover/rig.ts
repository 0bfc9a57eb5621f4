import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { test as base } from 'vitest';
import { FRESH_MS, Rig, type RigOptions } from '../../../scripts/bench/copy-rig.ts';
import { until } from '../../../scripts/sandbox/until.ts';

/** Waits until the mover would trust the ctime of what was just written. */
export const age = () => sleep(FRESH_MS);

/** A warm pass flushes the source between its listing and its copy, and flushes the target at its end. */
export const [AFTER_LISTING, AFTER_COPY] = ['syncfs-source', 'syncfs-target'];

/**
 * Runs JavaScript in the agent whenever it comes to a moment: a C function, `read-` or `write-` and a volume, or `call`
 * for any of them. hooks.cjs has the details.
 */
export function hook(rig: Rig, moment: string, script: string) {
  fs.writeFileSync(path.join(rig.hooks, `${moment}.next`), script);
  fs.renameSync(path.join(rig.hooks, `${moment}.next`), path.join(rig.hooks, moment));
}

export const unhook = (rig: Rig, moment: string) => fs.rmSync(path.join(rig.hooks, moment), { force: true });

/**
 * Stops the agent when it next comes to that moment, and lets it go on once `meanwhile` has run. It skips the moment
 * `skips` times first. Resolves to false if `unless` settles before that.
 */
export async function during(
  rig: Rig,
  moment: string,
  meanwhile: () => unknown,
  { skips = 0, unless = undefined } = {},
) {
  const id = randomUUID();
  const reached = path.join(rig.hooks, id);
  hook(
    rig,
    moment,
    `if ((state['${id}'] = (state['${id}'] ?? 0) + 1) <= ${skips}) return;
     fs.closeSync(fs.openSync('/hooks/${id}', 'a'));
     while (!fs.existsSync('/hooks/${id}.over')) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);`,
  );
  let isTooLate = false;
  void unless?.catch(() => undefined).then(() => (isTooLate = true));
  await until(`the mover to come to ${moment}`, () => isTooLate || fs.existsSync(reached), 50);
  const wasReached = fs.existsSync(reached);
  if (wasReached) await meanwhile();
  unhook(rig, moment);
  fs.writeFileSync(`${reached}.over`, '');
  return wasReached;
}

/** Kills both movers, as if their nodes had, and starts new ones. */
export async function restart(rig: Rig) {
  await Promise.all(rig.movers.map((mover) => mover.kill()));
  rig.port = undefined;
  return rig.start();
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
    await use((options) => {
      const rig = new Rig({ ...options, env: { NODE_OPTIONS: '--require /hooks/hooks.cjs', ...options?.env } });
      fs.copyFileSync(path.join(import.meta.dirname, 'hooks.cjs'), path.join(rig.hooks, 'hooks.cjs'));
      rigs.push(rig);
      return rig;
    });
    for (const rig of rigs) await rig.close();
  },
});
