import { newOperation } from '../../journal/history.ts';
import { bytesIn } from '../../journal/packing.ts';
import { claimForJournal, recordOf, withoutStatus } from '../../journal/progress.ts';
import type { Journal } from '../../journal/record.ts';
import { trimAndPack } from '../../journal/store.ts';
import { byName } from '../../model/cluster-state.ts';
import type { Finding } from '../../model/finding.ts';
import { replacesVolume } from '../../model/plan.ts';
import { formatBytes } from '../../model/quantity.ts';
import type { CheckInput } from '../plan/checks/check.ts';

/** A ConfigMap holds 1 MiB. */
const MOST_BYTES = 1_000_000;
/** For each replica's times, its volumes' names and its pod's UID. */
const BYTES_PER_REPLICA = 400;

/** Packs the journal as it will be at its fullest, so that no save fails while a replica is held. */
export function journalSizeFindings(
  journal: Journal,
  { snapshot, goal, settings, plan }: Omit<CheckInput, 'replicas'>,
): Finding[] {
  const claims = byName(snapshot.claims.filter(({ metadata }) => metadata.namespace === plan.namespace));
  const operation = newOperation(goal, settings, plan);
  for (const replica of plan.replicas) {
    for (const { claim: name } of replica.volumes.filter(replacesVolume)) {
      const claim = claims.get(name);
      if (claim) recordOf(operation, replica).swaps[name] = { claim: claimForJournal(claim), oldVolume: '' };
    }
  }
  if (plan.template) operation.template = { stage: 'replacing', oldUid: '', manifest: withoutStatus(snapshot.set) };
  const earlier = plan.undoes ? [...journal.history, ...(journal.operation ? [journal.operation] : [])] : [];
  const parked = journal.parked ?? (plan.undoes ? undefined : journal.operation);
  const fullest = { ...journal, savedManifest: withoutStatus(snapshot.set), operation, parked, history: earlier };
  const bytes = bytesIn(trimAndPack(fullest)) + plan.replicas.length * BYTES_PER_REPLICA;
  if (bytes <= MOST_BYTES) return [];
  return [
    {
      id: 'journal-too-large',
      severity: 'error',
      message: `The journal would grow to ${formatBytes(bytes)}, and a ConfigMap holds 1 MiB.`,
      fix: 'Select fewer replicas at a time with --replica, or remove large annotations or fields from the StatefulSet and its PVCs.',
    },
  ];
}
