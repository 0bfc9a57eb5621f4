import { formatPath, leavesOf, type FieldPath } from '../../../model/json.ts';
import { changedFields, isSame, type ClaimChange, type TemplateField } from './change.ts';
import type { Edit } from './compare.ts';

export const KEYS: Record<TemplateField, RegExp> = {
  size: /(size|storage|capacity)$/i,
  storageClass: /storage_?class(_?name)?$|(storage|persistence)\.class$/i,
  accessMode: /access_?mode(s\[0\])?$/i,
  attributesClass: /attributes_?class(_?name)?$/i,
};

function holds(field: TemplateField, value: unknown, old: string | undefined): boolean {
  if (field === 'size') return typeof value === 'string' && isSame(field, value, old);
  return (value || undefined) === (old || undefined);
}

/**
 * Guesses which fields of an unknown operator's custom resource hold the old values. The result is only shown as a
 * hint, and is empty unless each changed value matches exactly one field.
 */
export function guessEdits(document: unknown, changes: ClaimChange[], root: FieldPath = []): Edit[] {
  const leaves = leavesOf(document, root);
  const guesses = changes.flatMap((change) =>
    changedFields(change).map((field) =>
      leaves
        .filter(({ path, value }) => KEYS[field].test(formatPath(path)) && holds(field, value, change.from[field]))
        .map(({ path }) => ({ path, value: change.to[field] })),
    ),
  );
  const edits = guesses.flat();
  const distinct = new Set(edits.map(({ path }) => formatPath(path))).size === edits.length;
  return distinct && guesses.every((places) => places.length === 1) ? edits : [];
}
