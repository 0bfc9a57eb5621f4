import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { expect, test } from 'vitest';
import { SweepLog } from '../../e2e/sweep/log.ts';
import { sweepOptions } from '../../e2e/sweep/options.ts';

const points = [1, 2, 3, 4, 5].flatMap((write) =>
  ['before', 'after'].map((moment) => ({ write, writes: 5, moment, then: 'resume' })),
);
const chosen = (...args) => sweepOptions(args).choose(points);

test('the shards together have every crash point once', () => {
  const all = ['1/3', '2/3', '3/3'].flatMap((shard) => chosen('--shard', shard));
  expect(all.toSorted((a, b) => a.write - b.write)).toEqual(points);
});

test('writes and a moment can be chosen', () => {
  expect(chosen('--writes', '2,5', '--moment', 'after')).toEqual([points[3], points[9]]);
});

test.each([
  ['migrat', 'is not one of the scenarios'],
  ['--shard=3/2', '--shard is like 2/4'],
  ['--writes=0', '--writes takes whole numbers'],
  ['--moment=during', '--moment is before or after'],
])('%s is refused', (arg, message) => {
  expect(() => sweepOptions([arg])).toThrow(message);
});

test('a later sweep counts a run as passed only if its latest try did, with as many writes', ({ onTestFinished }) => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-sweep-'));
  onTestFinished(() => fs.rmSync(folder, { recursive: true }));
  const file = path.join(folder, 'log.jsonl');
  const [passed, broken, mended, untried] = points;
  const earlier = new SweepLog(file);
  for (const [point, failure] of [[passed], [broken], [broken, 'lost'], [mended, 'lost'], [mended]]) {
    earlier.add({ scenario: 'migrate', on: 'abc', ...point, failure });
  }

  const later = new SweepLog(file);
  const tried = [passed, broken, mended, untried, { ...passed, writes: 6 }];
  expect(tried.map((point) => later.hasPassed('migrate', point))).toEqual([true, false, true, false, false]);
  expect(later.hasPassed('shrink', passed)).toBe(false);
});
