import type { CommandSpec, Flags } from '../../src/cli/command.ts';
import { COMMANDS } from '../../src/cli/commands/all.ts';
import { CONNECTION_FLAGS } from '../../src/cli/connection-flags.ts';
import { FAILURES } from '../../src/model/failures.ts';
import { CHECK_CATALOG } from '../../src/model/checks.ts';
import { STATUS_FINDINGS } from '../../src/model/status-findings.ts';

const cell = (text: string): string => text.replaceAll('|', '\\|');

const table = (header: string[], rows: string[][]): string =>
  [header, header.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`).join('\n');

function spelling(name: string, { alias, value, choices }: Flags[string]): string {
  const names = [alias, name].flatMap((each) => (each ? `${each.length === 1 ? '-' : '--'}${each}` : []));
  return `\`${[names.join(', '), choices?.join('|') ?? value].filter(Boolean).join(' ')}\``;
}

const meaning = ({ describe, repeatable }: Flags[string]): string => `${describe}${repeatable ? '. Repeatable' : ''}`;

function section({ name, usage, summary, examples, flags }: CommandSpec): string {
  const shown = examples.map(([command, what]) => `# ${what}\nkubectl sts-storage ${command}`).join('\n\n');
  const names = Object.keys(flags).map((flag) => `\`--${flag}\``);
  return [
    `### ${name}`,
    `\`${name} ${usage}\``,
    `${summary}.`,
    `\`\`\`sh\n${shown}\n\`\`\``,
    `Flags: ${names.join(', ')}.`,
  ].join('\n\n');
}

/** One row for each flag. Where commands describe it differently, each wording follows their names. */
function flagRows(): string[][] {
  const uses = COMMANDS.flatMap((command) =>
    Object.entries(command.flags).map(([name, flag]) => ({ command: command.name, name, flag })),
  ).sort((a, b) => a.name.localeCompare(b.name, 'en'));
  return [...Map.groupBy(uses, ({ name, flag }) => spelling(name, flag))].map(([spelt, same]) => {
    const meanings = [...Map.groupBy(same, ({ flag }) => meaning(flag))];
    const told = meanings.map(([text, by]) =>
      meanings.length === 1 ? text : `${by.map(({ command }) => `\`${command}\``).join(', ')}: ${text}`,
    );
    return [spelt, told.join('. ')];
  });
}

export function reference(): string {
  const checks = CHECK_CATALOG.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  return `${[
    '# Command reference',
    'Made from the source by `npm run generate`. Exit codes and JSON are in [Scripting](scripting.md).',
    '## Commands',
    'NAME is `db`, `sts/db`, `statefulset/db` or `statefulset.apps/db`. WHERE is any of `--to-node`, `--to-node-selector`, `--to-zone`, `--from-node`, `--from-node-selector` and `--spread`; all that are given must hold.',
    ...COMMANDS.map(section),
    '## Flags',
    table(['Flag', 'Meaning'], flagRows()),
    'A COMMAND runs in a shell on your machine, with `STS_NAMESPACE`, `STS_POD` and `STS_MOMENT` (`before-stop`, `after-start` or `switchover`) set. It is never stored, so `resume` needs it given again.',
    "## kubectl's flags",
    table(
      ['Flag', 'Meaning'],
      Object.entries(CONNECTION_FLAGS).map(([name, flag]) => [spelling(name, flag), meaning(flag)]),
    ),
    '## Checks',
    'A finding with severity `error` refuses the command, with exit code 3. `--accept ID` overrides it where the table says so.',
    table(
      ['Id', '`--accept`', 'Meaning'],
      checks.map(({ id, override, summary }) => [`\`${id}\``, override === 'accept' ? 'yes' : '', summary]),
    ),
    'Findings with severity `info` may have other ids: those of `evacuate` are in [its recipe](recipes/replace-node-pool.md).',
    '## Failures',
    'The values of `failure.id`. A [check](#checks) that fails during the run gives its own id, and later releases may add more.',
    table(
      ['Id', 'Meaning'],
      Object.entries(FAILURES)
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .map(([id, summary]) => [`\`${id}\``, summary]),
    ),
    '## Findings of `status`',
    table(
      ['Id', 'Meaning'],
      STATUS_FINDINGS.map(({ id, summary }) => [`\`${id}\``, summary]),
    ),
  ].join('\n\n')}\n`;
}
