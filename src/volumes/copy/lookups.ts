import { LIMIT_RANGES } from '../../cluster/kinds.ts';
import { unlessForbidden } from '../../inventory/read.ts';
import type { Terms } from '../../plan/mover-resources.ts';
import type { ReplicaPlan, VolumePlan } from '../../plan/plan.ts';
import type { Run } from '../../run/run.ts';

export type CopiedVolume = VolumePlan & { action: 'copy' };

export const copiedVolumesOf = (replica: ReplicaPlan): CopiedVolume[] =>
  replica.volumes.filter((volume) => volume.action === 'copy');

export async function readTerms({ cluster, namespace, settings }: Run): Promise<Terms> {
  const limitRanges = (await unlessForbidden(cluster.list(LIMIT_RANGES, { namespace }))) ?? [];
  return { limitRanges, template: settings.moverTemplate };
}
