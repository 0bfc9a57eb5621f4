import yargs, { type Arguments, type Argv } from 'yargs';
import { nearMatches } from '../model/suggest.ts';
import { workloadName, type WorkloadKind } from '../model/workload.ts';
import { withDashes, type CommandSpec, type Flags, type Input } from './command.ts';
import { COMMANDS } from './commands/all.ts';
import { CONNECTION_FLAGS } from './connection-flags.ts';
import { needsValue, reworded, usage } from './usage-errors.ts';

export type Request = { wants: 'help'; command?: CommandSpec } | { wants: 'run'; command: CommandSpec; input: Input };

const HELP: Flags = { help: { group: 'output', alias: 'h', describe: 'Show this help' } };

/** Each kind's names in kubectl. */
const KINDS: [WorkloadKind, RegExp][] = [
  ['statefulset', /^(sts|statefulsets?)(\.v1)?(\.apps)?\//i],
  ['deployment', /^(deploy|deployments?)(\.v1)?(\.apps)?\//i],
  ['pvc', /^(pvc|persistentvolumeclaims?)(\.v1\.?)?\//i],
];
const NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;

/** Makes yargs keep every value as the text that was typed, and only under the flag's full name. */
const AS_TYPED = {
  'boolean-negation': false,
  'camel-case-expansion': false,
  'dot-notation': false,
  'parse-numbers': false,
  'parse-positional-numbers': false,
  'strip-aliased': true,
};

const flagsOf = (command: CommandSpec): Flags => ({ ...command.flags, ...CONNECTION_FLAGS });

/** The flags are hidden and there is no usage line, because yargs would otherwise format its own help on every parse. */
function declare(parser: Argv, flags: Flags): Argv {
  for (const [name, { value, alias }] of Object.entries(flags)) {
    const takes = value === undefined ? { boolean: true } : { string: true, nargs: 1 };
    parser.option(name, { ...takes, ...(alias && { alias }), global: false, hidden: true });
  }
  return parser.usage(null as never);
}

function validating(parser: Argv, command: CommandSpec, args: string[]): Argv {
  const flags = flagsOf(command);
  for (const [name, { choices }] of Object.entries(flags)) if (choices) parser.choices(name, choices);
  return declare(parser, { ...flags, ...HELP })
    .strictOptions()
    .check((argv) => {
      for (const [name, flag] of Object.entries(flags)) requireOneValue(name, textsOf(argv, name), flag, args);
      return true;
    });
}

const textsOf = (argv: Arguments, flag: string): string[] => [argv[flag] ?? []].flat().map(String);

/** Rejects what yargs accepts: an empty value, two different values, and `--dry-run=server`, which it reads as false. */
function requireOneValue(name: string, given: string[], { value, repeatable }: Flags[string], args: string[]): void {
  if (given.length === 0) return;
  if (value === undefined) {
    const assigned = args.find((arg) => arg.startsWith(`--${name}=`) && !/=(true|false)$/.test(arg));
    if (assigned) throw usage(`${withDashes(name)} takes no value.`, `Write ${withDashes(name)} alone.`);
  } else if (given.some((each) => each.trim() === '')) throw needsValue(name, value);
  else if (!repeatable && new Set(given).size > 1) throw usage(`${withDashes(name)} is given more than once.`);
}

/** Splits `deploy/web` into its kind, the prefix as it was typed, and the rest. */
export function splitKind(word: string): { kind: WorkloadKind; prefix: string; name: string } {
  // A pod's name is looked up as a StatefulSet's, and the error then names its StatefulSet.
  const [kind, pattern] = KINDS.find(([, each]) => each.test(word)) ?? ['statefulset', /^(po|pods?)\//];
  return { kind, prefix: pattern.exec(word)?.[0] ?? '', name: word.replace(pattern, '') };
}

function nameIn(words: string[], command: CommandSpec): string | undefined {
  // As in kubectl, `sts db` means `sts/db`.
  const [first, ...extra] =
    words.length === 2 && KINDS.some(([, prefix]) => prefix.test(`${words[0]}/`)) ? [words.join('/')] : words;
  const stray = command.takesName ? extra[0] : first;
  if (stray !== undefined) {
    const fix = /^[kmgtpe]i?b?$/i.test(stray)
      ? 'A size has no space in it: write it like 20Gi.'
      : `Usage: ${command.name} ${command.usage}`;
    throw usage(`Unexpected argument ${stray}.`, fix);
  }
  if (first === undefined) return undefined;
  const { kind, name } = splitKind(first);
  if (NAME.test(name)) return workloadName(kind, name);
  throw usage(
    `${JSON.stringify(first)} is not the name of a StatefulSet, a Deployment or a PVC.`,
    'Write db, deployment/web or pvc/data, and give the namespace with -n.',
  );
}

function inputOf(argv: Arguments, command: CommandSpec): Input {
  const texts = (flag: string): string[] => textsOf(argv, flag);
  const has = (flag: string): boolean => ([argv[flag]].flat().at(-1) ?? false) !== false;
  const words = argv._.slice(1).map(String);
  const [old = [], [typed, ...extra] = []] = command.takesNewName ? [words.slice(0, 1), words.slice(1)] : [words];
  return {
    name: nameIn([...old, ...extra], command),
    newName: typed === undefined ? undefined : { typed, name: nameIn([typed], command) ?? typed },
    has,
    text: (flag) => texts(flag).at(-1),
    texts,
    ownFlags: Object.entries(command.flags)
      .filter(([flag]) => has(flag))
      .flatMap(([flag, spec]) => (spec.value ? texts(flag).map((value) => ({ flag, value })) : [{ flag }])),
  };
}

/** As in kubectl, -nprod is -n prod. */
function withLettersApart(args: string[], flags: Flags): string[] {
  const letters = Object.entries(flags).flatMap(([name, { value, alias }]) => (value ? (alias ?? name) : []));
  return args.flatMap((arg) =>
    /^-[a-zA-Z][^=]/.test(arg) && letters.includes(arg.charAt(1)) ? [arg.slice(0, 2), arg.slice(2)] : [arg],
  );
}

/** Flag names that have a special meaning to yargs, or that crash it. */
const isReserved = (flag: string): boolean => flag in {} || ['$0', '_', 'get-yargs-completions'].includes(flag);

export function parse(args: string[]): Request {
  const reserved = args.flatMap((arg) => /^--([^=]+)/.exec(arg)?.[1] ?? []).find(isReserved);
  if (reserved) throw usage(`There is no flag --${reserved}.`);
  // Flags may come before the command's name, as with kubectl, so finding that name needs every command's flags.
  const everyFlag = Object.assign({}, ...COMMANDS.map(flagsOf), HELP) as Flags;
  const parser = declare(yargs(withLettersApart(args, everyFlag)).help(false).version(false), everyFlag);
  let chosen: CommandSpec | undefined;
  let request: Request | undefined;
  for (const command of COMMANDS) {
    parser.command(
      command.name,
      false,
      (own) => {
        chosen = command;
        const noteHelp = (argv: Arguments): void => {
          if ('help' in argv) request = { wants: 'help', command };
        };
        return validating(own, command, args).middleware(noteHelp, true);
      },
      (argv) => void (request ??= { wants: 'run', command, input: inputOf(argv, command) }),
    );
  }
  const argv = parser
    .parserConfiguration(AS_TYPED)
    .locale('en')
    .exitProcess(false)
    .fail((message, error) => {
      // With --help, mistakes in the other arguments are ignored.
      if (!request) throw reworded(message, error, chosen, chosen ? flagsOf(chosen) : everyFlag);
    })
    .parseSync();
  return request ?? withoutCommand(argv, args);
}

function withoutCommand(argv: Arguments, args: string[]): Request {
  const words = argv._.map(String);
  const asksForHelp = words[0] === 'help';
  const word = words[asksForHelp ? 1 : 0];
  const command = COMMANDS.find(({ name }) => name === word);
  if (word !== undefined && !command) {
    const names = COMMANDS.map(({ name }) => name);
    const near = nearMatches(word, names);
    const fix = near.length > 0 ? `Did you mean ${near.join(' or ')}?` : `The commands are: ${names.join(', ')}.`;
    throw usage(`There is no command ${word}.`, fix);
  }
  if (asksForHelp || 'help' in argv || args.length === 0) return { wants: 'help', command };
  // yargs looks for no command after `--`.
  const dashes = args.indexOf('--');
  if (command && dashes >= 0) return parse(args.toSpliced(dashes, 2, command.name, '--'));
  throw usage('No command was given.', 'To list the commands:\nkubectl sts-storage --help');
}
