import type { ReplicaPlan, VolumePlan } from '../../model/plan.ts';
import type { CopyTime } from '../../mover/spec/copy-time.ts';
import type { Run } from '../context/run.ts';
import { copy } from './copy/method.ts';
import { expand } from './expand/method.ts';
import type { PrepareDepth, TurnHooks, VolumeMethod } from './method.ts';
import { modify } from './modify/method.ts';
import { rebuild } from './rebuild/method.ts';
import { revert } from './revert/method.ts';
import { snapshot } from './snapshot/method.ts';

/** Hooks are called in this order. */
export const METHODS: Record<VolumePlan['action'], VolumeMethod> = {
  keep: {},
  modify,
  expand,
  copy,
  snapshot,
  rebuild,
  revert,
};

export const methodsOf = ({ volumes }: ReplicaPlan): VolumeMethod[] =>
  Object.entries(METHODS).flatMap(([name, method]) => (volumes.some(({ action }) => action === name) ? method : []));

export async function eachMethod(run: Run, replica: ReplicaPlan, hook: keyof TurnHooks): Promise<void> {
  for (const method of methodsOf(replica)) await method[hook]?.(run, replica);
}

export async function everyMethod(run: Run, hook: 'inUse' | 'cleanUp'): Promise<void> {
  for (const method of Object.values(METHODS)) await method[hook]?.(run);
}

export const needsPreparing = (replica: ReplicaPlan): boolean => methodsOf(replica).some(({ prepare }) => prepare);

/** Resolves to the downtime that these volumes will add to the replica's turn, if any. */
export async function prepareVolumes(
  run: Run,
  replica: ReplicaPlan,
  depth: PrepareDepth,
): Promise<CopyTime | undefined> {
  let time: CopyTime | undefined;
  for (const method of methodsOf(replica)) time = (await method.prepare?.(run, replica, depth)) ?? time;
  return time;
}
