import type { VolumeMethod } from '../method.ts';
import { ensureGrownInUse } from './online.ts';
import { growingOf } from './request.ts';
import { awaitGrownAtMount, ensureGrownDetached, ensureParkedMoversGone } from './restarting.ts';

export const expand: VolumeMethod = {
  inUse: ensureGrownInUse,
  async whileStopped(run, replica) {
    await ensureParkedMoversGone(run, replica);
    await ensureGrownDetached(run, replica);
  },
  afterStart: (run, replica) => awaitGrownAtMount(run, growingOf(replica)),
};
