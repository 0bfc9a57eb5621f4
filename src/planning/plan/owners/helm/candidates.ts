import { formatPath, leavesOf, valueAt, type FieldPath } from '../../../../model/json.ts';
import { isSame, type ClaimChange, type Field } from '../change.ts';
import { KEYS } from '../guess.ts';
import { isInScope, likelihoodFor, referencesOf } from './likelihood.ts';
import type { Release, Rendered } from './release.ts';

/** Bitnami's charts, and those modelled on them, let it win over a volume's own class. */
const OVERRIDING_CLASS = ['global', 'storageClass'];
const IN_CLAIM_SPEC = ['resources', 'requests', 'storage'];
const CLAIM_FIELDS: Partial<Record<Field, string>> = {
  storageClass: 'storageClassName',
  attributesClass: 'volumeAttributesClassName',
};

type Subject = Pick<ClaimChange, 'template' | 'from'>;

/** The values that hold what the template has, the likeliest first. */
function holders(release: Release, rendered: Rendered, { template, from }: Subject, field: Field): FieldPath[] {
  const likelihoodOf = likelihoodFor(release, rendered, template);
  return leavesOf(release.values)
    .filter(({ value }) => value && isSame(field, String(value), from[field]))
    .filter(({ path }) => KEYS[field].test(formatPath(path)) && isInScope(release, rendered, path))
    .map(({ path }) => ({ path, likelihood: likelihoodOf(path) }))
    .sort((a, b) => b.likelihood - a.likelihood)
    .map(({ path }) => path);
}

/** A class is often unset, and then has no value to be known by. Its place is beside the size. */
function besideSize(release: Release, rendered: Rendered, size: FieldPath, field: Field): FieldPath | undefined {
  if (formatPath(size.slice(-IN_CLAIM_SPEC.length)) === formatPath(IN_CLAIM_SPEC)) {
    const key = CLAIM_FIELDS[field];
    return key ? [...size.slice(0, -IN_CLAIM_SPEC.length), key] : undefined;
  }
  const parent = size.slice(0, -1);
  const known = [
    ...referencesOf(release, rendered),
    ...leavesOf(valueAt(release.values, parent), parent).map(({ path }) => path),
  ];
  const found = known.find(
    (path) => formatPath(path.slice(0, -1)) === formatPath(parent) && KEYS[field].test(formatPath(path)),
  );
  return found ?? (field === 'storageClass' ? [...parent, 'storageClass'] : undefined);
}

/** The values that may be behind one field of a claim template, the likeliest first. */
export function candidatesFor(release: Release, rendered: Rendered, subject: Subject, field: Field): FieldPath[] {
  const sizes = holders(release, rendered, subject, 'size');
  if (field === 'size') return sizes;
  const old = subject.from[field];
  const beside = sizes[0] && besideSize(release, rendered, sizes[0], field);
  const stated = beside && valueAt(release.values, beside);
  const all = [
    field === 'storageClass' && old && valueAt(release.values, OVERRIDING_CLASS) === old ? [OVERRIDING_CLASS] : [],
    // In many charts, a class of "-" stands for the empty one.
    beside && (!stated || stated === (old === '' ? '-' : old)) ? [beside] : [],
    holders(release, rendered, subject, field),
  ].flat();
  return [...new Map(all.map((path) => [formatPath(path), path])).values()];
}
