import { isDeepStrictEqual } from 'node:util';
import { isRecord, valueAt, type FieldPath } from '../../../model/json.ts';
import type { ClaimTemplate, CustomObject } from '../../../model/objects.ts';
import { CLASS_ANNOTATION } from '../../../model/replicas.ts';
import { FIELDS, isSame, storageFieldsOf, type TemplateField } from './change.ts';
import type { Operator } from './operators.ts';

/** An absent value removes the field. */
export interface Edit {
  path: FieldPath;
  value?: unknown;
}

/** What the operator or the API server fills in. */
const SPEC_DEFAULTS = { accessModes: ['ReadWriteOnce'], volumeMode: 'Filesystem' };

const isMap = (value: unknown): value is Record<string, unknown> => isRecord(value) && !Array.isArray(value);

/** Like the API server, treats an empty map or list the same as a missing one. */
const isNothing = (value: unknown): boolean =>
  value === undefined || value === null || (isRecord(value) && Object.values(value).every(isNothing));

function differences(path: FieldPath, stated: unknown, wanted: unknown): Edit[] {
  if (isNothing(stated) && isNothing(wanted)) return [];
  // A path through a list needs a JSON patch, and a JSON patch doesn't create missing parent fields.
  const mayDescend = isMap(stated) || !path.some((key) => typeof key === 'number');
  // Remove the whole selector: even an empty one stops dynamic provisioning.
  if (path.at(-1) === 'selector' && wanted === undefined) return [{ path }];
  if (mayDescend && [stated, wanted].every((value) => isMap(value) || isNothing(value))) {
    const keys = Object.keys({ ...(wanted as object), ...(stated as object) });
    return keys.flatMap((key) => differences([...path, key], valueAt(stated, [key]), valueAt(wanted, [key])));
  }
  const isQuantity = path.at(-3) === 'resources' && !isNothing(stated) && !isNothing(wanted);
  const isEqual = isQuantity ? isSame('size', String(stated), String(wanted)) : isDeepStrictEqual(stated, wanted);
  return isEqual ? [] : [{ path, value: wanted }];
}

function metadataEdits(resource: CustomObject, path: FieldPath, template: ClaimTemplate, operator: Operator): Edit[] {
  const { name = '', labels, annotations } = template.metadata ?? {};
  const stated = (key: string): unknown => valueAt(resource, [...path, key]);
  // If the custom resource gives no name, the operator chooses one.
  const isNamed = !stated('name') || stated('name') === name;
  const maps = Object.entries({ labels, annotations }).flatMap(([key, values = {}]) => {
    const isUsers = ([each]: [string, string]): boolean =>
      operator.copiesMetadata ?? (each === CLASS_ANNOTATION || valueAt(stated(key), [each]) !== undefined);
    return differences([...path, key], stated(key), Object.fromEntries(Object.entries(values).filter(isUsers)));
  });
  return isNamed ? maps : [{ path: [...path, 'name'], value: name }, ...maps];
}

/**
 * The edits that make the PVC template in a custom resource equal to a volumeClaimTemplate. Fields are added, changed
 * or removed.
 */
export function claimEdits(
  resource: CustomObject,
  path: FieldPath,
  template: ClaimTemplate,
  operator: Operator,
): Edit[] {
  const stated = valueAt(resource, [...path, 'spec']);
  const filled = (spec: unknown): object => ({ ...SPEC_DEFAULTS, ...(spec as object) });
  return [
    ...metadataEdits(resource, [...path, 'metadata'], template, operator),
    ...differences([...path, 'spec'], filled(stated), filled(template.spec)),
  ];
}

/** Like `claimEdits`, for a custom resource that has its own fields for the size, StorageClass and so on. */
export function fieldEdits(
  resource: CustomObject,
  paths: Partial<Record<TemplateField, FieldPath>>,
  template: ClaimTemplate,
): Edit[] {
  return FIELDS.flatMap((field) => {
    const path = paths[field];
    const value = storageFieldsOf(template)[field] || undefined;
    return !path || isSame(field, String(valueAt(resource, path) ?? '') || undefined, value) ? [] : [{ path, value }];
  });
}
