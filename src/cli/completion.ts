import type { Cluster } from '../kube/cluster.ts';
import {
  ATTRIBUTES_CLASSES,
  STORAGE_CLASSES,
  NAMESPACES,
  NODES,
  SNAPSHOT_CLASSES,
  STATEFULSETS,
} from '../kube/kinds.ts';
import { kubeconfigFiles, loadKubeconfig } from '../kube/kubeconfig.ts';
import { openCluster } from '../kube/open.ts';
import { objectKindOf, readSet } from '../kube/read.ts';
import type { KubeObject } from '../model/objects.ts';
import { ordinalsOf, podNameOf, volumeNamesOf } from '../model/replicas.ts';
import { workloadName, type WorkloadKind } from '../model/workload.ts';
import { zoneOf } from '../planning/plan/placement/zones.ts';
import { withDashes, type CommandSpec, type Flag, type Flags, type Input } from './command.ts';
import { connectionOptions } from './connect.ts';
import { CONNECTION_FLAGS } from './connection-flags.ts';
import { splitKind } from './parse.ts';

type Candidate = [value: string, description?: string];
type LiveNames = Exclude<Flag['complete'], 'file' | 'context' | 'check' | undefined> | WorkloadKind;

/** The last line tells the shell what to do when nothing matches. */
const OFFER_FILES = ':0\n';
const OFFER_NOTHING_ELSE = ':4\n';
/** The user's shell is frozen until we answer. */
const LOOKUP_TIMEOUT_MS = 5000;

/** The words before the cursor. They are rarely a whole command, so nothing here is an error. */
interface Line {
  command?: CommandSpec;
  flags: Flags;
  positionals: string[];
  given: Map<string, string[]>;
  /** The flag whose value is being typed. */
  awaiting?: string;
}

/** Answers kubectl's tab completion. The last word is the one being typed, and may be empty. */
export async function complete(words: string[], commands: CommandSpec[]): Promise<string> {
  const last = words.at(-1) ?? '';
  const [, flagWord, value] = /^(-[^=]+)=(.*)$/.exec(last) ?? [];
  const line = readLine([...words.slice(0, -1), ...(flagWord ? [flagWord] : [])], commands);
  const typed = value ?? last;
  if (line.awaiting && line.flags[line.awaiting]?.complete === 'file') return OFFER_FILES;

  const candidates = flagWord && !line.awaiting ? [] : await candidatesFor(line, typed, commands).catch(() => []);
  const rows = candidates
    .filter(([name]) => name.startsWith(typed))
    .map((candidate) => candidate.flatMap((part) => (part ? [part.replace(/\p{Cc}/gu, ' ')] : [])).join('\t'));
  return [...new Set(rows), OFFER_NOTHING_ELSE].join('\n');
}

function readLine(words: string[], commands: CommandSpec[]): Line {
  const line: Line = { flags: CONNECTION_FLAGS, positionals: [], given: new Map() };
  const give = (flag: string, ...values: string[]): void => {
    line.given.set(flag, [...(line.given.get(flag) ?? []), ...values]);
  };
  for (const word of words) {
    if (line.awaiting) {
      give(line.awaiting, word);
      line.awaiting = undefined;
    } else if (word.startsWith('-')) {
      const [, spelling, value] = /^--([^=]+)(?:=(.*))?$/.exec(word) ?? /^-(.)(?:=?(.+))?$/.exec(word) ?? [];
      const [name, flag] = Object.entries(line.flags).find(([key, { alias }]) => [key, alias].includes(spelling)) ?? [];
      if (!spelling || !name) continue;
      if (value !== undefined) give(name, value);
      else if (flag?.value) line.awaiting = name;
      else give(name);
    } else if (line.positionals.push(word) === 1) {
      line.command = commands.find(({ name }) => name === word);
      line.flags = { ...line.command?.flags, ...CONNECTION_FLAGS };
    }
  }
  return line;
}

async function candidatesFor(line: Line, typed: string, commands: CommandSpec[]): Promise<Candidate[]> {
  const { command, flags, positionals, given, awaiting } = line;
  if (awaiting) {
    // A repeatable flag takes a list with commas too.
    const listed = flags[awaiting]?.repeatable ? typed.slice(0, typed.lastIndexOf(',') + 1) : '';
    const taken = [listed, ...(given.get(awaiting) ?? [])].flatMap((text) => text.split(','));
    const values = await valuesOf(flags[awaiting], inputOf(line));
    return values.flatMap(([value, description]) => (taken.includes(value) ? [] : [[listed + value, description]]));
  }
  if (!typed.startsWith('-') && positionals.length === 0) return commands.map(({ name, summary }) => [name, summary]);
  if (!typed.startsWith('-') && command?.takesName && positionals.length === 1) {
    const { kind, prefix } = splitKind(typed);
    return (await lookUp(kind, inputOf(line))).map(([name, description]) => [prefix + name, description]);
  }
  return Object.entries(flags)
    .filter(([name, { repeatable }]) => repeatable || !given.has(name))
    .map(([name, { describe }]) => [withDashes(name), describe]);
}

const inputOf = ({ positionals, given }: Line): Input => ({
  name: positionals[1] && workloadName(splitKind(positionals[1]).kind, splitKind(positionals[1]).name),
  has: (flag) => given.has(flag) && given.get(flag)?.at(-1) !== 'false',
  text: (flag) => given.get(flag)?.at(-1),
  texts: (flag) => given.get(flag) ?? [],
  ownFlags: [],
});

async function valuesOf(flag: Flag | undefined, input: Input): Promise<Candidate[]> {
  if (flag?.choices) return flag.choices.map((choice) => [choice]);
  if (!flag?.complete || flag.complete === 'file') return [];
  if (flag.complete === 'check') {
    const { CHECK_CATALOG } = await import('../model/checks.ts');
    return CHECK_CATALOG.filter(({ override }) => override === 'accept').map(({ id, summary }) => [id, summary]);
  }
  if (flag.complete !== 'context') return lookUp(flag.complete, input);
  return loadKubeconfig(kubeconfigFiles(input.text('kubeconfig'), process.env)).contexts.map(({ name }) => [name]);
}

async function lookUp(what: LiveNames, input: Input): Promise<Candidate[]> {
  const cluster = openCluster({ ...connectionOptions(input), prompts: 'never' });
  const deadline = setTimeout(() => cluster.close(), LOOKUP_TIMEOUT_MS);
  try {
    return (await liveNames(what, cluster, input.name)).toSorted(([a], [b]) =>
      a.localeCompare(b, 'en', { numeric: true }),
    );
  } finally {
    clearTimeout(deadline);
    cluster.close();
  }
}

async function liveNames(what: LiveNames, cluster: Cluster, setName: string | undefined): Promise<Candidate[]> {
  const named = <T extends KubeObject>(objects: T[], describe?: (object: T) => string | undefined): Candidate[] =>
    objects.map((object) => [object.metadata.name, describe?.(object)]);
  const { namespace } = cluster;
  switch (what) {
    case 'statefulset':
    case 'deployment':
    case 'pvc':
      return named(await cluster.list(objectKindOf(workloadName(what, '')), { namespace }));
    case 'class':
      return named(await cluster.list(STORAGE_CLASSES), ({ provisioner }) => provisioner);
    case 'attributes-class':
      return named(await cluster.list(ATTRIBUTES_CLASSES), ({ driverName }) => driverName);
    case 'snapshot-class':
      return named(await cluster.list(SNAPSHOT_CLASSES), ({ driver }) => driver);
    case 'namespace':
      return named(await cluster.list(NAMESPACES));
    case 'node':
      return named(await cluster.list(NODES), zoneOf);
    case 'zone':
      return (await cluster.list(NODES)).flatMap((node) => zoneOf(node) ?? []).map((zone) => [zone]);
    case 'replica': {
      const set = setName ? await readSet({ cluster, namespace, name: setName }) : undefined;
      return (set ? ordinalsOf(set) : []).map((ordinal) => [String(ordinal), podNameOf(setName ?? '', ordinal)]);
    }
    case 'volume': {
      const sets = setName
        ? [await readSet({ cluster, namespace, name: setName })]
        : await cluster.list(STATEFULSETS, { namespace });
      return sets.flatMap((set) => (set ? volumeNamesOf(set) : [])).map((volume) => [volume]);
    }
  }
}
