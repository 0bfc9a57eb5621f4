import { formatPath, leavesOf, valueAt } from '../../../model/json.ts';
import { FIELD_MANAGER } from '../../../model/marks.ts';
import type { Metadata, StatefulSet } from '../../../model/objects.ts';
import { withChanges, type ClaimChange } from './change.ts';
import { REPLACE } from './marks.ts';

type ManagedFields = NonNullable<Metadata['managedFields']>;

/** The StatefulSet to create in place of `set`: all but its identity and status is kept. */
export function recreatedSetOf(set: StatefulSet, changes: ClaimChange[]): StatefulSet {
  const { status, ...successor } = withChanges(set, changes);
  const { uid, resourceVersion, generation, creationTimestamp, selfLink, ...metadata } = successor.metadata;
  return {
    ...successor,
    metadata: { ...metadata, finalizers: metadata.finalizers?.filter((name) => name !== REPLACE) },
  };
}

/** The places in which two StatefulSets' specs differ. */
export function specDifferences(one: StatefulSet, other: StatefulSet): string[] {
  const differing = [...leavesOf(one.spec), ...leavesOf(other.spec)].filter(
    ({ path }) => valueAt(one.spec, path) !== valueAt(other.spec, path),
  );
  return [...new Set(differing.map(({ path }) => formatPath(['spec', ...path])))];
}

/** Only the creator of a StatefulSet can have written its selector. */
const isOurCreation = ({ manager, fieldsV1 }: ManagedFields[number]): boolean =>
  manager === FIELD_MANAGER && valueAt(fieldsV1, ['f:spec', 'f:selector']) !== undefined;

/**
 * Creating the StatefulSet makes us the field manager of every field, so the owner's next server-side apply would
 * conflict. Returns the original managedFields plus those of later writers, or undefined if there is nothing to
 * restore.
 */
export function restoredManagers(set: StatefulSet, saved: StatefulSet): ManagedFields | undefined {
  const present = set.metadata.managedFields ?? [];
  if (!present.some(isOurCreation)) return undefined;
  const keyOf = ({ manager, operation, subresource }: ManagedFields[number]): string =>
    [manager, operation, subresource].join('/');
  const entries = [
    ...present.filter((entry) => !isOurCreation(entry)),
    ...(saved.metadata.managedFields ?? []).filter(({ subresource }) => subresource !== 'status'),
  ];
  const merged = [...new Map(entries.map((entry) => [keyOf(entry), entry])).values()];
  // The API server ignores an empty list, and takes one empty entry to mean none.
  return merged.length > 0 ? merged : [{}];
}
