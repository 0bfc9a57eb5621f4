import type { Command, Goal, NodeConstraints, VolumeGoal } from '../model/goal.ts';
import { parseSelector } from '../model/selectors.ts';
import type { Input } from './command.ts';
import { conflict } from './read-settings.ts';
import { sizeIn, tolerationIn, wholeNumberIn } from './values.ts';

/** Sorted, so that the same flags in another order are the same goal. */
function setOf(texts: string[]): string[] | undefined {
  return texts.length > 0 ? [...new Set(texts.flatMap((text) => text.split(',')))].sort() : undefined;
}

const ONE_SIZE_EACH = 'Give each volume its own: --size data=100Gi --size wal=20Gi.';

/** Pairs volumes with sizes: `--size NAME=SIZE`, one `--size` for every `--volume`, or as many of each, in order. */
function sizesIn(input: Input): [name: string | undefined, size: string | undefined][] {
  const names = input.texts('volume').flatMap((text) => text.split(','));
  const texts = input.texts('size');
  if (texts.some((text) => text.includes('='))) {
    const pairs = texts.flatMap((text) => text.split(',')).map((text) => /^([^=]+)=(.+)$/.exec(text));
    if (pairs.includes(null)) throw conflict('If one --size names its volume, all must.', ONE_SIZE_EACH);
    const sized = pairs.map((pair): [string | undefined, string | undefined] => [pair?.[1], pair?.[2]]);
    const others = names.filter((name) => !sized.some(([each]) => each === name));
    return [...sized, ...others.map((name): [string, undefined] => [name, undefined])];
  }
  if (new Set(texts).size <= 1) return (names.length > 0 ? names : [undefined]).map((name) => [name, texts[0]]);
  if (names.length !== texts.length)
    throw conflict('--size is given more than once, but not once for each --volume.', ONE_SIZE_EACH);
  return names.map((name, index) => [name, texts[index]]);
}

/** Sorted by name, so that the same flags in another order are the same goal. */
function volumesIn(input: Input): VolumeGoal[] | undefined {
  const shared = {
    fromClass: input.text('from-class'),
    storageClass: input.text('to-class'),
    attributesClass: input.text('to-attributes-class'),
    accessMode: input.text('access-mode'),
  };
  const volumes = [...Map.groupBy(sizesIn(input), ([name]) => name)].map(([name, pairs]): VolumeGoal => {
    const [size, other] = new Set(pairs.map(([, text]) => text));
    if (other !== undefined) throw conflict(`The volume ${name} is given two sizes: ${size} and ${other}.`);
    return { name, size: size === undefined ? undefined : sizeIn(size), ...shared };
  });
  const isGiven = volumes.some((volume) => Object.values(volume).some((value) => value !== undefined));
  return isGiven ? volumes.sort(({ name: a = '' }, { name: b = '' }) => (a < b ? -1 : 1)) : undefined;
}

function whereIn(input: Input): NodeConstraints | undefined {
  const selector = (flag: string): string | undefined => {
    const text = input.text(flag);
    return text && parseSelector(text) && text;
  };
  const where: NodeConstraints = {
    toNodes: setOf(input.texts('to-node')),
    toSelector: selector('to-node-selector'),
    toZone: input.text('to-zone'),
    fromNodes: setOf(input.texts('from-node')),
    fromSelector: selector('from-node-selector'),
    spread: input.text('spread') as NodeConstraints['spread'],
  };
  return Object.values(where).some((value) => value !== undefined) ? where : undefined;
}

const WHERE = '--to-node, --to-node-selector, --to-zone, --from-node, --from-node-selector or --spread';

/** The invalid combinations of flags. Each entry has a condition, an error message, and an optional fix. */
function conflictsIn(goal: Goal, input: Input): [unknown, string, string?][] {
  const { command, volumes = [], where, pin, strategy } = goal;
  // The volumes differ only in name and size, so the first has the other fields for all.
  const [{ fromClass, storageClass, attributesClass, accessMode } = {}] = volumes;
  const moves = command === 'relocate' || command === 'evacuate';
  const inPlace = attributesClass !== undefined && storageClass === undefined;
  const rebuildsReplica = strategy === 'rebuild' && goal.ordinals;
  return [
    [command === 'resize' && !input.has('size'), 'resize needs --size.', 'Give one such as 20Gi, +10Gi or +20%.'],
    [
      command === 'resize' && volumes.some(({ size }) => !size),
      'resize needs a size for each --volume.',
      ONE_SIZE_EACH,
    ],
    [
      command === 'migrate' && !storageClass && !attributesClass && !accessMode && !rebuildsReplica,
      'migrate needs --to-class or --to-attributes-class.',
      'To change only the access mode, give --access-mode.',
    ],
    [fromClass && fromClass === storageClass, '--from-class and --to-class name the same StorageClass.'],
    [
      accessMode && attributesClass,
      "--access-mode needs new volumes, so it can't be combined with --to-attributes-class.",
      'Run migrate twice, once with each flag.',
    ],
    [
      storageClass && attributesClass,
      "--to-class and --to-attributes-class can't be combined.",
      'Run migrate twice, once with each flag.',
    ],
    [
      command === 'migrate' && volumes.some((each) => each.size && !('to' in each.size)),
      'migrate needs an absolute --size, not an increase.',
      'Give the final size, such as 20Gi.',
    ],
    [
      inPlace && (where ?? (strategy !== 'copy' || input.has('allow-shrink'))),
      "--to-attributes-class modifies the current volumes, so it can't be combined with a destination, --allow-shrink or another --strategy.",
    ],
    [moves && !where, `${command} needs to know where to move replicas to, or from.`, `Give ${WHERE}.`],
    [
      command === 'evacuate' && where?.spread && Object.values(where).filter(Boolean).length === 1,
      'evacuate needs to know which nodes to move replicas off.',
      'Give --from-node or --from-node-selector.',
    ],
    [pin && !where, '--pin needs a destination to write into the pod template.', `Give ${WHERE}.`],
    [pin && goal.ordinals, "--pin changes the pod template of all replicas, so it can't be combined with --replica."],
    [!pin && input.has('tolerate'), '--tolerate writes to the pod template, so it needs --pin.'],
    [
      goal.claimsOnly && (input.has('allow-shrink') || strategy !== 'copy'),
      "--claims-only only expands PVCs, so it can't be combined with --allow-shrink or another --strategy.",
    ],
    [
      strategy === 'rebuild' && input.has('prepare'),
      "--strategy rebuild copies no data, so it can't be combined with --prepare.",
    ],
    [
      strategy !== 'copy' && input.has('cold'),
      `--cold applies only to a copy, so it can't be combined with --strategy ${strategy}.`,
    ],
    [
      input.has('snapshot-class') && strategy !== 'snapshot' && !input.has('snapshot-first'),
      '--snapshot-class needs --strategy snapshot or --snapshot-first.',
    ],
    [
      input.has('switchover') &&
        !['leader-selector', 'leader-command', 'app-file'].some(input.has) &&
        (input.text('app') ?? 'none') === 'none',
      '--switchover needs --leader-selector, --leader-command or --app, to find out which replica is the leader.',
    ],
  ];
}

export function readGoal(command: Command, input: Input): Goal {
  const goal: Goal = {
    command,
    volumes: volumesIn(input),
    ordinals: setOf(input.texts('replica'))?.map((text) => wholeNumberIn('replica', text, 0)),
    // `relocate --pin` with no destination finishes an earlier --pin that only some pods have picked up.
    where: whereIn(input) ?? (command === 'relocate' && input.has('pin') ? {} : undefined),
    pin: input.has('pin') ? { tolerations: input.texts('tolerate').toSorted().map(tolerationIn) } : undefined,
    strategy: (input.text('strategy') ?? 'copy') as Goal['strategy'],
    claimsOnly: input.has('claims-only') || undefined,
  };
  const [, message, fix] = conflictsIn(goal, input).find(([applies]) => applies) ?? [];
  if (message) throw conflict(message, fix);
  return goal;
}
