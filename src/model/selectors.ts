import type { Labels, LabelSelector, NodeSelectorRequirement, NodeSelectorTerm } from './objects.ts';
import { Problem } from './problem.ts';

const INTEGER = /^[+-]?\d+$/;
const NAME = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const PREFIX = /^(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;
const NAME_RULE = 'at most 63 letters, digits, "-", "_" or ".", starting and ending with a letter or digit';
const OPERATORS = new Map([
  ['=', 'In'],
  ['==', 'In'],
  ['!=', 'NotIn'],
  ['>', 'Gt'],
  ['<', 'Lt'],
]);

/** A label may be called `constructor`, so inherited properties must not count. */
const labelOf = (labels: Labels | undefined, key: string): string | undefined =>
  labels !== undefined && Object.hasOwn(labels, key) ? labels[key] : undefined;

function matchesRequirement({ key, operator, values = [] }: NodeSelectorRequirement, labels?: Labels): boolean {
  const value = labelOf(labels, key);
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  switch (operator) {
    case 'In':
      return values.includes(value);
    case 'NotIn':
      return !values.includes(value);
    case 'Gt':
    case 'Lt': {
      const [bound = ''] = values;
      if (!INTEGER.test(value) || !INTEGER.test(bound)) return false;
      return operator === 'Gt' ? BigInt(value) > BigInt(bound) : BigInt(value) < BigInt(bound);
    }
    default:
      return operator === 'Exists';
  }
}

export const matchesRequirements = (requirements: NodeSelectorRequirement[], labels: Labels | undefined): boolean =>
  requirements.every((requirement) => matchesRequirement(requirement, labels));

export const requirementsOf = ({
  matchLabels = {},
  matchExpressions = [],
}: LabelSelector): NodeSelectorRequirement[] => [
  ...Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] })),
  ...matchExpressions,
];

/** As in Kubernetes, an absent selector matches nothing and an empty one matches everything. */
export const matchesSelector = (selector: LabelSelector | undefined, labels: Labels | undefined): boolean =>
  !!selector && matchesRequirements(requirementsOf(selector), labels);

/** Any one term must match, and an empty term matches nothing. Without `nodeName`, `matchFields` is ignored. */
export const matchesTerms = (terms: NodeSelectorTerm[], labels: Labels | undefined, nodeName?: string): boolean =>
  terms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchesRequirements(matchExpressions, labels) &&
      (nodeName === undefined || matchesRequirements(matchFields, { 'metadata.name': nodeName })),
  );

/** The inverse of `parseSelector`. */
export const formatSelector = (requirements: NodeSelectorRequirement[]): string =>
  requirements
    .map(({ key, operator, values = [] }) => {
      if (operator === 'Exists') return key;
      if (operator === 'DoesNotExist') return `!${key}`;
      const [sign] = [...OPERATORS].find(([, meaning]) => meaning === operator) ?? [];
      return values.length === 1
        ? `${key}${sign}${values[0]}`
        : `${key} ${operator.toLowerCase()} (${values.join(',')})`;
    })
    .join(',');

function isLabelKey(key: string): boolean {
  const slash = key.indexOf('/');
  return NAME.test(key.slice(slash + 1)) && (slash < 0 || PREFIX.test(key.slice(0, slash)));
}

const isLabelValue = (value: string): boolean => value === '' || NAME.test(value);

/** Reads kubectl's selector syntax. Empty text, which would select everything, is refused. */
export function parseSelector(text: string): NodeSelectorRequirement[] {
  const tokens: string[] = text.match(/==|!=|[=!<>(),]|[^\s=!<>(),]+/g) ?? [];
  const fail = (fault: string): never => {
    throw new Problem('usage', `${JSON.stringify(text)} is not a label selector: ${fault}.`, {
      fix: "Write it as for kubectl -l, such as pool=new, 'zone in (a,b)' or '!spot'.",
    });
  };
  const expected = (what: string): never =>
    fail(`expected ${what}, but found ${tokens[0] === undefined ? 'the end' : JSON.stringify(tokens[0])}`);
  const take = (token: string): boolean => tokens[0] === token && tokens.shift() !== undefined;
  const word = (): string => (/^[^=!<>(),]/.test(tokens[0] ?? '') ? (tokens.shift() ?? '') : '');

  function value(): string {
    const given = word();
    return isLabelValue(given) ? given : fail(`the value ${JSON.stringify(given)} must be ${NAME_RULE}`);
  }

  function valueList(): string[] {
    if (!take('(')) expected('"("');
    const values = [value()];
    while (take(',')) values.push(value());
    return take(')') ? [...new Set(values)] : expected('"," or ")"');
  }

  function requirement(): NodeSelectorRequirement {
    const negated = take('!');
    const key = word() || expected('a label key');
    if (!isLabelKey(key))
      fail(`the key ${JSON.stringify(key)} must be ${NAME_RULE}, after an optional DNS name and "/"`);
    if (negated) return { key, operator: 'DoesNotExist' };
    if (tokens.length === 0 || tokens[0] === ',') return { key, operator: 'Exists' };
    if (take('in')) return { key, operator: 'In', values: valueList() };
    if (take('notin')) return { key, operator: 'NotIn', values: valueList() };
    const operator = OPERATORS.get(tokens[0] ?? '') ?? expected('=, ==, !=, <, >, in or notin');
    tokens.shift();
    const given = value();
    if ((operator === 'Gt' || operator === 'Lt') && !INTEGER.test(given)) fail('< and > need a whole number');
    return { key, operator, values: [given] };
  }

  if (tokens.length === 0) fail('it is empty');
  const requirements = [requirement()];
  while (take(',')) requirements.push(requirement());
  return tokens.length === 0 ? requirements : expected('","');
}
