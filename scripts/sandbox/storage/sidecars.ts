import type { Context } from '../context.ts';
import { runAttacher } from './attacher.ts';
import { runProvisioner } from './provisioner.ts';
import { runReclaimer } from './reclaimer.ts';
import { runResizer } from './resizer.ts';
import { installSnapshotApi } from './snapshots/api.ts';
import { runSnapshotController } from './snapshots/controller.ts';
import { runSnapshotter } from './snapshots/snapshotter.ts';

/** The sidecars that every Kubernetes version has. Both the sandbox and the lab use them. */
export async function runSidecars(context: Context): Promise<void> {
  const snapshotting = await installSnapshotApi(context.api);
  runSnapshotController(context, snapshotting);
  runSnapshotter(context, snapshotting);
  runProvisioner(context);
  runReclaimer(context);
  runAttacher(context);
  runResizer(context);
}
