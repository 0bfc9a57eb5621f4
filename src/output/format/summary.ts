import { deletionTotals, distinct, headlines, volumesTotal } from '../../model/change-text.ts';
import { formatDuration } from '../../model/duration.ts';
import { downIn, type Outcome, type ReplicaResult, type RunResult, type SetResult } from '../../model/outcome.ts';
import { finalPassText } from '../../model/quantity.ts';
import { formatSpan, type TimeEstimate } from '../../model/time-estimate.ts';
import { count, listOf } from '../../model/wording.ts';
import { finishedOf, qualifiedSetName, nameIn, placeText, setChangeTexts, subjectOf } from './changes.ts';
import { paint, type Tone } from './colour.ts';
import { differenceLines } from './differences.ts';
import { field, fieldLabel, type Entry } from './fields.ts';
import { findingLines, FIX_ARROW, fixLines } from './findings.ts';
import { downNames, downTexts, leaderTexts, stateTexts, templateOutcome, volumeOutcome } from './observed.ts';
import { pinTexts } from './proposal.ts';
import { findingsOf } from './run-findings.ts';
import { table } from './table.ts';
import { clean, hang, paragraphs } from './text.ts';

const LOOKS: Record<Outcome, { glyph: string; word: string; tone: Tone }> = {
  planned: { glyph: '•', word: 'Planned', tone: 'cyan' },
  detached: { glyph: '✔', word: 'Detached', tone: 'green' },
  done: { glyph: '✔', word: 'Done', tone: 'green' },
  waiting: { glyph: '•', word: 'Waiting for you', tone: 'cyan' },
  unchanged: { glyph: '✔', word: 'Nothing to do', tone: 'green' },
  refused: { glyph: '✖', word: 'Refused', tone: 'red' },
  failed: { glyph: '✖', word: 'Failed', tone: 'red' },
  interrupted: { glyph: '▲', word: 'Interrupted', tone: 'yellow' },
};

/** Beyond this many, the JSON output and `status` have the names. */
const MOST_KEPT_NAMES = 10;

const hasBegun = ({ outcome }: SetResult): boolean => ['done', 'waiting', 'failed', 'interrupted'].includes(outcome);

function changedTexts({ scope, sets }: RunResult): string[] {
  const acts = sets.flatMap((set) =>
    finishedOf(set).flatMap(({ volumes }) => volumes.flatMap((volume) => volumeOutcome(set, volume))),
  );
  const moves = sets.flatMap((set) =>
    finishedOf(set).flatMap(({ name, from, to }) => {
      const now = set.replicas.find((replica) => replica.name === name);
      const place = to && now?.node ? now : to;
      return place && place.node !== from.node
        ? `${nameIn(scope, set, name)} moved from ${placeText(from)} to ${placeText(place)}`
        : [];
    }),
  );
  const replaced = sets.filter(({ outcome, absentSeconds }) => outcome === 'done' || absentSeconds !== undefined);
  const templates = replaced.flatMap(
    (set) => set.plan?.template?.claims.map((change) => templateOutcome(set, change)) ?? [],
  );
  const pins = sets.flatMap(({ plan, outcome }) => (outcome === 'done' && plan?.pin ? pinTexts(plan.pin) : []));
  const tally = (texts: string[], noun: string): string[] =>
    [...Map.groupBy(texts, (text) => text)].map(([text, group]) => `${count(group.length, noun)} ${text}`);
  return [
    ...tally(acts, 'volume'),
    ...moves,
    ...sets.flatMap(({ plan, outcome }) => (outcome === 'done' && plan?.rename ? headlines([plan]) : [])),
    ...tally(
      templates.map((change) => `updated (${change})`),
      'volumeClaimTemplate',
    ),
    ...tally(
      replaced.flatMap(setChangeTexts).map((change) => `updated (${change})`),
      'StatefulSet',
    ),
    ...distinct(pins).map((text) => `the pod template ${text}`),
    ...deletionTotals(sets.filter(hasBegun)).map((total) => `deleted ${total}`),
  ];
}

const promiseText = (actual: number, promised: TimeEstimate | undefined): string =>
  promised ? paint(actual > promised.high ? 'yellow' : 'dim', `, promised ${formatSpan(promised)}`) : '';

function downtimeEntries({ scope, sets }: RunResult): Entry[] {
  const rows = sets.flatMap((set) =>
    set.replicas
      .filter(({ downtimeSeconds }) => downtimeSeconds > 0)
      .map(({ name, downtimeSeconds, expectedDowntime, verifiedBytes, readBytes }) => [
        clean(nameIn(scope, set, name)),
        formatDuration(downtimeSeconds) + promiseText(downtimeSeconds, expectedDowntime),
        verifiedBytes === undefined ? '' : paint('dim', finalPassText(verifiedBytes, readBytes)),
      ]),
  );
  if (rows.length > 0) return table(rows, Infinity).map((line) => ({ line }));
  // After a failure a replica may be down still, with no downtime measured yet.
  const ended = sets.every(({ outcome }) => ['done', 'waiting', 'unchanged'].includes(outcome));
  const none = sets.flatMap(downIn).length > 0 ? 'none caused by this run' : 'none';
  return ended && sets.some(({ plan, outcome }) => plan && outcome !== 'unchanged') ? [none] : [];
}

function keptEntries({ scope, sets }: RunResult): Entry[] {
  const kinds = {
    'old volume': sets.flatMap((set) =>
      set.kept.map(({ volume, claim, size }) => ({ name: volume, claim: nameIn(scope, set, claim), size })),
    ),
    snapshot: sets.flatMap((set) =>
      (set.snapshots ?? []).map(({ snapshot, claim, size }) => ({
        name: snapshot,
        claim: nameIn(scope, set, claim),
        size,
      })),
    ),
  };
  return Object.entries(kinds).flatMap(([noun, kept]): Entry[] => {
    const rows = kept.length > MOST_KEPT_NAMES ? [] : kept.map(({ claim, name }) => [claim, name].map(clean));
    return kept.length > 0 ? [volumesTotal(kept, noun), ...table(rows, Infinity).map((line) => ({ line }))] : [];
  });
}

function namesIn({ scope, sets }: RunResult, state: ReplicaResult['state']): string[] {
  const names = sets.flatMap((set) =>
    set.replicas.filter((each) => each.state === state).map(({ name }) => nameIn(scope, set, name)),
  );
  return names.length > 0 ? [names.join(', ')] : [];
}

function fleetTexts({ scope, sets }: RunResult): string[] {
  if (scope === 'one') return [];
  return [...Map.groupBy(sets, ({ outcome }) => (outcome === 'planned' ? 'not started' : outcome))].map(
    ([outcome, group]) =>
      `${group.length} ${outcome}${outcome === 'done' || outcome === 'unchanged' ? '' : `: ${group.map(qualifiedSetName).join(', ')}`}`,
  );
}

function runFields(result: RunResult, width: number): string[] {
  const { sets } = result;
  const begun = sets.filter(({ outcome }) => outcome !== 'planned');
  return [
    ...field('Sets', fleetTexts(result), width),
    ...field('Changed', changedTexts(result), width),
    ...field('Now', stateTexts(result), width),
    ...field('Down', downTexts(result), width),
    ...field('Leader', leaderTexts(result), width),
    ...field('Downtime', downtimeEntries(result), width),
    ...field('Prepared', namesIn(result, 'prepared'), width),
    ...field('Not done', namesIn({ ...result, sets: begun }, 'pending'), width),
    ...field('Kept', keptEntries(result), width),
  ];
}

/** Commands with the same reason share it. One that the failure has already given is left out. */
function nextEntries({ scope, sets, failure }: RunResult): Entry[] {
  const next = sets
    .flatMap((set) => (failure && set.outcome === 'planned' ? [] : set.next.map((step) => ({ ...step, set }))))
    .filter(({ command }) => !command || !failure?.fix?.includes(command));
  return [...Map.groupBy(next, ({ why }) => why)].flatMap(([why, group]) => {
    // A command names its StatefulSet already.
    const names =
      scope === 'many' ? distinct(group.flatMap(({ command, set }) => (command ? [] : qualifiedSetName(set)))) : [];
    const text = names.length > 0 ? `${listOf(names)}: ${why}` : why;
    return [
      group[0]?.command && !/[.:]$/.test(why) ? `${text}:` : text,
      ...distinct(group.flatMap(({ command }) => command ?? [])).map((command) => ({ command })),
    ];
  });
}

/** "Refused" is for what a check refuses, and would mislead after a "no" or a mistyped flag. */
function otherWordFor({ failure, sets, outcome }: RunResult): string | undefined {
  if (failure?.id === 'not-confirmed') return 'Not started';
  return failure && sets.length === 0 && outcome !== 'interrupted' ? 'Error' : undefined;
}

function headline(result: RunResult, width: number): string[] {
  const { outcome, command, seconds, runner, failure } = result;
  const down = outcome === 'done' ? downNames(result) : [];
  const { glyph, word, tone } = down.length > 0 ? { ...LOOKS.interrupted, word: LOOKS.done.word } : LOOKS[outcome];
  const subject = `${command} ${subjectOf(result)}`.trim();
  const endings: Partial<Record<Outcome, string>> = {
    done: ` in ${formatDuration(seconds)}${down.length > 0 ? `, but ${listOf(down)} ${down.length > 1 ? 'are' : 'is'} still down` : ''}`,
    detached: `. It continues in the cluster, as the Job ${runner?.namespace}/${runner?.job}.`,
    planned: '. Nothing was changed.',
    refused: hasRun(result) ? '' : '. Nothing was changed.',
  };
  const [first = '', ...rest] = (failure?.message ?? subject + (endings[outcome] ?? '')).split('\n').map(clean);
  const label = otherWordFor(result) ?? word;
  const failed =
    failure && result.scope === 'many'
      ? result.sets.filter((set) => set.outcome === 'failed').map(qualifiedSetName)
      : [];
  const where = failed.length === 1 && !first.includes(failed.join()) ? `${clean(failed.join())}: ` : '';
  return [
    ...hang(`${paint(tone, glyph)} `, `${paint('bold', paint(tone, `${label}:`))} ${where}${first}`, width),
    ...rest.flatMap((line) => hang('  ', line.trim(), width)),
  ];
}

const isTouched = ({ state, downtimeSeconds }: ReplicaResult): boolean =>
  state === 'done' || state === 'prepared' || downtimeSeconds > 0;

const hasRun = ({ sets }: RunResult): boolean => sets.some(hasBegun);

/** How the command ended. A failure says what failed, what the cluster said, where the data is, and what to do. */
export function summaryLines(result: RunResult, width: number): string[] {
  const { failure, sets } = result;
  const findings = findingLines(findingsOf(result), width);
  // A list of every replica as not done would add nothing.
  const hasProgress =
    !failure ||
    downNames(result).length > 0 ||
    sets.some(({ replicas, kept }) => replicas.length === 0 || kept.length > 0 || replicas.some(isTouched));
  const run = hasRun(result) && (hasProgress || result.scope === 'many') ? runFields(result, width) : [];
  if (!failure) {
    const next = nextEntries(result);
    const isDryRun = result.outcome === 'planned' && next.length > 0;
    const advice = isDryRun
      ? field('Later', ['Not now, but once the change has been made:', ...next], width)
      : field('Next', next, width);
    // A plan that is refused is not shown, so this is the only place for the differences.
    const refused = sets.filter(({ outcome }) => outcome === 'refused').flatMap((set) => differenceLines(set, width));
    return paragraphs(refused, findings, [...headline(result, width), ...run, ...advice]);
  }
  const speaker = clean(failure.saidBy ?? 'cluster');
  const parts = [
    ...field(
      speaker.charAt(0).toUpperCase() + speaker.slice(1),
      failure.clusterSaid ? [failure.clusterSaid] : [],
      width,
    ),
    ...field('Data', failure.data ? [failure.data] : [], width),
  ];
  const isBrief = parts.length === 0 && sets.every(({ next }) => next.length === 0);
  const fix = fixLines(isBrief ? FIX_ARROW : fieldLabel('Next'), failure.fix ?? '', width);
  // The failure comes last, since the last lines are read first.
  return paragraphs(run.length > 0 ? [paint('bold', 'So far'), ...run] : [], findings, [
    ...headline(result, width),
    ...parts,
    ...fix,
    ...field(fix.length > 0 ? '' : 'Next', nextEntries(result), width),
  ]);
}
