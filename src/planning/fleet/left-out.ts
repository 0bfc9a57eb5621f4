// The StatefulSets that `-l` or `-A` selects, and that a command doesn't change because of the volumes that they have.
import type { SetRef } from '../../journal/lock.ts';
import type { Finding } from '../../model/finding.ts';
import type { Goal } from '../../model/goal.ts';
import { setKey } from '../../model/marks.ts';
import type { StatefulSet } from '../../model/objects.ts';
import { volumeNamesOf } from '../../model/replicas.ts';
import { volumeMismatch } from '../plan/selection.ts';

interface Reason {
  /** Completes "It". */
  reason: string;
  fix: string;
  /** It has nothing that the command could have been meant for. */
  isExpected?: boolean;
}

export type LeftOut = SetRef & Reason;

export function fleetMismatch(set: StatefulSet, goal: Goal): Reason | undefined {
  if (volumeNamesOf(set).length === 0) return { reason: 'has no volume with a PVC', fix: '', isExpected: true };
  const mismatch = volumeMismatch(set, goal);
  const isByName = goal.volumes?.some(({ name }) => name);
  return mismatch && isByName
    ? { ...mismatch, fix: 'To change its volumes, run the command with their names.' }
    : mismatch;
}

export const withoutClass = ({ namespace, name }: SetRef, { volumes = [] }: Goal): LeftOut => ({
  namespace,
  name,
  reason: `has no ${volumes[0]?.name === undefined ? '' : 'such '}volume of StorageClass ${volumes[0]?.fromClass}`,
  fix: '',
  isExpected: true,
});

/** One finding for each reason, which names every StatefulSet that it applies to. */
export const leftOutFindings = (sets: LeftOut[]): Finding[] =>
  [...Map.groupBy(sets, ({ reason }) => reason)].map(([reason, same]) => {
    const names = same.map(({ namespace, name }) => setKey(namespace, name)).join(', ');
    return {
      id: 'left-out',
      severity: same[0]?.isExpected ? 'info' : 'warning',
      message: `Left out: ${names}. ${same.length > 1 ? 'Each' : 'It'} ${reason}.`,
      fix: same[0]?.fix ?? '',
    };
  });
