import { FLAG_GROUPS, type CommandSpec, type Flag } from '../../src/cli/command.ts';
import { COMMANDS } from '../../src/cli/commands/all.ts';
import { CONNECTION_FLAGS } from '../../src/cli/connection-flags.ts';
import { flagDescription, flagsByGroup, flagSyntax } from '../../src/cli/help.ts';
import { FAILURES } from '../../src/model/failures.ts';
import { CHECK_CATALOG } from '../../src/model/checks.ts';
import { STATUS_FINDINGS } from '../../src/model/status-findings.ts';

const cell = (text: string): string => text.replaceAll('|', '\\|');

const table = (header: string[], rows: string[][]): string =>
  [header, header.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`).join('\n');

const spelling = (name: string, flag: Flag): string => `\`${flagSyntax(name, flag)}\``;

function section({ name, usage, summary, examples, flags }: CommandSpec): string {
  const shown = examples.map(([command, what]) => `# ${what}\nkubectl sts-storage ${command}`).join('\n\n');
  const groups = flagsByGroup(flags).map(
    ([heading, members]) => `- ${heading}: ${members.map(([flag]) => `\`--${flag}\``).join(', ')}`,
  );
  return [`### ${name}`, `\`${name} ${usage}\``, `${summary}.`, `\`\`\`sh\n${shown}\n\`\`\``, groups.join('\n')].join(
    '\n\n',
  );
}

/** One row for each flag of a group. If commands describe a flag differently, the row gives each description. */
function flagRows(group: string): string[][] {
  const uses = COMMANDS.flatMap((command) =>
    Object.entries(command.flags).map(([name, flag]) => ({ command: command.name, name, flag })),
  ).filter(({ flag }) => flag.group === group);
  return [...Map.groupBy(uses, ({ name, flag }) => spelling(name, flag))].map(([syntax, same]) => {
    const meanings = [...Map.groupBy(same, ({ flag }) => flagDescription(flag))];
    const descriptions = meanings.map(([text, by]) =>
      meanings.length === 1 ? text : `${by.map(({ command }) => `\`${command}\``).join(', ')}: ${text}`,
    );
    return [syntax, descriptions.join('. ')];
  });
}

export function reference(): string {
  const checks = CHECK_CATALOG.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  return `${[
    '# Command reference',
    'Generated from the source by `npm run generate`. Exit codes and JSON are in [Scripting](scripting.md).',
    '## Commands',
    'NAME is `db`, `sts/db`, `statefulset/db` or `statefulset.apps/db`. WHERE is any of `--to-node`, `--to-node-selector`, `--to-zone`, `--from-node`, `--from-node-selector` and `--spread`; if you give several, the destination must satisfy all of them.',
    ...COMMANDS.map(section),
    '## Flags',
    'A COMMAND runs in a shell on your machine, with `STS_NAMESPACE`, `STS_POD` and `STS_MOMENT` (`before-stop`, `after-start` or `switchover`) set. It is never stored in the cluster, so pass it to `resume` again.',
    ...Object.entries(FLAG_GROUPS)
      .filter(([group]) => group !== 'connection')
      .flatMap(([group, heading]) => [`### ${heading}`, table(['Flag', 'Meaning'], flagRows(group))]),
    "## kubectl's flags",
    table(
      ['Flag', 'Meaning'],
      Object.entries(CONNECTION_FLAGS).map(([name, flag]) => [spelling(name, flag), flagDescription(flag)]),
    ),
    '## Checks',
    'If a check reports an `error`, the command is refused with exit code 3. `--accept ID` overrides the checks that are marked yes.',
    table(
      ['Id', '`--accept`', 'Meaning'],
      checks.map(({ id, override, summary }) => [`\`${id}\``, override === 'accept' ? 'yes' : '', summary]),
    ),
    '## Failures',
    'The values of `failure.id`. A [check](#checks) that fails during the run reports its own id, and later releases may add more.',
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
