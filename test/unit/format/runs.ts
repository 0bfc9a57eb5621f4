import type { RunEvent, RunEventBody } from '../../../src/model/events.ts';
import type { RunResult, SetResult } from '../../../src/model/outcome.ts';
import type { Plan, ReplicaPlan, VolumeAction, VolumeShape } from '../../../src/model/plan.ts';
import { unpaint } from '../../../src/output/format/colour.ts';
import { applyRunEvent, initialDisplayState } from '../../../src/output/format/display-state.ts';

export const START = Date.parse('2026-03-03T09:00:00Z');
export const GIB = 2 ** 30;

const STANDARD = { size: '100Gi', storageClass: 'standard' };
const FAST = { size: '100Gi', storageClass: 'fast' };
const PLACES = [
  { node: 'a1', zone: 'zone-a' },
  { node: 'b1', zone: 'zone-b' },
  { node: 'a2', zone: 'zone-a' },
];

interface Shape {
  namespace?: string;
  name?: string;
  replicas?: number;
  action?: VolumeAction;
  to?: VolumeShape;
  each?: (ordinal: number) => Partial<ReplicaPlan>;
  plan?: Partial<Plan>;
}

/** By default, prod/postgres with three replicas, about to be copied from `standard` to `fast`. */
export function planned(shape: Shape = {}, changes: Partial<SetResult> = {}): SetResult {
  const { namespace = 'prod', name = 'postgres', action = { action: 'copy', warm: true }, to = FAST } = shape;
  const ordinals = [...Array(shape.replicas ?? 3).keys()].reverse();
  const replicas = ordinals.map((ordinal): ReplicaPlan => ({
    ordinal,
    name: `${name}-${ordinal}`,
    state: 'serving',
    from: PLACES[ordinal % 3]!,
    restart: ['copy', 'rebuild', 'revert'].includes(action.action),
    volumes: [{ ...action, template: 'data', claim: `data-${name}-${ordinal}`, from: STANDARD, to }],
    ...shape.each?.(ordinal),
  }));
  const template = { when: 'last' as const, claims: [{ template: 'data', from: STANDARD, to }] };
  return {
    namespace,
    name,
    outcome: 'planned',
    plan: { command: 'migrate', namespace, name, replicas, template, ...shape.plan },
    findings: [],
    replicas: replicas.map((replica) => ({ name: replica.name, state: 'pending', downtimeSeconds: 0 })),
    kept: [],
    next: [],
    ...changes,
  };
}

export const runOf = (sets: SetResult[], changes: Partial<RunResult> = {}): RunResult => ({
  command: 'migrate',
  context: 'eu-1',
  scope: sets.length > 1 ? 'many' : 'one',
  outcome: sets[0]?.outcome ?? 'planned',
  findings: [],
  sets,
  seconds: 252,
  ...changes,
});

export const keptVolume = (ordinal: number) => ({
  volume: `pvc-0b5e7c1a-93d4-4f6e-8a27-5c1d9e3f7a4${ordinal}`,
  claim: `data-postgres-${ordinal}`,
  ...STANDARD,
  keptAt: '2026-02-24T07:00:00Z',
});

/** The default plan, carried out. */
export const migrated = (): SetResult =>
  planned(
    {},
    {
      outcome: 'done',
      replicas: [2, 1, 0].map((ordinal) => ({
        name: `postgres-${ordinal}`,
        state: 'done',
        downtimeSeconds: 1.1 + ordinal,
        verifiedBytes: 41 * GIB,
        ...PLACES[ordinal],
      })),
      kept: [2, 1, 0].map(keptVolume),
      absentSeconds: 0.21,
      next: [
        { why: 'When you are sure, delete the old volumes:', command: 'kubectl sts-storage cleanup postgres -n prod' },
      ],
    },
  );

export type Script = [seconds: number, event: RunEventBody & { set?: string }][];

export const eventsOf = (script: Script): RunEvent[] =>
  script.map(([seconds, body]) => ({ set: 'prod/postgres', at: START + seconds * 1000, ...body }));

export const boardAfter = (run: RunResult, script: Script) =>
  eventsOf(script).reduce(applyRunEvent, initialDisplayState(run, START));

/** Opens and ends with a line break, so that a snapshot's first line aligns with the rest. */
export const screen = (lines: string[]) => `\n${unpaint(lines.join('\n'))}\n`;

const step = (ordinal: number, name: string, detail?: string) =>
  ({ type: 'step', replica: `postgres-${ordinal}`, step: name, detail }) as RunEventBody;

/** One replica done, one down for its final copy, and one still copying. */
export const MIDWAY: Script = [
  [0, step(2, 'copying')],
  [190, step(2, 'prepared')],
  [200, step(2, 'stopping')],
  [200.5, { type: 'down', replica: 'postgres-2' }],
  [201.3, step(2, 'final-copy')],
  [202.4, step(2, 'swapping')],
  [202.7, step(2, 'starting')],
  [203.6, { type: 'up', replica: 'postgres-2', downtimeSeconds: 3.1 }],
  [214, step(2, 'done', '41.2 GiB verified')],
  [215, step(0, 'copying')],
  [
    250,
    {
      type: 'progress',
      replica: 'postgres-0',
      progress: { bytesDone: 28.1 * GIB, bytesTotal: 41.2 * GIB, bytesPerSecond: 212 * 2 ** 20, secondsLeft: 64 },
    },
  ],
  [250.6, { type: 'down', replica: 'postgres-1' }],
  [250.6, { type: 'serving', ready: 2, total: 3 }],
  [251, step(1, 'final-copy', '12 files changed')],
];

/** A title change, a clipboard write, a screen wipe, hidden text, a carriage return and a right-to-left override. */
export const HOSTILE = 'a\x1b]0;title\x07\x1b]52;c;eA==\x1b\\\x1b[2J\x1b[8m\x9b31m\r\u202eb';
