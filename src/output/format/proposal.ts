import { changeText, deletionTotals, distinct, headlines, moves, plansOf, sizeText } from '../../model/change-text.ts';
import { windowText } from '../../model/change-window.ts';
import { pluginCommand, type Address } from '../../model/command-line.ts';
import type { RunResult, SetResult } from '../../model/outcome.ts';
import { guardedNodesOf, isEmpty, replacesVolume, volumesOf, type PinPlan, type Plan } from '../../model/plan.ts';
import { count } from '../../model/wording.ts';
import { qualifiedSetName, onlyPrepares, setChangeTexts, subjectOf } from './changes.ts';
import { paint } from './colour.ts';
import { differenceLines } from './differences.ts';
import { initialDisplayState } from './display-state.ts';
import { field, type Entry } from './fields.ts';
import { findingLines } from './findings.ts';
import { downtimeTexts, forecastFields } from './forecast.ts';
import { deletionTables } from './kept-volumes.ts';
import { openTurnFields } from './open-turn.ts';
import { placesLines } from './places.ts';
import { renameLines } from './rename.ts';
import { findingsOf } from './run-findings.ts';
import { clean, paragraphs } from './text.ts';
import { totalsOf } from './totals.ts';
import { turnLines } from './turns.ts';

export interface PlanSetting {
  connectionFlags: Address['connectionFlags'];
  width: number;
  now: number;
}

export const PREPARES_ONLY = 'stops nothing: it only prepares. The cutover is a later resume.';
export function windowTexts(sets: SetResult[]): string[] {
  const [window] = sets.flatMap(({ terms }) => terms?.window ?? []);
  if (!window) return [];
  const rules = [
    window.startAt && 'until it opens, data is only copied ahead',
    window.deadline && 'once it closes, no further replica is stopped',
  ];
  return [[windowText(window), ...rules].filter(Boolean).join('; ')];
}

const MOST_PLACES = 30;

export function pinTexts({ requirements, tolerations, restore }: PinPlan): string[] {
  if (restore) return ['gets its earlier affinity, node selector and tolerations back'];
  if (requirements.length + tolerations.length === 0) return ['stays as it is, and every pod is updated to it'];
  const required = requirements.map(({ key, operator, values = [] }) =>
    [key, operator, ...(values.length > 0 ? [`(${values.join(', ')})`] : [])].join(' '),
  );
  const tolerated = tolerations.map(
    ({ key = '*', value, effect }) => `${key}${value ? `=${value}` : ''}${effect ? `:${effect}` : ''}`,
  );
  return [
    ...(required.length > 0 ? [`requires ${required.join(' and ')}`] : []),
    ...(tolerated.length > 0 ? [`tolerates ${tolerated.join(', ')}`] : []),
  ];
}

function templateTexts(set: SetResult): string[] {
  const { plan, isTemplateDone, terms } = set;
  const moment = terms?.onlyPrepares ? 'at the cutover' : plan?.template?.when;
  const when = isTemplateDone ? 'already changed' : `changed ${moment}`;
  return [...(plan?.template?.claims.map(changeText) ?? []), ...setChangeTexts(set)].map((text) => `${text} (${when})`);
}

const pinField = (plan: Plan | undefined, width: number): string[] =>
  field('Pin', plan?.pin ? [`the pod template ${pinTexts(plan.pin).join(', and ')}`] : [], width);

const undoesField = ({ undoes }: Plan, width: number): string[] =>
  field('Undoes', undoes ? [`the ${undoes.command} begun ${undoes.startedAt} (${undoes.id})`] : [], width);

const canRollBack = (plan: Plan): boolean =>
  plan.command !== 'rollback' &&
  (plan.pin !== undefined ||
    plan.rename !== undefined ||
    plan.template?.set !== undefined ||
    plan.replicas.some(moves) ||
    volumesOf(plan).some((volume) => replacesVolume(volume) || volume.action === 'modify'));

function undoCommands({ plan, namespace, name, findings }: SetResult, { connectionFlags }: PlanSetting): Entry[] {
  if (!plan || !canRollBack(plan)) return [];
  if (plan.undo === 'none') return ['None: the old disk is on a node that is gone.'];
  const command = (...flags: string[]): Entry => ({
    command: pluginCommand({ namespace, connectionFlags }, 'rollback', name, ...flags),
  });
  if (plan.undo === 'discard-writes')
    return ['This goes back to the old PVs, and drops later writes:', command('--discard-writes')];
  const isBarred = findings.some(({ id }) => id === 'no-way-back');
  return [...(isBarred ? ['First allow PVCs of the old StorageClass again, then run:'] : []), command()];
}

/** Every node that the plans edit, by name. */
function nodesField(plans: Plan[], width: number): string[] {
  const sentence = (nodes: string[], what: string): string[] =>
    nodes.length > 0 ? [`${distinct(nodes).sort().join(', ')}: ${what}`] : [];
  const cordoned = plans.flatMap(({ cordons = [] }) => cordons);
  const entries = [
    ...sentence(cordoned, 'cordoned at each restart, until the new pod has a node'),
    ...sentence(
      plans.flatMap(guardedNodesOf),
      "annotated so that autoscalers don't remove them during the run, if permitted",
    ),
  ];
  return field('Nodes', entries, width);
}

function costFields(sets: SetResult[], width: number): string[] {
  const plans = plansOf(sets);
  if (plans.length === 0) return [];
  const { restarts, extraBytes } = totalsOf(sets);
  const extra = [...extraBytes].map(([name, bytes]) => `${sizeText(bytes)} more in StorageClass ${name}`);
  const keeps = plans.flatMap(volumesOf).some(replacesVolume) ? ['Old volumes are kept until you run cleanup.'] : [];
  const pace = restarts > 1 ? ', one replica at a time' : '';
  const restartsText = onlyPrepares(sets) ? `none in this run; ${restarts} at the cutover` : restarts;
  const backups = sets.flatMap(({ plan, snapshots }) => (snapshots ? [] : (plan?.backups ?? [])));
  return [
    ...field(
      'First',
      backups.length > 0 ? [`${count(backups.length, 'snapshot')}, kept until you run cleanup`] : [],
      width,
    ),
    ...field('Restarts', [restarts > 0 ? `${restartsText}${pace}` : 'none'], width),
    ...forecastFields(sets, width),
    ...field('Storage', [extra.join(', ') || 'no extra', ...keeps], width),
    ...nodesField(plans, width),
  ];
}

function limitsOfUndo(sets: SetResult[]): string[] {
  const expands = plansOf(sets).some((plan) => volumesOf(plan).some(({ action }) => action === 'expand'));
  const losesFiles = sets.some(({ findings }) => findings.some(({ id }) => id === 'no-persistent-volume'));
  return [
    ...(expands ? ["An expansion can't be undone: volumes never shrink in place."] : []),
    ...(losesFiles ? ["A rollback only moves the pods back: it can't bring back their files."] : []),
    ...(deletionTotals(sets).length > 0 ? ["A deletion can't be undone: the data is lost permanently."] : []),
  ];
}

const recreation = (sets: SetResult[]): string[] =>
  sets.some(({ plan, isTemplateDone }) => plan?.template && !isTemplateDone)
    ? ['The StatefulSet object is recreated; its pods keep running.']
    : [];

const movesLines = (proposal: RunResult, { now, width }: PlanSetting): string[] =>
  placesLines(initialDisplayState(proposal, now).rows, ['BEFORE', 'AFTER'], width - 2, MOST_PLACES).map(
    (line) => `  ${line}`,
  );

function oneSet(set: SetResult, places: string[], setting: PlanSetting): string[] {
  const { width, now } = setting;
  if (set.plan?.rename) {
    return paragraphs(renameLines(set.plan.rename, set.plan.undoes !== undefined, width), [
      ...field('Downtime', downtimeTexts([set]), width),
      ...field('Undo', undoCommands(set, setting), width),
    ]);
  }
  return paragraphs(differenceLines(set, width), turnLines(set, width), places, deletionTables(set, now), [
    ...field('Deletes', deletionTotals([set]), width),
    ...costFields([set], width),
    ...field('Template', [...templateTexts(set), ...recreation([set])], width),
    ...pinField(set.plan, width),
    ...field('Undo', [...undoCommands(set, setting), ...limitsOfUndo([set])], width),
  ]);
}

const changes = (set: SetResult): boolean => deletionTotals([set]).length > 0 || (!!set.plan && !isEmpty(set.plan));

function fleet(sets: SetResult[], places: string[], setting: PlanSetting): string[] {
  const { width, now } = setting;
  const changing = sets.filter(changes);
  const idle = sets.filter((set) => !changes(set) && set.outcome !== 'refused').map(qualifiedSetName);
  const sections = changing.map((set) => [
    `${paint('bold', clean(qualifiedSetName(set)))}  ${clean(headlines(plansOf([set])).join('; '))}`.trimEnd(),
    ...differenceLines(set, width),
    ...turnLines(set, width),
    ...deletionTables(set, now),
    ...field('Template', templateTexts(set), width),
    ...pinField(set.plan, width),
    ...field('Undo', undoCommands(set, setting), width),
  ]);
  return paragraphs(...sections, places, [
    paint('bold', `In all: ${count(changing.length, 'StatefulSet')}, one at a time, in this order`),
    ...field('Deletes', deletionTotals(changing), width),
    ...costFields(changing, width),
    ...field('Templates', recreation(changing), width),
    ...field('Undo', limitsOfUndo(changing), width),
    ...field('Unchanged', idle.length > 0 ? [idle.join(', ')] : [], width),
  ]);
}

/** The plan, as someone would paste it into a change ticket. The findings come last, next to the question. */
export function proposalLines(proposal: RunResult, setting: PlanSetting): string[] {
  const { width } = setting;
  const { command, context, scope, sets } = proposal;
  const plans = plansOf(sets);
  const namespaces = distinct(sets.map(({ namespace }) => namespace));
  const resumed = command === 'resume' ? distinct(plans.map((plan) => plan.command)) : [];
  const single = scope === 'one' ? sets[0] : undefined;
  const heading = [
    paint('bold', clean(`Plan: ${command} ${subjectOf(proposal)}`)),
    ...field('Context', context ? [context] : [], width),
    ...field(namespaces.length > 1 ? 'Namespaces' : 'Namespace', sets.length > 0 ? [namespaces.join(', ')] : [], width),
    ...field('Resumes', resumed.length > 0 ? [`an unfinished ${resumed.join(', ')}`] : [], width),
    ...(single?.plan ? undoesField(single.plan, width) : []),
    ...field('Change', single ? headlines(plans) : [], width),
    ...field('This run', onlyPrepares(sets) ? [PREPARES_ONLY] : [], width),
    ...field('Window', windowTexts(sets), width),
    ...sets.flatMap((set) => openTurnFields(scope, set, setting.now, width)),
  ];
  const places = movesLines(proposal, setting);
  return paragraphs(
    heading,
    single ? oneSet(single, places, setting) : fleet(sets, places, setting),
    findingLines(findingsOf(proposal), width),
  );
}
