import wrapAnsi from 'wrap-ansi';
import { FLAG_GROUPS, withDashes, type CommandSpec, type Flag, type Flags } from './command.ts';
import { COMMANDS } from './commands/all.ts';
import { CONNECTION_FLAGS } from './connection-flags.ts';

const PROGRAM = 'kubectl sts-storage';
const WIDTH = 80;
const DESCRIPTION_COLUMN = 28;

/** The groups that have any of these flags, in the order of `FLAG_GROUPS`. */
export const flagsByGroup = (flags: Flags): [heading: string, flags: [string, Flag][]][] =>
  Object.entries(FLAG_GROUPS).flatMap(([group, heading]) => {
    const members = Object.entries(flags).filter(([, flag]) => flag.group === group);
    return members.length > 0 ? [[heading, members]] : [];
  });

/** Choices that don't fit on the flag's line are listed in its description. */
const hasManyChoices = (choices: string[] = []): boolean => choices.join('|').length > WIDTH - DESCRIPTION_COLUMN;

/** Such as `-o, --output json|yaml`. */
export function flagSyntax(name: string, { alias, value, choices }: Flag): string {
  const names = (alias ? [alias, name] : [name]).map(withDashes).join(', ');
  return [names, choices && !hasManyChoices(choices) ? choices.join('|') : value].filter(Boolean).join(' ');
}

export function flagDescription({ describe, repeatable, choices = [] }: Flag): string {
  const text = hasManyChoices(choices) ? `${describe}. One of: ${choices.join(', ')}` : describe;
  return repeatable ? `${text} (repeatable)` : text;
}

const wrapped = (text: string, prefix: string): string => wrapAnsi(text, WIDTH - prefix.length).replace(/^/gm, prefix);

function flagRow([name, flag]: [string, Flag]): string {
  const syntax = `  ${flagSyntax(name, flag)}  `;
  const description = wrapped(flagDescription(flag), ' '.repeat(DESCRIPTION_COLUMN));
  return syntax.length > DESCRIPTION_COLUMN
    ? `${syntax.trimEnd()}\n${description}`
    : syntax + description.slice(syntax.length);
}

/** Breaks a long command before a flag or a bracketed part, with a backslash, so that it can still be pasted. */
function commandLines(command: string): string {
  const lines: string[] = [];
  let line = `  ${PROGRAM}`;
  for (const part of command.split(/(?<!\|) (?=[-[(])/)) {
    if (`${line} ${part} \\`.length > WIDTH) {
      lines.push(line);
      line = `    ${part}`;
    } else line += ` ${part}`;
  }
  return [...lines, line].join(' \\\n');
}

const examplesOf = (examples: CommandSpec['examples']): string =>
  `Examples:\n${examples.map(([command, meaning]) => `${wrapped(meaning, '  # ')}\n${commandLines(command)}`).join('\n\n')}`;

export function helpFor(command: CommandSpec | undefined): string {
  if (command) {
    return [
      `${command.summary}.`,
      `Usage:\n${commandLines(`${command.name} ${command.usage}`)}`,
      examplesOf(command.examples),
      ...flagsByGroup({ ...command.flags, ...CONNECTION_FLAGS }).map(([heading, flags]) =>
        [`${heading}:`, ...flags.map(flagRow)].join('\n'),
      ),
    ].join('\n\n');
  }
  const widest = Math.max(...COMMANDS.map(({ name }) => name.length));
  return [
    'Resize, migrate and relocate the volumes of a running StatefulSet.\nNAME can also be deployment/NAME, or pvc/NAME for a PVC that no pod uses.',
    ['Commands:', ...COMMANDS.map(({ name, summary }) => `  ${name.padEnd(widest)}  ${summary}`)].join('\n'),
    examplesOf(COMMANDS.slice(0, 5).flatMap(({ examples }) => examples.slice(0, 1))),
    `Before changing a volume or a replica, a command shows its plan and asks you.\nTo see a command's flags:\n  ${PROGRAM} COMMAND --help`,
  ].join('\n\n');
}
