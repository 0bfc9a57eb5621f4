import { VOLUMES } from '../../../kube/kinds.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import type { Run } from '../../context/run.ts';
import { unlessItTimesOut } from '../../context/waiting.ts';
import type { Growing } from '../expand/request.ts';
import { awaitGrownAtMount, awaitState } from '../expand/restarting.ts';
import { movedVolumesOf, type MovedVolume } from './restore.ts';

// A restored filesystem has its old size, and not every driver grows it. A PVC that binds to a PV with this annotation
// reports that old size, so Kubernetes grows the filesystem. The disk isn't modified, so the provider's cool-down
// doesn't apply.
const FILESYSTEM_SIZE = 'volume.alpha.kubernetes.io/pre-resize-capacity';

const RESIZER_SECONDS = 5;

const growingOf = (replica: ReplicaPlan): Growing[] =>
  movedVolumesOf(replica).flatMap((volume) => (volume.grows ? [{ replica, volume }] : []));

export async function askForGrowth(run: Run, { grows, from }: MovedVolume, name: string): Promise<void> {
  if (grows)
    await run.update(VOLUMES, { name }, () => ({ metadata: { annotations: { [FILESYSTEM_SIZE]: from.size } } }));
}

/**
 * Waits for the resizer, so that the kubelet grows the filesystem as it mounts the volume. Some drivers allow no other
 * time.
 */
export async function awaitResizer(run: Run, replica: ReplicaPlan): Promise<void> {
  const brief = run.uninterruptible(RESIZER_SECONDS).stoppedBy(run.signal);
  await unlessItTimesOut(awaitState(brief, growingOf(replica), ['node', 'done'], 'the CSI resizer to start on'));
}

export const awaitGrown = (run: Run, replica: ReplicaPlan): Promise<void> => awaitGrownAtMount(run, growingOf(replica));

export async function forgetGrowth(run: Run, name: string): Promise<void> {
  await run.update(VOLUMES, { name }, ({ metadata }) =>
    metadata.annotations?.[FILESYSTEM_SIZE] ? { metadata: { annotations: { [FILESYSTEM_SIZE]: null } } } : undefined,
  );
}
