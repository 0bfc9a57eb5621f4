import { valueAt, type FieldPath } from '../../../../model/json.ts';
import type { Release, Rendered } from './release.ts';

/** Words that tell no volume's value from another's. */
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
export const scopeOf = ({ file }: Rendered): string[] =>
  [...file.matchAll(/(?<=^|\/)charts\/([^/]+)(?=\/)/g)].map(([, subchart = '']) => subchart);

/** Whether the chart that renders the StatefulSet can see this value at all. */
export function isInScope({ subcharts }: Release, rendered: Rendered, path: FieldPath): boolean {
  const scope = scopeOf(rendered);
  return scope.length > 0 ? scope.every((key, index) => path[index] === key) : !subcharts.includes(String(path[0]));
}

/** What the StatefulSet's own file refers to, from its claim templates on: `.Values.a.b` gives `['a', 'b']`. */
export function referencesOf({ files }: Release, { file }: Rendered): string[][] {
  const text = files.get(file) ?? '';
  const start = text.indexOf('volumeClaimTemplates');
  const found = start < 0 ? [] : [...text.slice(start).matchAll(/\.Values\.([\w.]+)/g)];
  return found.map(([, path = '']) => path.split('.'));
}

const isSwitchedOff = (values: unknown, path: FieldPath): boolean =>
  path.some((_, length) => valueAt(values, [...path.slice(0, length), 'enabled']) === false);

/** Scores a value by how likely it is to be the one behind a claim template. Only the order means anything. */
export function likelihoodFor(release: Release, rendered: Rendered, template: string): (path: FieldPath) => number {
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
