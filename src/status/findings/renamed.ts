import { parseJson, valueAt } from '../../model/json.ts';
import { pluginCommand } from '../../model/command-line.ts';
import type { Finding } from '../../model/finding.ts';
import {
  describeTarget,
  describeTransfer,
  otherEndOf,
  STOPPED_FOR,
  transferIn,
  type RenameTarget,
} from '../../model/rename.ts';
import { splitSetKey } from '../../model/workload.ts';
import { finding } from '../catalog.ts';
import { podsIn } from '../inventory/grouping.ts';
import { operations, origin, waysOutOf } from './operations.ts';
import { existingClaimsOf, lines, type RuleContext } from './rule.ts';

function unfinished(subject: RuleContext): Finding[] | undefined {
  const [record, { operation }] = [subject.entry?.journal?.operation, subject.status];
  const transfer = record && transferIn(record.plan);
  if (!transfer || !operation) return undefined;
  if (operation.state === 'running') return operations(subject);
  const message = lines(
    `${origin(subject, operation)} is unfinished: ${describeTransfer(transfer)}.`,
    record.isRebinding && 'Its pods may be stopped under both names.',
  );
  return [
    finding(
      'operation-unfinished',
      record.isRebinding ? 'error' : 'warning',
      message,
      ...waysOutOf(subject, 'To finish it:'),
    ),
  ];
}

/** The name that has the data now, if a rename has left this one without any. */
function otherNameOf(subject: RuleContext): RenameTarget | undefined {
  const { exists, set, entry, replicas, status } = subject;
  const noted = valueAt(parseJson(set?.metadata.annotations?.[STOPPED_FOR]), ['otherName']);
  if (exists && typeof noted === 'string') return splitSetKey(noted);
  const rename = entry?.journal?.history.at(-1)?.plan.rename;
  const hasData = existingClaimsOf(replicas).some(({ claim }) => claim.status?.phase === 'Bound');
  return rename && !exists && !hasData && !status.operation ? otherEndOf(rename, subject) : undefined;
}

/**
 * During a rename, and under the name that it has left, missing pods and Lost PVCs are intended. These findings then
 * take the place of those about pods and PVCs. Undefined otherwise.
 */
export function renameFindings(subject: RuleContext): Finding[] | undefined {
  const [open, other] = [unfinished(subject), otherNameOf(subject)];
  if (open ?? !other) return open;
  const { exists, set, survey, plugin, entry } = subject;
  const there = pluginCommand(
    { namespace: other.namespace, connectionFlags: survey.connectionFlags },
    'status',
    other.name,
  );
  const hasEnded = entry?.journal?.history.at(-1)?.plan.rename !== undefined;
  const isScaledUp = exists && ((set?.spec.replicas ?? 0) > 0 || podsIn(subject).length > 0);
  const message = lines(
    hasEnded
      ? `A rename has given its PVs to ${describeTarget(other)}.`
      : `It was scaled to zero for a rename, whose other name is ${describeTarget(other)}.`,
    isScaledUp && "Something has scaled it up again. Its pods can't start on PVCs that have no PV.",
  );
  const cleanup =
    exists && hasEnded
      ? ['Once nothing deploys this name any more, to delete what is left of it:', plugin('cleanup')]
      : [];
  return [
    finding(
      'renamed',
      isScaledUp || !hasEnded ? 'warning' : 'info',
      message,
      'To see the other name:',
      there,
      ...cleanup,
    ),
  ];
}
