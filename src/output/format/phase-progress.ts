import type { ReplicaStep } from '../../model/events.ts';
import type { WorkPhase } from '../../planning/plan/work-phases.ts';

/** How far a replica is through its phases. */
export interface PhaseProgress {
  phases: WorkPhase[];
  /** How many of them are finished. */
  passed: number;
}

export const PHASE_WORDS: Partial<Record<WorkPhase, string>> = {
  ahead: 'copy ahead',
  'in-place': 'in place',
  sync: 'final pass',
};

const PHASE_OF: Partial<Record<ReplicaStep, WorkPhase>> = {
  provisioning: 'ahead',
  copying: 'ahead',
  snapshotting: 'ahead',
  expanding: 'in-place',
  modifying: 'in-place',
  stopping: 'stop',
  'final-copy': 'sync',
  'final-snapshot': 'sync',
  'from-snapshot': 'sync',
  swapping: 'swap',
  starting: 'start',
  settling: 'confirm',
};

/** A step that belongs to no phase, such as the gate, changes nothing. */
export function phaseProgressAt({ phases, passed }: PhaseProgress, step: ReplicaStep): PhaseProgress {
  const ahead = Number(phases[0] === 'ahead');
  const index = phases.findIndex((phase) => phase === PHASE_OF[step]);
  if (step === 'done') return { phases, passed: phases.length };
  if (step === 'prepared') return { phases, passed: ahead };
  if (step === 'queued' || step === 'restoring') return { phases, passed: Math.min(passed, ahead) };
  return { phases, passed: index < 0 ? passed : index };
}

/** When the pod is Ready again, its `start` phase is finished. */
export const phaseProgressOnceReady = ({ phases, passed }: PhaseProgress): PhaseProgress => ({
  phases,
  passed: phases[passed] === 'start' ? passed + 1 : passed,
});
