import fs from 'node:fs';
import { expect, test } from 'vitest';
import { MUTANTS } from '../../../scripts/mutants/list.ts';
import { mutate } from '../../../scripts/mutants/mutate.ts';
import { judge } from '../../../scripts/mutants/verdict.ts';

test.each(Object.entries(MUTANTS))('%s still has its place in the source, and its test', (_, mutant) => {
  expect(() => mutate(fs.readFileSync(mutant.file, 'utf8'), mutant)).not.toThrow();
  const [file, title] = mutant.caughtBy;
  expect(fs.readFileSync(file, 'utf8').includes(title), `${file} has no "${title}"`).toBe(true);
});

test('a mutant that changes nothing is an error', () => {
  expect(() => mutate('kept', { file: 'a.ts', find: 'gone', replace: '' })).toThrow('a.ts no longer contains gone');
});

const passes = { passed: ['a'], failed: [] };
const fails = (message, title = 'a') => ({ passed: [], failed: [{ title, message }] });
const nothing = { passed: [], failed: [] };

test.each([
  ['caught', 'its test passes without it and fails with it', passes, fails('a write is lost')],
  ['survived', 'its test passes both times', passes, passes],
  ['unproven', 'its test fails both times', fails('broken'), fails('broken')],
  ['unproven', 'no test has the title', nothing, nothing],
  ['unproven', 'only a test that had not passed fails', passes, fails('a write is lost', 'b')],
  ['unproven', 'it keeps the test from loading', passes, nothing],
  ['unproven', 'it keeps the program from building', passes, fails('Error: The program did not build: syntax')],
])('a mutant is %s if %s', (result, _, without, mutated) => {
  expect(judge(without, mutated).result).toBe(result);
});
