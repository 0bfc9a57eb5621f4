import type { Context } from '../context.ts';
import { runAttacher } from './attacher.ts';
import { runProvisioner } from './provisioner.ts';
import { runReclaimer } from './reclaimer.ts';
import { runResizer } from './resizer.ts';

/** Those that every version of Kubernetes has, for simulated nodes and for the lab's. */
export function runSidecars(context: Context): void {
  runProvisioner(context);
  runReclaimer(context);
  runAttacher(context);
  runResizer(context);
}
