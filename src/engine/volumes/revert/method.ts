import { swapsOf, type Swap } from '../../../journal/progress.ts';
import type { VolumeMethod } from '../method.ts';
import { ensureKept } from '../retain.ts';

const keptVolumeOf = ({ plan }: Swap): string => (plan.action === 'revert' ? plan.volume : '');

/** Binds the PVC to a PV that an earlier operation kept. */
export const revert: VolumeMethod = {
  async prepare(run, replica) {
    for (const swap of swapsOf(run.operation, replica).filter(keptVolumeOf)) swap.record.newVolume = keptVolumeOf(swap);
    return undefined;
  },
  target: async (_, swap) => keptVolumeOf(swap),
  async discard(run, replica) {
    for (const swap of swapsOf(run.operation, replica).filter(keptVolumeOf)) {
      await ensureKept(run, keptVolumeOf(swap), swap.plan.claim);
    }
  },
};
