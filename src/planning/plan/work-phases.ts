import { changesInPlace, isStaged, replacesVolume, type ReplicaPlan } from '../../model/plan.ts';

/** The parts of a replica's work, as the user would name them. */
export type WorkPhase = 'ahead' | 'in-place' | 'stop' | 'sync' | 'swap' | 'start' | 'confirm';

export function phasesOf(replica: ReplicaPlan): WorkPhase[] {
  const stages = replica.volumes.some(isStaged);
  const restarts = replica.restart && replica.state !== 'absent';
  const has: Record<WorkPhase, boolean> = {
    ahead: stages,
    'in-place': replica.volumes.some(changesInPlace),
    stop: restarts,
    sync: stages,
    swap: replica.volumes.some(replacesVolume),
    start: restarts,
    confirm: restarts,
  };
  return (Object.keys(has) as WorkPhase[]).filter((phase) => has[phase]);
}
