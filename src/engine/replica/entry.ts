import { holdIdOf, podsAtTurn } from '../../journal/hold-state.ts';
import type { Phase } from '../../journal/phase.ts';
import { totalBytes } from '../../journal/progress.ts';
import type { ReplicaStep } from '../../model/events.ts';
import { copies } from '../../model/plan.ts';
import { finalPassText } from '../../model/quantity.ts';
import { isOnSeveralNodes, isStatefulSet } from '../../model/workload.ts';
import type { Run } from '../context/run.ts';
import type { Observation } from './observe.ts';
import type { Turn } from './turn.ts';

/** Sets the journal fields that are saved together with a new phase. */
export function noteEntry(run: Run, turn: Turn, phase: Phase, seen: Observation): void {
  const { replica, record, plan, steering, around = [] } = turn;
  const { pod, set, facts } = seen;
  if (record.phase === 'pending' && phase === 'stopping' && set) {
    record.holdId = holdIdOf(pod, set);
    record.wasServing = facts.serves;
    if (!isStatefulSet(replica.name)) record.pods = podsAtTurn(replica, around);
    record.onSeveralNodes = isOnSeveralNodes(around, replica.name) || undefined;
    // If the replica is still down from an earlier try, its downtime keeps counting from that stop.
    if (facts.serves) record.stoppedAt = Date.now();
  }
  if (phase === 'syncing' && plan.newVolumes !== 'none') record.frozenAt = record.stoppedAt ?? Date.now();
  if (phase === 'syncing' && record.stoppedAt && !facts.inherited) {
    record.stopSeconds = (Date.now() - record.stoppedAt) / 1000;
  }
  if (phase === 'releasing' && steering?.cordon.length) run.operation.cordons = true;
  if (phase === 'restoring' || phase === 'pending') record.escaped = undefined;
  if (record.phase === 'confirming' && phase === 'pending' && plan.newVolumes !== 'none') record.onlyMoves = true;
}

/** Reports the phase that a turn has just entered from `former`. */
export function announce(run: Run, { replica, record }: Turn, former: Phase): void {
  const [verified = 0, read] = [totalBytes(record, 'verifiedBytes'), totalBytes(record, 'readBytes')];
  const steps: Partial<Record<Phase, [step: ReplicaStep, detail?: string]>> = {
    fencing: ['swapping'],
    withdrawing: ['restoring'],
    restoring: former === 'withdrawing' ? undefined : ['restoring'],
    pending: ['queued', former === 'restoring' ? 'back as it was' : undefined],
    done: ['done', copies(replica) || verified > 0 ? finalPassText(verified, read) : undefined],
    skipped: ['unchanged', 'scaled away'],
  };
  const [step, detail] = steps[record.phase] ?? [];
  if (step) run.emit({ type: 'step', replica: replica.name, step, detail });
}
