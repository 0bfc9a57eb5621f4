import { formatPath, leavesOf, valueAt, type FieldPath } from '../../../../model/json.ts';
import { isSame, type ClaimChange, type TemplateField } from '../change.ts';
import { KEYS } from '../guess.ts';
import { isClaim, type Release, type Rendered } from './release.ts';

/** Words that are too common in storage keys to distinguish one volume from another. */
const PLAIN = new Set(
  'persistence persistent storage volume claim template pvc spec resource request size capacity class name'.split(' '),
);

const wordsOf = (text: string): string[] =>
  text
    .replace(/([a-z\d])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z]+/)
    .map((word) => word.replace(/s$/, ''))
    .filter((word) => word !== '' && !PLAIN.has(word));

/** `read` goes with `readReplicas`, and `storegateway` with `store-gateway`. */
const isAlike = (one: string, other: string): boolean =>
  one === other || (Math.min(one.length, other.length) >= 4 && (one.startsWith(other) || other.startsWith(one)));

/** The keys above the values of the subchart that has this file. */
const scopeOf = ({ file }: Rendered): string[] =>
  [...file.matchAll(/(?<=^|\/)charts\/([^/]+)(?=\/)/g)].map(([, subchart = '']) => subchart);

/** Whether the chart that renders the StatefulSet can see this value at all. */
function isInScope({ subcharts }: Release, rendered: Rendered, path: FieldPath): boolean {
  const scope = scopeOf(rendered);
  return scope.length > 0 ? scope.every((key, index) => path[index] === key) : !subcharts.includes(String(path[0]));
}

/** What the object's own file refers to, from its volumeClaimTemplates or PVC on: `.Values.a.b` gives `['a', 'b']`. */
function referencesOf({ files }: Release, { file, set }: Rendered): string[][] {
  const text = files.get(file) ?? '';
  const start = text.indexOf(isClaim(set) ? 'PersistentVolumeClaim' : 'volumeClaimTemplates');
  const found = start < 0 ? [] : [...text.slice(start).matchAll(/\.Values\.([\w.]+)/g)];
  return found.map(([, path = '']) => path.split('.'));
}

const isSwitchedOff = (values: unknown, path: FieldPath): boolean =>
  path.some((_, length) => valueAt(values, [...path.slice(0, length), 'enabled']) === false);

/** Scores a value by how likely it is to be the one behind a volumeClaimTemplate. Only the order means anything. */
function likelihoodFor(release: Release, rendered: Rendered, template: string): (path: FieldPath) => number {
  const { name, labels = {} } = rendered.set.metadata;
  const component = wordsOf(labels['app.kubernetes.io/component'] ?? labels.component ?? '');
  const ofTemplate = wordsOf(template.replace(name, ''));
  const ofSet = wordsOf(`${name.replace(release.name, '')} ${rendered.file.replace(/.*templates\/|\.\w+$/g, '')}`);
  const references = referencesOf(release, rendered);
  const depth = scopeOf(rendered).length;

  const weightOf = (word: string): number => {
    const isIn = (words: string[]): boolean => words.some((each) => isAlike(each, word));
    return isIn(component) ? 4 : isIn(ofTemplate) ? 3 : isIn(ofSet) ? 2 : -2;
  };
  return (path) => {
    const keys = path.slice(depth).filter((key) => typeof key === 'string');
    const words = new Set(wordsOf(keys.join(' ')));
    const clues: [isTrue: boolean, weight: number][] = [
      [references.some((reference) => reference.every((key, index) => path[index] === key)), 8],
      [/persist|storage|volume|claim|pvc|disk/i.test(keys.join()), 3],
      [valueAt(release.userValues, path) !== undefined, 1],
      [isSwitchedOff(release.values, path), -8],
    ];
    const weights = [...[...words].map(weightOf), ...clues.map(([isTrue, weight]) => (isTrue ? weight : 0))];
    return weights.reduce((sum, weight) => sum + weight);
  };
}

/** In Bitnami's charts, and charts based on them, this value overrides each volume's own StorageClass. */
const OVERRIDING_CLASS = ['global', 'storageClass'];
const IN_CLAIM_SPEC = ['resources', 'requests', 'storage'];
const CLAIM_FIELDS: Partial<Record<TemplateField, string>> = {
  storageClass: 'storageClassName',
  attributesClass: 'volumeAttributesClassName',
};

type Subject = Pick<ClaimChange, 'template' | 'from'>;

/** The values that hold what the template has, the likeliest first. */
function pathsWithValue(
  release: Release,
  rendered: Rendered,
  { template, from }: Subject,
  field: TemplateField,
): FieldPath[] {
  const likelihoodOf = likelihoodFor(release, rendered, template);
  return leavesOf(release.values)
    .filter(({ value }) => value && isSame(field, String(value), from[field]))
    .filter(({ path }) => KEYS[field].test(formatPath(path)) && isInScope(release, rendered, path))
    .map(({ path }) => ({ path, likelihood: likelihoodOf(path) }))
    .sort((a, b) => b.likelihood - a.likelihood)
    .map(({ path }) => path);
}

/** Looks for a field next to the size. A StorageClass is often unset, so it can't be found by its value. */
function besideSize(
  release: Release,
  rendered: Rendered,
  size: FieldPath,
  field: TemplateField,
): FieldPath | undefined {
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

/** The values that may be behind one field of a volumeClaimTemplate, the likeliest first. */
export function candidatesFor(
  release: Release,
  rendered: Rendered,
  subject: Subject,
  field: TemplateField,
): FieldPath[] {
  const sizes = pathsWithValue(release, rendered, subject, 'size');
  if (field === 'size') return sizes;
  const old = subject.from[field];
  const beside = sizes[0] && besideSize(release, rendered, sizes[0], field);
  const stated = beside && valueAt(release.values, beside);
  const all = [
    field === 'storageClass' && old && valueAt(release.values, OVERRIDING_CLASS) === old ? [OVERRIDING_CLASS] : [],
    // In many charts, "-" means `storageClassName: ""`.
    beside && (!stated || stated === (old === '' ? '-' : old)) ? [beside] : [],
    pathsWithValue(release, rendered, subject, field),
  ].flat();
  return [...new Map(all.map((path) => [formatPath(path), path])).values()];
}
