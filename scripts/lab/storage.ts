import fs from 'node:fs';
import path from 'node:path';
import { loadAll } from 'js-yaml';
import type { KubeObject, Volume } from '../../src/model/objects.ts';
import { bytesOf } from '../../src/model/quantity.ts';
import { Context } from '../sandbox/context.ts';
import { DRIVER } from '../sandbox/layout.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { Disks } from '../sandbox/storage/disks.ts';
import type { Backing } from '../sandbox/storage/location.ts';
import { runSidecars } from '../sandbox/storage/sidecars.ts';
import { execute } from '../sandbox/tools.ts';
import { SHARE } from './layout.ts';

/** The sandbox's StorageClasses that don't depend on a simulated kubelet. */
const CLASSES = [
  ...['standard', 'fast', 'fixed', 'offline', 'capped', 'cooldown', 'no-resizer'],
  ...['immediate', 'local', 'zone-b-only', 'slow-attach'],
];

/** Each disk is a sparse file, which a guest's CSI plugin attaches as a loop device. */
class DiskFiles extends Disks {
  override async ensure(volume: Volume): Promise<void> {
    await fs.promises.mkdir(path.dirname(this.pathOf(volume.spec)), { recursive: true });
    await fs.promises.appendFile(this.pathOf(volume.spec), '');
    await this.grow(volume);
  }

  override async grow({ spec }: Volume): Promise<void> {
    await execute('truncate', ['--no-create', `--size=>${bytesOf(spec.capacity?.storage)}`, this.pathOf(spec)]);
  }

  override async clone(source: Backing, target: Volume): Promise<void> {
    await super.clone(source, target);
    await this.grow(target);
  }
}

/** Runs the sandbox's imitations of the CSI sidecars, on disks that real nodes can use. */
export async function runStorage({ api, dir, launch }: Sandbox): Promise<void> {
  const objects = loadAll(fs.readFileSync(path.join(import.meta.dirname, '../sandbox/storage/classes.yaml'), 'utf8'));
  for (const object of objects as KubeObject[]) {
    if (object.kind === 'CSIDriver' || CLASSES.includes(object.metadata.name)) await api.apply(object);
  }
  const disks = new DiskFiles(path.join(SHARE, 'disks'));
  const context = await new Context(api, dir, disks, launch.kubernetes).start();
  context.volumes.onChange((now, before) => {
    const hasGrown = now && before && now.spec.capacity?.storage !== before.spec.capacity?.storage;
    if (hasGrown && now.spec.csi?.driver === DRIVER) disks.grow(now).catch(console.error);
  });
  await runSidecars(context);
}
