import type { Volume } from '../../model/objects.ts';
import { namesOf } from '../../model/snapshot.ts';
import { listOf } from '../../model/wording.ts';
import { finding } from '../catalog.ts';
import { verb, type Rule } from './case.ts';

/** A kept volume that `cleanup` has handed to its driver. */
export const awaitsDeletion = ({ spec, status }: Volume): boolean =>
  spec.persistentVolumeReclaimPolicy === 'Delete' && status?.phase !== 'Bound';

export const deletionsPending: Rule = (subject) => {
  const names = namesOf(subject.kept.filter(awaitsDeletion));
  if (names.length === 0) return [];
  const message = `${listOf(names)} ${verb(names, 'is', 'are')} to be deleted, and the driver has not finished that.`;
  const fix = ['It keeps trying. See what it says:', subject.kubectl('describe', 'pv', ...names)];
  return [finding('deletion-pending', 'warning', message, ...fix)];
};
