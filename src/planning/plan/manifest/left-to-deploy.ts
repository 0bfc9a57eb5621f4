import { isRecord, valueAt } from '../../../model/json.ts';
import type { StatefulSet } from '../../../model/objects.ts';
import { millisOf, parseQuantity } from '../../../model/quantity.ts';

const QUANTITY = /\.(requests|limits|overhead)\.|\.(sizeLimit|divisor)$/;

/** The API server doesn't store these. */
const isUnset = (value: unknown): boolean => (isRecord(value) ? Object.values(value).every(isUnset) : !value);

function isSameScalar(field: string, stated: unknown, live: unknown): boolean {
  // An empty string leaves the default to the API server, as in `imagePullPolicy: ""`.
  if (stated === live || (stated === '' && !/\.value$|\.(labels|annotations)\./.test(field))) return true;
  const isQuantity = QUANTITY.test(field) && parseQuantity(String(stated)) !== undefined;
  return isQuantity && millisOf(String(stated)) === millisOf(String(live));
}

/** The cluster has defaults in the fields that a manifest leaves out, so only those that it states are compared. */
function differingFields(field: string, stated: unknown, live: unknown): string[] {
  if (stated === undefined) return [];
  if (live === undefined) return isUnset(stated) ? [] : [field];
  if (!isRecord(stated)) return isSameScalar(field, stated, live) ? [] : [field];
  if (!Array.isArray(stated)) {
    return Object.keys(stated).flatMap((key) => differingFields(`${field}.${key}`, stated[key], valueAt(live, [key])));
  }
  const namesOf = (list: unknown[]): string => String(list.map((item) => valueAt(item, ['name'])));
  if (!Array.isArray(live) || live.length !== stated.length || namesOf(live) !== namesOf(stated)) return [field];
  return stated.flatMap((item, index) =>
    isRecord(item)
      ? differingFields(`${field}[${valueAt(item, ['name']) ?? index}]`, item, live[index])
      : item === live[index]
        ? []
        : field,
  );
}

/** The mutable fields in which the manifest differs from `planned`, the StatefulSet as `apply` will leave it. */
export function fieldsLeftToDeploy(manifest: StatefulSet, planned: StatefulSet): string[] {
  const { selector, serviceName, podManagementPolicy, volumeClaimTemplates, ...mutable } = manifest.spec;
  const { labels, annotations } = manifest.metadata;
  const fields = [
    ...differingFields('spec', mutable, planned.spec),
    ...differingFields('metadata', { labels, annotations }, planned.metadata),
  ];
  return [...new Set(fields)];
}
