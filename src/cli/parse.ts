import { Parser } from 'yargs/helpers';
import { Problem } from '../model/problem.ts';
import { nearMatches, suggest } from '../model/suggest.ts';
import type { CommandSpec, Flags, Input } from './command.ts';
import { COMMANDS } from './commands/all.ts';
import { CONNECTION_FLAGS } from './connection-flags.ts';

export type Request = { wants: 'help'; command?: CommandSpec } | { wants: 'run'; command: CommandSpec; input: Input };

const HELP: Flags = { help: { alias: 'h', describe: 'Show this help' } };
export const KIND_PREFIX = /^(sts|statefulsets?)(\.v1)?(\.apps)?\//i;
const NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;

const usage = (message: string, fix?: string): Problem => new Problem('usage', message, { fix });
const spelt = (flag: string): string => (flag.length === 1 ? `-${flag}` : `--${flag}`);

function read(args: string[], flags: Flags): { words: string[]; values: Map<string, unknown[]>; error?: string } {
  const entries = Object.entries(flags);
  const valued = entries.filter(([, { value }]) => value !== undefined);
  const letters = valued.map(([name, { alias }]) => alias ?? name).filter((name) => name.length === 1);
  // As in kubectl, -nprod is -n prod.
  const split = args.flatMap((arg) =>
    /^-[a-zA-Z][^=]/.test(arg) && letters.includes(arg.charAt(1)) ? [arg.slice(0, 2), arg.slice(2)] : [arg],
  );
  const { argv, error } = Parser.detailed(split, {
    string: valued.map(([name]) => name),
    narg: Object.fromEntries(valued.map(([name]) => [name, 1])),
    boolean: entries.filter(([, { value }]) => value === undefined).map(([name]) => name),
    alias: Object.fromEntries(entries.flatMap(([name, { alias }]) => (alias ? [[name, alias]] : []))),
    configuration: {
      'boolean-negation': false,
      'camel-case-expansion': false,
      'dot-notation': false,
      'parse-numbers': false,
      'parse-positional-numbers': false,
      'strip-aliased': true,
    },
  });
  const { _: words, ...given } = argv;
  const values = new Map(Object.entries(given).map(([name, value]) => [name, [value].flat()]));
  return { words: words.map(String), values, error: error?.message };
}

function unknownFlag(flag: string, command: CommandSpec, flags: Flags): Problem {
  const takers = COMMANDS.filter(
    (other) => flag in other.flags || Object.values(other.flags).some(({ alias }) => alias === flag),
  );
  const near = nearMatches(flag, Object.keys(flags)).filter((name) => name.length > 1);
  const hints = [
    flag === 'force' && 'Override one check at a time, with --accept CHECK.',
    takers.length > 0 && `It belongs to ${takers.map(({ name }) => name).join(', ')}.`,
    near.length > 0 && `Did you mean ${near.map(spelt).join(' or ')}?`,
  ];
  const fix = hints.filter(Boolean).join(' ') || `Its flags are listed by:\nkubectl sts-storage ${command.name} --help`;
  return usage(`${command.name} has no flag ${spelt(flag)}.`, fix);
}

function requireValid(
  flag: string,
  given: unknown[],
  { value, repeatable, choices }: Flags[string],
  args: string[],
): void {
  if (value === undefined) {
    const assigned = args.find((arg) => arg.startsWith(`--${flag}=`) && !/=(true|false)$/.test(arg));
    if (assigned) throw usage(`${spelt(flag)} takes no value.`, `Write ${spelt(flag)} alone.`);
    return;
  }
  if (given.some((each) => typeof each !== 'string' || each.trim() === ''))
    throw usage(`${spelt(flag)} needs a value: ${value}.`);
  if (!repeatable && new Set(given).size > 1) throw usage(`${spelt(flag)} is given more than once.`);
  const wrong = choices && given.map(String).find((each) => !choices.includes(each));
  if (choices && wrong !== undefined)
    throw usage(`${spelt(flag)} can't be ${wrong}.`, suggest(wrong, choices, 'choices'));
}

function nameIn(words: string[], command: CommandSpec): string | undefined {
  // `sts db`, as kubectl would have it, is `sts/db`.
  const [first, ...extra] = words.length === 2 && KIND_PREFIX.test(`${words[0]}/`) ? [words.join('/')] : words;
  const stray = command.takesName ? extra[0] : first;
  if (stray !== undefined) {
    const fix = /^[kmgtpe]i?b?$/i.test(stray)
      ? 'A size has no space in it: write it like 20Gi.'
      : `Usage: ${command.name} ${command.usage}`;
    throw usage(`Unexpected argument ${stray}.`, fix);
  }
  const name = first?.replace(KIND_PREFIX, '');
  if (name === undefined || NAME.test(name)) return name;
  const [kind = '', rest = ''] = name.split('/');
  if (/^(po|pods?|pvc|persistentvolumeclaims?)$/.test(kind) && NAME.test(rest)) return rest;
  throw usage(
    `${JSON.stringify(first)} is not a StatefulSet's name.`,
    'Write db or sts/db, and give the namespace with -n.',
  );
}

/** Flags may come before the command's name, as with kubectl. */
export function parse(args: string[]): Request {
  const everyFlag = Object.assign({}, ...COMMANDS.map(({ flags }) => flags), CONNECTION_FLAGS, HELP) as Flags;
  const overview = read(args, everyFlag);
  const asksForHelp = overview.words[0] === 'help';
  const word = overview.words[asksForHelp ? 1 : 0];
  const command = COMMANDS.find(({ name }) => name === word);
  if (word !== undefined && !command) {
    throw usage(
      `There is no command ${word}.`,
      suggest(
        word,
        COMMANDS.map(({ name }) => name),
        'commands',
      ),
    );
  }
  if (asksForHelp || overview.values.has('help') || args.length === 0) return { wants: 'help', command };
  if (!command) throw usage('No command was given.', 'They are listed by:\nkubectl sts-storage --help');

  const flags = { ...command.flags, ...CONNECTION_FLAGS };
  const { words, values, error } = read(args, flags);
  for (const [flag, given] of values) {
    const known = Object.hasOwn(flags, flag) ? flags[flag] : undefined;
    if (!known) throw unknownFlag(flag, command, flags);
    requireValid(flag, given, known, args);
  }
  if (error)
    throw usage(
      `${error}.`.replace(
        /Not enough arguments following: (.*)\./,
        (_, flag: string) => `${spelt(flag)} needs a value.`,
      ),
    );

  const texts = (flag: string): string[] => (values.get(flag) ?? []).map(String);
  const has = (flag: string): boolean => values.has(flag) && values.get(flag)?.at(-1) !== false;
  const input: Input = {
    name: nameIn(words.slice(1), command),
    has,
    text: (flag) => texts(flag).at(-1),
    texts,
    ownFlags: Object.entries(command.flags)
      .filter(([flag]) => has(flag))
      .flatMap(([flag, spec]) => (spec.value ? texts(flag).map((value) => ({ flag, value })) : [{ flag }])),
  };
  return { wants: 'run', command, input };
}
