import { isDeepStrictEqual } from 'node:util';
import { isRecord, withoutNulls } from '../../../model/json.ts';
import type { FieldDifference } from '../../../model/manifest.ts';
import type { Claim, ClaimTemplate, StatefulSet } from '../../../model/objects.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { templateNamesOf, templatesOf } from '../../../model/replicas.ts';

type Difference = Omit<FieldDifference, 'kind' | 'name'>;

const isMap = (value: unknown): value is Record<string, unknown> => isRecord(value) && !Array.isArray(value);

/** The API server takes an empty list for an absent one. */
const orAbsent = (value: unknown): unknown => (Array.isArray(value) && value.length === 0 ? undefined : value);

function isEqual(field: string, from: unknown, to: unknown): boolean {
  const isSize = /\.resources\.(requests|limits)\.storage$/.test(field) && from !== undefined && to !== undefined;
  return isSize ? bytesOf(String(from)) === bytesOf(String(to)) : isDeepStrictEqual(orAbsent(from), orAbsent(to));
}

/** Maps are compared key by key, and a list as one value. */
function differencesAt(field: string, from: unknown, to: unknown): Difference[] {
  if (!isMap(from) && !isMap(to)) return isEqual(field, from, to) ? [] : [{ field, from, to }];
  const [before = {}, after = {}] = [from, to].map((each) => (isMap(each) ? each : {}));
  const keys = Object.keys({ ...before, ...after }).sort();
  const inside = keys.flatMap((key) => differencesAt(`${field}.${key}`, before[key], after[key]));
  // An empty selector is not the same as none: it stops dynamic provisioning.
  const isOnlyPresence = inside.length === 0 && field.endsWith('.selector') && isMap(from) !== isMap(to);
  return isOnlyPresence ? [{ field, from, to }] : inside;
}

/** Leaves out what the API server adds to a volumeClaimTemplate. */
function statedPartOf({ metadata = {}, spec }: ClaimTemplate): object {
  const { name, namespace, labels, annotations, finalizers, ownerReferences } = metadata;
  return {
    metadata: { name, namespace: namespace || undefined, labels, annotations, finalizers, ownerReferences },
    spec,
  };
}

function templateDifferences(live: StatefulSet, wanted: StatefulSet, renames: Record<string, string>): Difference[] {
  const FIELD = 'spec.volumeClaimTemplates';
  const [before, after] = [templateNamesOf(live), templateNamesOf(wanted)];
  const nameAfter = (name: string): string => (Object.hasOwn(renames, name) && renames[name]) || name;
  const wantedOf = (name: string): ClaimTemplate | undefined => templatesOf(wanted)[after.indexOf(nameAfter(name))];
  const summaryOf = ({ spec }: ClaimTemplate): unknown => withoutNulls(spec);

  const changed = templatesOf(live).flatMap((template): Difference[] => {
    const name = template.metadata?.name ?? '';
    const [field, match] = [`${FIELD}[${name}]`, wantedOf(name)];
    if (!match) return [{ field, from: summaryOf(template) }];
    return differencesAt(field, statedPartOf(template), statedPartOf(match));
  });
  const kept = before.map(nameAfter).filter((name) => after.includes(name));
  const added = templatesOf(wanted)
    .filter(({ metadata }) => !kept.includes(metadata?.name ?? ''))
    .map((template) => ({ field: `${FIELD}[${template.metadata?.name}]`, to: summaryOf(template) }));
  const isReordered = String(kept) !== String(after.filter((name) => kept.includes(name)));
  return [
    ...changed,
    ...added,
    ...(isReordered ? [{ field: `${FIELD}[*].metadata.name`, from: before, to: after }] : []),
  ];
}

/** The immutable fields that differ. `wanted` has the API server's defaults filled in. */
export function setDifferences(
  live: StatefulSet,
  wanted: StatefulSet,
  renames: Record<string, string> = {},
): FieldDifference[] {
  const fieldsOf = ({ spec }: StatefulSet): object => ({
    selector: spec.selector,
    serviceName: spec.serviceName || undefined,
    podManagementPolicy: spec.podManagementPolicy,
  });
  return [
    ...differencesAt('spec', fieldsOf(live), fieldsOf(wanted)),
    ...templateDifferences(live, wanted, renames),
  ].map((difference) => ({ kind: 'StatefulSet', name: live.metadata.name, ...difference }));
}

/** Only the fields that the manifest states count: Kubernetes fills in a PVC's StorageClass and volumeName. */
export function claimDifferences(live: Claim, wanted: Claim): FieldDifference[] {
  return differencesAt('spec', live.spec, wanted.spec)
    .filter(({ field, to }) => to !== undefined && !(field === 'spec.volumeName' && to === ''))
    .map((difference) => ({ kind: 'PersistentVolumeClaim', name: live.metadata.name, ...difference }));
}
