import type { ReplicaStep } from '../../../model/events.ts';
import { bytesOf, formatBytes } from '../../../model/quantity.ts';
import type {
  CopyStatus,
  OperationStatus,
  ReplicaStatus,
  SetStatus,
  StatusReport,
  TurnStatus,
} from '../../../status/report.ts';
import { cleanPlace, newRow, withRecentEvent, type RunDisplayState } from '../display-state.ts';
import { phaseProgressAt } from '../phase-progress.ts';
import type { ReplicaRow } from '../row.ts';
import { clean } from '../text.ts';
import { COPY_STATES } from './operation.ts';

const STEPS: Record<TurnStatus['stage'], ReplicaStep> = {
  pending: 'queued',
  'in-place': 'modifying',
  stopping: 'stopping',
  swapping: 'swapping',
  releasing: 'starting',
  restoring: 'restoring',
  done: 'done',
};

function stepOf({ stage, copies, downSince, downtimeSeconds }: TurnStatus): ReplicaStep {
  const any = (state: CopyStatus['state']): boolean => copies.some((copy) => copy.state === state);
  if (stage === 'stopping' && any('final')) return 'final-copy';
  if (stage === 'releasing' && !downSince && downtimeSeconds) return 'settling';
  if (stage !== 'pending') return STEPS[stage];
  if (any('starting')) return 'provisioning';
  if (any('copying')) return 'copying';
  return any('caught-up') ? 'prepared' : 'queued';
}

function progressOf({ copies }: TurnStatus): ReplicaRow['progress'] {
  const total = (field: 'bytesDone' | 'bytesTotal'): number =>
    copies.reduce((sum, copy) => sum + (copy[field] ?? 0), 0);
  return total('bytesTotal') > 0 ? { bytesDone: total('bytesDone'), bytesTotal: total('bytesTotal') } : undefined;
}

const moverText = ({ state, behindBytes }: CopyStatus): string =>
  COPY_STATES[state] + (behindBytes === undefined ? '' : `, behind by ${formatBytes(behindBytes)}`);

function rowOf(
  set: string,
  replica: ReplicaStatus,
  turn: TurnStatus | undefined,
  before: ReplicaRow | undefined,
  now: number,
): ReplicaRow {
  const { name, role, lag } = replica;
  const step = turn ? stepOf(turn) : 'unchanged';
  const isGrowing = replica.volumes.some(({ size, requested }) => bytesOf(size) < bytesOf(requested));
  const volumes = replica.volumes.map(({ claim, storageClass = 'default StorageClass', size = 'no size' }) => {
    const copy = turn?.copies.find((each) => each.claim === claim);
    return [
      clean(claim),
      { change: clean(`now ${storageClass}, ${size}`), moverSaid: copy && moverText(copy) },
    ] as const;
  });
  const row: ReplicaRow = {
    ...(before ?? newRow('one', set, name, now)),
    ...cleanPlace(replica),
    role: role === undefined ? undefined : { role: clean(role), lag },
    move: turn?.move && { from: cleanPlace(turn.move.from), to: cleanPlace(turn.move.to) },
    track: phaseProgressAt({ phases: turn?.phases ?? [], passed: 0 }, step),
    step: step === 'modifying' && isGrowing ? 'expanding' : step,
    progress: turn && progressOf(turn),
    expectedDowntime: turn?.expectedDowntime,
    downSince: turn?.downSince ? Date.parse(turn.downSince) : undefined,
    downtimeSeconds: turn?.downtimeSeconds,
    volumes: Object.fromEntries(volumes),
  };
  return before ? withRecentEvent(before, row, now) : row;
}

/** An operation that another process runs, as a report shows it. `before` is the result for the previous report. */
export function displayStateOfReport(
  report: StatusReport,
  set: SetStatus,
  operation: OperationStatus,
  before: RunDisplayState | undefined,
  now: number,
): RunDisplayState {
  const key = `${set.namespace}/${set.name}`;
  const turns = new Map(operation.replicas.map((turn) => [turn.name, turn]));
  const earlier = new Map(before?.rows.map((row) => [row.name, row]));
  const order = [...turns.keys()];
  const placeOf = ({ name }: ReplicaStatus): number => (turns.has(name) ? order.indexOf(name) : order.length);
  const replicas = set.replicas.toSorted((a, b) => placeOf(a) - placeOf(b));
  return {
    command: clean(operation.command),
    subject: clean(key),
    change: clean(`run by ${operation.holder}`),
    context: clean(report.context ?? ''),
    scope: 'one',
    keepsVolumes: false,
    startedAt: Date.parse(operation.startedAt) || now,
    interrupting: false,
    sets: { [key]: { serving: set.ready === undefined ? undefined : { ready: set.ready, total: set.desired } } },
    rows: replicas.map((replica) => rowOf(key, replica, turns.get(replica.name), earlier.get(replica.name), now)),
  };
}
