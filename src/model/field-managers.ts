import { isRecord, parseJson, valueAt } from './json.ts';
import { FIELD_MANAGER } from './marks.ts';
import type { Claim, Labels, Metadata } from './objects.ts';

// A create or a patch makes us the manager of the fields that it writes, and the next server-side apply by Helm or
// kubectl then conflicts with us. Only a second write can undo that. So the first write also saves the PVC's field
// managers in an annotation, where any later process finds them.

type Entry = NonNullable<Metadata['managedFields']>[number];

/** Annotation on a PVC that we created or patched: JSON, with the field managers that must still be restored. */
const SAVED_MANAGERS = 'sts-storage/field-managers';

const NEVER_RESTORED = [FIELD_MANAGER, 'kube-controller-manager', 'kube-scheduler'];

const isDeployer = ({ manager = '', subresource, operation, fieldsV1 }: Entry): boolean =>
  !subresource &&
  !NEVER_RESTORED.includes(manager) &&
  (operation === 'Apply' || valueAt(fieldsV1, ['f:spec']) !== undefined);

function union(one: unknown, other: unknown): unknown {
  if (!isRecord(one) || !isRecord(other)) return one ?? other;
  return Object.fromEntries(Object.keys({ ...one, ...other }).map((key) => [key, union(one[key], other[key])]));
}

/** One entry for each manager, with all of the fields that it has in any of these. */
function merged(entries: Entry[]): Entry[] {
  const groups = Map.groupBy(entries, ({ manager, operation, subresource }) =>
    [manager, operation, subresource].join(),
  );
  return [...groups.values()].map((group) => group.reduce((all, entry) => union(all, entry) as Entry));
}

function savedOn({ annotations }: Metadata): Entry[] {
  const saved = parseJson(annotations?.[SAVED_MANAGERS]);
  return (Array.isArray(saved) ? (saved as unknown[]) : []).filter(
    (entry): entry is Entry => valueAt(entry, ['fieldsType']) === 'FieldsV1' && isDeployer(entry as Entry),
  );
}

/**
 * The field managers of the tools that deploy the PVC. A PVC that the StatefulSet controller created usually has none.
 */
export function deployersOf({ metadata }: Claim): Entry[] | undefined {
  const entries = merged([...(metadata.managedFields ?? []).filter(isDeployer), ...savedOn(metadata)]);
  return entries.length > 0 ? entries : undefined;
}

/** The annotation for a write that takes fields from the PVC's managers. `except` are fields of the spec. */
export function savingManagers(claim: Claim, except: string[] = []): Labels | undefined {
  const entries = deployersOf(claim);
  const omit = (key: string, value: unknown): unknown => (except.includes(key.slice('f:'.length)) ? undefined : value);
  return entries && { [SAVED_MANAGERS]: JSON.stringify(entries, omit) };
}

/** The patch that gives a PVC its saved field managers back, if it has any. */
export function withManagersRestored({ metadata }: Claim): object | undefined {
  if (metadata.annotations?.[SAVED_MANAGERS] === undefined) return undefined;
  const others = (metadata.managedFields ?? []).filter(({ manager }) => manager !== FIELD_MANAGER);
  const entries = merged([...others, ...savedOn(metadata)]);
  // The API server ignores an empty list, and takes one empty entry to mean none.
  return { metadata: { managedFields: entries.length > 0 ? entries : [{}], annotations: { [SAVED_MANAGERS]: null } } };
}
