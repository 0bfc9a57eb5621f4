import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import type { World } from './world.ts';

/** The PVC is on a PV of this class that no longer has our marks. */
export async function expectOnClass(world: World, name: string, wanted: string) {
  const [claim, { spec }] = [await world.claim(name), await world.volume(name)];
  expect([claim.metadata.deletionTimestamp, spec.storageClassName, spec.persistentVolumeReclaimPolicy]).toEqual([
    undefined,
    wanted,
    'Delete',
  ]);
}

/** A PVC from `world.unusedClaim` still has its file. */
export async function expectFileKept(world: World, name = 'files') {
  const kept = world.sandbox
    ? fs.readFileSync(path.join(await world.files(name), 'kept'), 'utf8')
    : await world.shell(`cat /${name}/kept`, { claims: [name] });
  expect(kept).toBe(`${name}\n`);
}

/** `world.expectNoWriteLost`, for any kind of workload, once it is ready. */
export async function expectIntact(world: World, workload: string) {
  await world.ready(workload);
  await (workload.startsWith('pvc/')
    ? expectFileKept(world, workload.slice('pvc/'.length))
    : world.expectNoWriteLost());
}
