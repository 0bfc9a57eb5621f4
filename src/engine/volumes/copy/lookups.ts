import { recordOf } from '../../../journal/progress.ts';
import { LIMIT_RANGES } from '../../../kube/kinds.ts';
import { unlessForbidden } from '../../../kube/read.ts';
import type { Settings } from '../../../model/goal.ts';
import type { ReplicaPlan, VolumePlan } from '../../../model/plan.ts';
import type { MoverConstraints } from '../../../mover/spec/resources.ts';
import type { Run } from '../../context/run.ts';

export type CopiedVolume = VolumePlan & { action: 'copy' };

export const copiedVolumesOf = (replica: ReplicaPlan): CopiedVolume[] =>
  replica.volumes.filter((volume) => volume.action === 'copy');

export async function readMoverConstraints({ cluster, namespace, settings }: Run): Promise<MoverConstraints> {
  const limitRanges = (await unlessForbidden(cluster.list(LIMIT_RANGES, { namespace }))) ?? [];
  return { limitRanges, template: settings.moverTemplate };
}

/** A network filesystem caches file times, so a mover may not see from them what a pod on another node has written. */
export const verifyModeOf = (run: Run, replica: ReplicaPlan): Settings['verify'] =>
  recordOf(run.operation, replica).onSeveralNodes ? 'full' : run.settings.verify;
