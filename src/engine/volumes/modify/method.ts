import type { VolumeMethod } from '../method.ts';
import { ensureModified } from './modify.ts';

export const modify: VolumeMethod = { inUse: ensureModified };
