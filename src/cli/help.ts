import yargs, { type Argv } from 'yargs';
import type { CommandSpec, Flags } from './command.ts';
import { COMMANDS } from './commands/all.ts';
import { CONNECTION_FLAGS } from './connection-flags.ts';

const PROGRAM = 'kubectl sts-storage';
const WIDEST = 110;

function withFlags(help: Argv, flags: Flags, group: string): Argv {
  for (const [name, { describe, value, alias, choices, repeatable }] of Object.entries(flags)) {
    const placeholder = choices?.join('|') ?? value;
    const text = `${placeholder ? `${placeholder}: ` : ''}${describe}${repeatable ? ' (repeatable)' : ''}`;
    help.option(name, { describe: text, alias, group });
  }
  return help;
}

/** Kept out of yargs' columns, which would wrap a command so that it can't be pasted. */
const examplesOf = (examples: CommandSpec['examples']): string =>
  ['Examples:', examples.map(([command, meaning]) => `  # ${meaning}\n  ${PROGRAM} ${command}`).join('\n\n')].join(
    '\n',
  );

export async function helpFor(command: CommandSpec | undefined): Promise<string> {
  const width = Math.min(WIDEST, process.stdout.columns || WIDEST);
  const help = yargs([]).scriptName('').locale('en').version(false).help(false).wrap(width);
  if (command) {
    const flags = await withFlags(
      withFlags(help, command.flags, 'Flags:'),
      CONNECTION_FLAGS,
      "kubectl's flags:",
    ).getHelp();
    const heading = `${command.summary}.\n\nUsage:\n  ${PROGRAM} ${command.name} ${command.usage}`;
    return [heading, examplesOf(command.examples), flags].join('\n\n');
  }
  const widest = Math.max(...COMMANDS.map(({ name }) => name.length));
  return [
    'Resize, migrate and relocate the volumes of a running StatefulSet.',
    ['Commands:', ...COMMANDS.map(({ name, summary }) => `  ${name.padEnd(widest)}  ${summary}`)].join('\n'),
    examplesOf(COMMANDS.slice(0, 4).flatMap(({ examples }) => examples.slice(0, 1))),
    `Each change shows its plan and asks first. For a command's flags:\n  ${PROGRAM} COMMAND --help`,
  ].join('\n\n');
}
