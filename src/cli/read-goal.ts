import type { Command, Goal, NodeConstraints } from '../model/goal.ts';
import { parseSelector } from '../model/selectors.ts';
import type { Input } from './command.ts';
import { conflict } from './read-settings.ts';
import { sizeIn, tolerationIn, wholeNumberIn } from './values.ts';

/** Sorted, so that the same flags in another order are the same goal. */
function setOf(texts: string[]): string[] | undefined {
  return texts.length > 0 ? [...new Set(texts.flatMap((text) => text.split(',')))].sort() : undefined;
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
  const { command, size, where, pin, storageClass, attributesClass, accessMode, strategy } = goal;
  const moves = command === 'relocate' || command === 'evacuate';
  const inPlace = attributesClass !== undefined && storageClass === undefined;
  const rebuildsLost = strategy === 'rebuild' && goal.ordinals && !size && !goal.volumes;
  return [
    [command === 'resize' && !size, 'resize needs --size.', 'Give one such as 20Gi, +10Gi or +20%.'],
    [
      command === 'migrate' && !storageClass && !attributesClass && !accessMode && !rebuildsLost,
      'migrate needs --to-class or --to-attributes-class.',
      'To change only the access mode, give --access-mode.',
    ],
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
      command === 'migrate' && size && !('to' in size),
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
      input.has('switchover') && !['leader-selector', 'leader-command', 'app', 'app-file'].some(input.has),
      '--switchover needs --leader-selector, --leader-command or --app, to find out which replica is the leader.',
    ],
  ];
}

export function readGoal(command: Command, input: Input): Goal {
  const size = input.text('size');
  const goal: Goal = {
    command,
    volumes: setOf(input.texts('volume')),
    ordinals: setOf(input.texts('replica'))?.map((text) => wholeNumberIn('replica', text, 0)),
    size: size === undefined ? undefined : sizeIn(size),
    storageClass: input.text('to-class'),
    attributesClass: input.text('to-attributes-class'),
    accessMode: input.text('access-mode'),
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
