import { expect, test } from 'vitest';
import { reference } from '../../../scripts/generate/reference.ts';
import { COMMANDS } from '../../../src/cli/commands/all.ts';
import { helpFor } from '../../../src/cli/help.ts';
import { parse } from '../../../src/cli/parse.ts';
import { nearMatches } from '../../../src/model/suggest.ts';

const helpOf = (name) => helpFor(COMMANDS.find((command) => command.name === name));

test.each(['the program', ...COMMANDS.map(({ name }) => name)])('the help of %s fits 80 columns', (name) => {
  expect(
    helpOf(name)
      .split('\n')
      .filter((line) => line.length > 80),
  ).toEqual([]);
});

test.each(COMMANDS)('a wrapped example of $name is still the same command', ({ name, examples }) => {
  const pasted = helpOf(name).replace(/ \\\n +/g, ' ');
  for (const [command] of examples) expect(pasted).toContain(`  kubectl sts-storage ${command}\n`);
});

test('flags are grouped by purpose, with the common ones first', () => {
  expect(helpOf('migrate')).toMatch(
    /\nWhat to change:\n {2}--to-class [^]*\nPlan and confirmation:\n {2}--dry-run [^]*\nMover pods.*:\n {2}--mover-image [^]*kubectl:\n {2}-n, --namespace /,
  );
  expect(helpOf('history')).not.toContain('Mover pods');
  expect(reference()).toMatch(/### Plan and confirmation\n\n.*\n.*\n\| `--dry-run` /);
});

test.each([
  ['szie', ['size', 'settle'], ['size']],
  ['bd', ['db', 'pg'], ['db']],
  ['fats', ['fast', 'standard'], ['fast']],
  ['dta', ['data', 'wal'], ['data']],
  ['alow-shrnk', ['allow-shrink', 'allow-copy'], ['allow-shrink']],
  ['class', ['to-class', 'cold'], ['to-class']],
  ['rename', ['resume', 'resize'], []],
  ['from-zone', ['from-node', 'to-zone'], []],
])('%s among %j is taken for %j', (given, known, near) => expect(nearMatches(given, known)).toEqual(near));

test.each([
  ['defragment db', /^The commands are: status, .*, cleanup\.$/],
  ['migrate db --old-class slow', /^To list its flags:/],
])('%s gets no guess', (line, fix) => {
  expect(() => parse(line.split(' '))).toThrow(
    expect.objectContaining({ details: { fix: expect.stringMatching(fix) } }),
  );
});
