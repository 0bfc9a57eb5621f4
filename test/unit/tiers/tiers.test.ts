import { globSync } from 'node:fs';
import { expect, test } from 'vitest';
import { QUICK_END_TO_END, SLOW_UNIT, testFiles } from '../../support/tiers.ts';

const filesOf = (choice) => Object.values(testFiles(choice)).flat().sort();

test('each test file outside the kernel rig is run by exactly one of npm test, the rest of CI, and test:databases', () => {
  const run = [...filesOf({ tier: 'quick' }), ...filesOf({ tier: 'rest' }), ...testFiles({ tag: 'weekly' }).e2e];
  expect(run.sort()).toEqual(globSync('test/**/*.test.{ts,tsx}', { exclude: ['test/kernel'] }).sort());
});

test('test:full runs both tiers', () => {
  expect(filesOf({})).toEqual([...filesOf({ tier: 'quick' }), ...filesOf({ tier: 'rest' })].sort());
});

test('every listed file exists, and is in the tier that it is listed for', () => {
  expect(testFiles({ tier: 'quick' }).e2e.sort()).toEqual(QUICK_END_TO_END.toSorted());
  expect(testFiles({ tier: 'rest' }).unit.sort()).toEqual(SLOW_UNIT.toSorted());
});

test('a misspelt tier is an error', () => expect(() => testFiles({ tier: 'qiuck' })).toThrow('quick or rest'));
