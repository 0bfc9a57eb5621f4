import { expect, test } from 'vitest';
import { unpaint } from '../../../src/output/format/colour.ts';
import { statusLines } from '../../../src/output/format/status/screen.ts';
import { describe } from '../../../src/status/describe.ts';
import { addJournal, addSet, GIB, healthy, migration, usage } from './objects.ts';

function using(percents) {
  const survey = healthy();
  percents.forEach((percent, n) => survey.usage.set(`prod/data-db-${n}`, usage(percent)));
  return survey;
}
const second = (survey) => survey.usage.get('prod/data-db-1');

test.each([
  ['the fullest replica decides', (s) => s.usage.set('prod/data-db-1', usage(25)), '5Gi'],
  ['inodes count as space does', (s) => (second(s).inodesPercent = 20), '4Gi'],
  ['nothing is used', (s) => s.usage.forEach((each) => Object.assign(each, usage(0, 0))), '1Gi'],
  ['one replica is over a quarter full', (s) => s.usage.set('prod/data-db-1', usage(26)), undefined],
  ['one replica was not measured', (s) => s.usage.delete('prod/data-db-1'), undefined],
  ['one replica has no claim yet', (s) => s.claims.pop(), undefined],
  ["the figures are a shared filesystem's", (s) => (second(s).capacityBytes = 15 * GIB), undefined],
  ['the provider gave more than was asked', (s) => (s.claims[0].spec.resources.requests.storage = '5Gi'), undefined],
  ['a volume is growing', (s) => (s.claims[0].spec.resources.requests.storage = '20Gi'), undefined],
  ['the volumes are made by hand', (s) => (s.classes[0].provisioner = 'kubernetes.io/no-provisioner'), undefined],
  ['the class is gone', (s) => s.classes.shift(), undefined],
  ['an operation is open', (s) => addJournal(s, { operation: migration('prepared') }), undefined],
])('the size to shrink to when %s', (_, happen, expected) => {
  const survey = using([10, 10, 10]);
  happen(survey);
  expect(describe(survey).statefulSets[0].sizing?.[0].suggested).toBe(expected);
});

test('a fleet has the fullest first, then the largest savings, and totals that count what is not listed', () => {
  const survey = using([90, 40, 40]);
  survey.scope = {};
  for (let n = 1; n <= 11; n++) {
    addSet(survey, `s${n}`, n === 7 ? ['a1', 'b1'] : ['a1'], 'test');
    for (const ordinal of [0, 1]) survey.usage.set(`test/data-s${n}-${ordinal}`, usage(10));
  }
  const report = describe(survey);
  const screen = (detail) => statusLines(report, { width: 200, detail }).map(unpaint).join('\n');

  expect(report.sizing).toEqual({ addBytes: 15 * GIB, saveBytes: 96 * GIB });
  expect(screen('normal')).toMatch(
    /^prod +db +data +90% +10Gi +15Gi +\+15\.0GiB\ntest +s7 +data +10% +10Gi +2Gi +-16/m,
  );
  expect(screen('normal')).toMatch(/adds 15\.0 GiB\..*saves 96\.0 GiB.*That includes 2 more/);
  expect(screen('normal').match(/--allow-shrink/g)).toHaveLength(9);
  expect(screen('wide').match(/--allow-shrink/g)).toHaveLength(11);
});
