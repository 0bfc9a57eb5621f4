import { globSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { COMMANDS } from '../../../src/cli/commands/all.ts';
import { parse } from '../../../src/cli/parse.ts';
import { readGoal } from '../../../src/cli/read-goal.ts';
import { readSettings } from '../../../src/cli/read-settings.ts';
import { requireTarget } from '../../../src/cli/targets.ts';
import { wordsOf } from '../../support/program.ts';

const pages = ['README.md', ...globSync('docs/**/*.md')];
const textOf = (page) => readFileSync(page, 'utf8').replaceAll('\\\n', ' ');

/** In code blocks and in backticks, up to the end of the command. */
function commandsIn(text) {
  const found = text.matchAll(
    /(?:^|[`(|$] ?|^ +|\bif |&& )kubectl sts-storage ((?:'[^']*'|"[^"]*"|[^`\n|;)>#&'"])+)/gm,
  );
  return [...found]
    .map(([, command]) => command.replace(/ \d$/, '').trim())
    .filter((command) => !/^(--version|COMMAND|…)/.test(command));
}

const documented = pages.flatMap((page) => commandsIn(textOf(page)).map((command) => [page, command]));

test('the docs show every command', () => {
  const shown = new Set(
    documented.filter(([page]) => page !== 'docs/reference.md').map(([, command]) => command.split(' ')[0]),
  );
  expect(COMMANDS.map(({ name }) => name).filter((name) => !shown.has(name))).toEqual([]);
});

test.each(documented)('%s: %s', (_, command) => {
  const request = parse(wordsOf(command).map((word) => (/^(NAME|\$\w+)$/.test(word) ? 'db' : word)));
  // Parsing throws on an unknown command, flag or choice, which is all that these two can get wrong.
  if (request.wants === 'help' || request.command.name === 'status') return;
  const { name } = request.command;
  expect(() => {
    requireTarget(name, request.input);
    readSettings(request.input);
    if (!['resume', 'rollback', 'cleanup', 'rename'].includes(name)) readGoal(name, request.input);
  }).not.toThrow();
});

test.each(pages)('the links in %s lead somewhere', (page) => {
  const targets = [...textOf(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) =>
    path.join(path.dirname(page), target),
  );
  expect(targets.filter((target) => globSync(target).length === 0)).toEqual([]);
});
