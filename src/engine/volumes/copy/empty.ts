import { recordOf } from '../../../journal/progress.ts';
import type { Finding } from '../../../model/finding.ts';
import type { Pod } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { isReady, outlivesPod } from '../../../model/pods.ts';
import { listOf } from '../../../model/wording.ts';
import type { Run } from '../../context/run.ts';
import { copiedVolumesOf } from './lookups.ts';

/** A replica whose PVCs have no file at all probably writes its data somewhere that a restart loses. */
export function emptyVolumeFindings(run: Run, replica: ReplicaPlan, pod: Pod | undefined): Finding[] {
  if (!pod || !isReady(pod) || recordOf(run.operation, replica).dataFiles !== 0) return [];
  const copied = copiedVolumesOf(replica).map(({ claim }) => claim);
  const persistent = (pod.spec.volumes ?? []).filter(outlivesPod);
  if (!persistent.every(({ persistentVolumeClaim }) => copied.includes(persistentVolumeClaim?.claimName ?? '')))
    return [];
  return [
    {
      id: 'empty-volumes',
      severity: 'error',
      message: `There is no file on ${listOf(copied)}, so ${replica.name} may keep its data in the container's own filesystem. Stopping the pod would lose that data.`,
      fix: 'Check that the PVC is mounted where the application writes. If it is not, back the data up first.',
    },
  ];
}
