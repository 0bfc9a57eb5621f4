import { Problem } from '../model/problem.ts';
import { nearMatches, suggest } from '../model/suggest.ts';
import { withDashes, type CommandSpec, type Flags } from './command.ts';
import { COMMANDS } from './commands/all.ts';

export const usage = (message: string, fix?: string): Problem => new Problem('usage', message, { fix });
export const needsValue = (flag: string, placeholder = 'VALUE'): Problem =>
  usage(`${withDashes(flag)} needs a value: ${placeholder}.`);

const flagCalled = (word: string, flags: Flags): Flags[string] | undefined =>
  Object.entries(flags).find(([name, { alias }]) => word === name || word === alias)?.[1];

/** Turns a yargs error into our own, with a fix. yargs gives no error code, so its message has to be parsed. */
export function reworded(message: string, error: unknown, command: CommandSpec | undefined, flags: Flags): Problem {
  if (error instanceof Problem) return error;
  const [, unknown] = /^Unknown arguments?: (.+?)(?:, |$)/s.exec(message) ?? [];
  if (unknown && command) return unknownFlag(unknown, command, flags);

  const [, bare] = /^Not enough arguments following: (.+)/.exec(message) ?? [];
  if (bare) return needsValue(bare, flagCalled(bare, flags)?.value);

  const [, flag, quoted] = /^Invalid values:\s+Argument: (\S+), Given: ("(?:[^"\\]|\\.)*")/.exec(message) ?? [];
  if (!flag || !quoted) return usage(`${message}.`);
  const [wrong, { value, choices = [] } = {}] = [String(JSON.parse(quoted)), flags[flag]];
  if (wrong.trim() === '') return needsValue(flag, value);
  return usage(`${withDashes(flag)} can't be ${wrong}.`, suggest(wrong, choices, 'choices'));
}

function unknownFlag(flag: string, command: CommandSpec, flags: Flags): Problem {
  const commandsWithFlag = COMMANDS.filter((other) => flagCalled(flag, other.flags));
  const near = nearMatches(flag, Object.keys(flags)).filter((name) => name.length > 1);
  const hints = [
    flag === 'force' && 'Override one check at a time, with --accept CHECK.',
    commandsWithFlag.length > 0 && `It belongs to ${commandsWithFlag.map(({ name }) => name).join(', ')}.`,
    near.length > 0 && `Did you mean ${near.map(withDashes).join(' or ')}?`,
  ];
  const fix = hints.filter(Boolean).join(' ') || `To list its flags:\nkubectl sts-storage ${command.name} --help`;
  return usage(`${command.name} has no flag ${withDashes(flag)}.`, fix);
}
