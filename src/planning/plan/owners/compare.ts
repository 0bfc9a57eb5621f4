import { isDeepStrictEqual } from 'node:util';
import { isRecord, valueAt, type FieldPath } from '../../../model/json.ts';
import type { ClaimTemplate, CustomObject } from '../../../model/objects.ts';
import { CLASS_ANNOTATION } from '../../../model/replicas.ts';
import { FIELDS, isSame, shapeOf, type TemplateField } from './change.ts';
import type { Operator } from './operators.ts';

/** An absent value removes the field. */
export interface Edit {
  path: FieldPath;
  value?: unknown;
}

/** What the operator or the API server fills in. */
const SPEC_DEFAULTS = { accessModes: ['ReadWriteOnce'], volumeMode: 'Filesystem' };

const isMap = (value: unknown): value is Record<string, unknown> => isRecord(value) && !Array.isArray(value);

/** The API server tells an empty map or list from none at all no more than we do. */
const isNothing = (value: unknown): boolean =>
  value === undefined || value === null || (isRecord(value) && Object.values(value).every(isNothing));

function differences(path: FieldPath, stated: unknown, wanted: unknown): Edit[] {
  if (isNothing(stated) && isNothing(wanted)) return [];
  // A JSON patch, which a place in a list needs, makes no missing parents.
  const mayDescend = isMap(stated) || !path.some((key) => typeof key === 'number');
  // What is left of a selector without its labels still keeps a provisioner from making the volume.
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
  // Left out, the name is the operator's choice.
  const isNamed = !stated('name') || stated('name') === name;
  const maps = Object.entries({ labels, annotations }).flatMap(([key, values = {}]) => {
    const isUsers = ([each]: [string, string]): boolean =>
      operator.copiesMetadata ?? (each === CLASS_ANNOTATION || valueAt(stated(key), [each]) !== undefined);
    return differences([...path, key], stated(key), Object.fromEntries(Object.entries(values).filter(isUsers)));
  });
  return isNamed ? maps : [{ path: [...path, 'name'], value: name }, ...maps];
}

/** What makes the claim that a resource embeds equal to a claim template, whichever of the two has a field. */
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

/** The same for a resource with fields of its own. */
export function fieldEdits(
  resource: CustomObject,
  paths: Partial<Record<TemplateField, FieldPath>>,
  template: ClaimTemplate,
): Edit[] {
  return FIELDS.flatMap((field) => {
    const path = paths[field];
    const value = shapeOf(template)[field] || undefined;
    return !path || isSame(field, String(valueAt(resource, path) ?? '') || undefined, value) ? [] : [{ path, value }];
  });
}
