import { headlines, moves, plansOf } from '../../model/change-text.ts';
import { formatDuration } from '../../model/duration.ts';
import type { RunEvent } from '../../model/events.ts';
import type { RunResult, SetResult } from '../../model/outcome.ts';
import { hasWork, replacesVolume, volumesOf, type Location, type ReplicaPlan } from '../../model/plan.ts';
import { phasesOf } from '../../planning/plan/work-phases.ts';
import { qualifiedSetName, placeText, replicaStateIn, subjectOf, volumeText } from './changes.ts';
import { phaseProgressAt, phaseProgressOnceReady } from './phase-progress.ts';
import type { OpenWait, ReplicaRow } from './row.ts';
import { saidText, stepText } from './steps.ts';
import { clean } from './text.ts';

export interface SetDisplayState {
  serving?: { ready: number; total: number };
  wait?: OpenWait;
}

/** What is shown of a run, built from its plan and its events, or from a status report. All text has been through `clean`. */
export interface RunDisplayState {
  command: string;
  subject: string;
  change: string;
  context: string;
  scope: RunResult['scope'];
  keepsVolumes: boolean;
  startedAt: number;
  interrupting: boolean;
  sets: Record<string, SetDisplayState>;
  rows: ReplicaRow[];
}

const cleaned = (text?: string): string | undefined => (text ? clean(text) : undefined);

export const cleanPlace = ({ node, zone }: Location): Location => ({ node: cleaned(node), zone: cleaned(zone) });

export function newRow(scope: RunDisplayState['scope'], set: string, name: string, at: number): ReplicaRow {
  const label = clean(scope === 'many' ? `${set.split('/')[0]}/${name}` : name);
  return {
    set,
    name,
    label,
    track: { phases: [], passed: 0 },
    step: 'queued',
    stepSince: at,
    spent: {},
    volumes: {},
    events: [],
  };
}

function plannedRow(set: SetResult, replica: ReplicaPlan): Partial<ReplicaRow> {
  const state = replicaStateIn(set, replica);
  const result = set.replicas.find(({ name }) => name === replica.name);
  const place = state === 'done' && result?.node ? result : replica.from;
  const step = !hasWork(replica) ? 'unchanged' : state === 'pending' ? 'queued' : state;
  const phases = phasesOf(replica).filter((phase) => phase === 'ahead' || !set.terms?.onlyPrepares);
  const role = set.roles?.[replica.name];
  const to = state === 'done' ? place : replica.to;
  return {
    ...cleanPlace(place),
    role: role && { ...role, role: clean(role.role) },
    move: to && moves(replica) ? { from: cleanPlace(replica.from), to: cleanPlace(to) } : undefined,
    track: phaseProgressAt({ phases, passed: 0 }, step),
    step,
    volumes: Object.fromEntries(
      replica.volumes.map((volume) => [clean(volume.claim), { change: clean(volumeText(volume)) }]),
    ),
    expectedDowntime: result?.expectedDowntime,
    capSeconds: phases.includes('stop') ? set.terms?.capSeconds : undefined,
    downtimeSeconds: result?.downtimeSeconds || undefined,
  };
}

function plannedState({ plan }: SetResult): SetDisplayState {
  const pods = plan?.replicas.filter(({ state }) => state !== 'absent');
  return { serving: pods && { ready: pods.filter(({ state }) => state === 'serving').length, total: pods.length } };
}

export function initialDisplayState(proposal: RunResult, now: number): RunDisplayState {
  const { command, context, scope, sets } = proposal;
  const plans = plansOf(sets);
  return {
    command,
    subject: clean(subjectOf(proposal)),
    change: clean(headlines(plans).join('; ')),
    context: clean(context),
    scope,
    keepsVolumes: plans.flatMap(volumesOf).some(replacesVolume),
    startedAt: now,
    interrupting: false,
    sets: Object.fromEntries(sets.map((set) => [qualifiedSetName(set), plannedState(set)])),
    rows: sets.flatMap((set) =>
      (set.plan?.replicas ?? []).map((replica) => ({
        ...newRow(scope, qualifiedSetName(set), replica.name, now),
        ...plannedRow(set, replica),
      })),
    ),
  };
}

export const rowOf = (board: RunDisplayState, set: string, replica?: string): ReplicaRow | undefined =>
  board.rows.find((row) => row.name === replica && row.set === set);

function stepped(row: ReplicaRow, { step, detail, at }: Extract<RunEvent, { type: 'step' }>): Partial<ReplicaRow> {
  if (step === row.step) return { detail: cleaned(detail) };
  const spent = { ...row.spent, [row.step]: (row.spent[row.step] ?? 0) + (at - row.stepSince) / 1000 };
  const wait = ['done', 'failed', 'restoring'].includes(step) ? undefined : row.wait;
  const track = phaseProgressAt(row.track, step);
  return { step, stepSince: at, track, detail: cleaned(detail), progress: undefined, wait, spent };
}

const MOST_EVENTS = 12;

function describeChange(before: ReplicaRow, after: ReplicaRow): string | undefined {
  if (after.downSince !== undefined && before.downSince === undefined) return 'down';
  if (after.downSince === undefined && before.downSince !== undefined)
    return `back in ${formatDuration(after.downtimeSeconds ?? 0)}`;
  if (after.step !== before.step) return stepText(after);
  if (after.node !== before.node) return `on ${placeText(after)}`;
  if (after.role && after.role.role !== before.role?.role) return `is ${after.role.role}`;
  if (!after.wait || after.wait === before.wait) return undefined;
  return [`waiting for ${after.wait.reason}`, saidText(after.wait)].filter(Boolean).join('; ');
}

const withoutFigures = (text = ''): string => text.replaceAll(/[\d.]+/g, '');

/** Adds what changed to the row's recent events. An event that repeats the last one with other numbers replaces it. */
export function withRecentEvent(before: ReplicaRow, after: ReplicaRow, at: number): ReplicaRow {
  const text = describeChange(before, after);
  if (text === undefined) return after;
  const isRepeat = withoutFigures(after.events.at(-1)?.text) === withoutFigures(text);
  const earlier = isRepeat ? after.events.slice(0, -1) : after.events;
  return { ...after, events: [...earlier, { at, text }].slice(-MOST_EVENTS) };
}

/** The state after one more event. */
export function applyRunEvent(board: RunDisplayState, event: RunEvent): RunDisplayState {
  const onSet = (change: SetDisplayState): RunDisplayState => ({
    ...board,
    sets: { ...board.sets, [event.set]: { ...board.sets[event.set], ...change } },
  });
  const onRow = (replica: string, change: (row: ReplicaRow) => Partial<ReplicaRow>): RunDisplayState => {
    const known = rowOf(board, event.set, replica);
    const row = known ?? newRow(board.scope, event.set, replica, event.at);
    const rows = known ? board.rows : [...board.rows, row];
    return { ...board, rows: rows.with(rows.indexOf(row), withRecentEvent(row, { ...row, ...change(row) }, event.at)) };
  };
  const onWait = (replica: string | undefined, wait?: OpenWait): RunDisplayState =>
    replica === undefined ? onSet({ wait }) : onRow(replica, () => ({ wait }));

  switch (event.type) {
    case 'step':
      return onRow(event.replica, (row) => stepped(row, event));
    case 'placed':
      return onRow(event.replica, ({ move }) => ({
        ...cleanPlace(event),
        move: move && event.node !== move.from.node ? { ...move, to: cleanPlace(event) } : move,
      }));
    case 'role':
      return onRow(event.replica, () => ({ role: { ...event.role, role: clean(event.role.role) } }));
    case 'progress':
      return onRow(event.replica, () => ({ progress: event.progress }));
    case 'mover':
      return onRow(event.replica, ({ volumes }) => {
        const claim = clean(event.claim);
        return { volumes: { ...volumes, [claim]: { ...volumes[claim], moverSaid: clean(event.words) } } };
      });
    case 'estimate':
      return onRow(event.replica, () => ({ expectedDowntime: event.downtime }));
    case 'waiting': {
      const { reason, clusterSaid, saidBy, endsAt, isForCopy } = event.wait;
      if (isForCopy) return onWait(event.replica);
      const words = { reason: clean(reason), clusterSaid: cleaned(clusterSaid), saidBy: cleaned(saidBy) };
      return onWait(event.replica, { ...words, endsAt, since: event.since });
    }
    case 'wait-over':
      return onWait(event.replica);
    case 'down':
      return onRow(event.replica, ({ downSince }) => ({ downSince: downSince ?? event.at, role: undefined }));
    case 'up':
      return onRow(event.replica, ({ track }) => ({
        downSince: undefined,
        downtimeSeconds: event.downtimeSeconds,
        track: phaseProgressOnceReady(track),
      }));
    case 'serving':
      return onSet({ serving: { ready: event.ready, total: event.total } });
    case 'interrupting':
      return { ...board, interrupting: true };
    case 'locked':
    case 'note':
    case 'finding':
      return board;
  }
}
