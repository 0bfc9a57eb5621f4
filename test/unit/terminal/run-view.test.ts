import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { FOLLOWING, select } from '../../../src/output/format/selection.ts';
import { widthOf } from '../../../src/output/format/text.ts';
import { RunView } from '../../../src/output/terminal/components/run-view.tsx';
import { boardAfter, GIB, MIDWAY, planned, runOf, screen, START, type Script } from '../format/runs.ts';
import { draw } from './draw.ts';

const KEYS = [
  ['Enter', 'detail'],
  ['Ctrl-C', 'stops safely'],
];

function frame(run, script: Script, { width = 79, height = 23, phase = 'running', gestures = [], ...more } = {}) {
  const board = boardAfter(run, script);
  const selection = gestures.reduce((sofar, gesture) => select(board.rows, sofar, gesture), FOLLOWING);
  const moment = { now: START + 252_000, phase };
  return screen(draw(RunView, { board, moment, selection, keys: KEYS, ...more }, { width, height }));
}

const postgres = runOf([planned()]);

test('a migration midway, at 80 columns', () => {
  expect(frame(postgres, MIDWAY)).toMatchInlineSnapshot(`
    "
    migrate  prod/postgres  data: standard → fast, 100Gi              context: eu-1

        REPLICA     NODE  PHASES  STEP                                DOWN  PROMISE
      ✔ postgres-2  a2    ●●●●●●  done, 41.2 GiB verified             3.1s
    › ◐ postgres-1  b1    ●●◐○○○  final copy, 12 files changed        1.4s
      ◐ postgres-0  a1    ◐○○○○○  copying ████░░ 68% 1m04s left

      2 of 3 serving · old volumes are kept                                   4m12s
      Enter detail · Ctrl-C stops safely
    "
  `);
});

test('a wider window shows more of the progress', () => {
  expect(frame(postgres, MIDWAY, { width: 119 })).toMatchInlineSnapshot(`
    "
    migrate  prod/postgres  data: standard → fast, 100Gi                                                      context: eu-1

        REPLICA     NODE  ZONE    PHASES  STEP                                                                DOWN  PROMISE
      ✔ postgres-2  a2    zone-a  ●●●●●●  done, 41.2 GiB verified                                             3.1s
    › ◐ postgres-1  b1    zone-b  ●●◐○○○  final copy, 12 files changed                                        1.4s
      ◐ postgres-0  a1    zone-a  ◐○○○○○  copying ██████░░░░ 68%  212 MiB/s  1m04s left

      2 of 3 serving · old volumes are kept                                                                           4m12s
      Enter detail · Ctrl-C stops safely
    "
  `);
});

test('a narrow window keeps the replica, the step and the downtime', () => {
  expect(frame(postgres, MIDWAY, { width: 49, height: 9 })).toMatchInlineSnapshot(`
    "
    migrate  prod/postgres  data: sta…  context: eu-1
        REPLICA     STEP                DOWN  PROMISE
      ✔ postgres-2  done, 41.2 GiB v…   3.1s
    › ◐ postgres-1  final copy, 12 f…   1.4s
      ◐ postgres-0  copying 68%
      2 of 3 serving · old volumes are kept     4m12s
      Enter detail · Ctrl-C stops safely
    "
  `);
});

test('a wait says what for, how long, and what the cluster last said', () => {
  const clusterSaid = "Cannot evict pod as it would violate the pod's disruption budget. ".repeat(4);
  const waits: Script = [
    [200, { type: 'step', replica: 'postgres-2', step: 'stopping' }],
    [
      211,
      { type: 'waiting', replica: 'postgres-2', wait: { reason: 'its eviction', clusterSaid }, since: START + 210_000 },
    ],
    [211, { type: 'step', replica: 'postgres-1', step: 'prepared' }],
    [211, { type: 'estimate', replica: 'postgres-1', downtime: { low: 2, high: 4.2 } }],
    [250, { type: 'waiting', wait: { reason: 'the API server' }, since: START + 249_000 }],
  ];
  expect(frame(postgres, waits)).toMatchInlineSnapshot(`
    "
    migrate  prod/postgres  data: standard → fast, 100Gi              context: eu-1

        REPLICA     NODE  PHASES  STEP                                DOWN  PROMISE
    › ◐ postgres-2  a2    ●◐○○○○  stopping
          waiting 42s for its eviction
          cluster: Cannot evict pod as it would violate the pod's disruption
          budget. Cannot evict pod as it would violate the pod's disruption budget…
      ● postgres-1  b1    ●○○○○○  prepared                                    ≤4.2s
      · postgres-0  a1    ○○○○○○  queued

      waiting 3s for the API server
      3 of 3 serving · old volumes are kept                                   4m12s
      Enter detail · Ctrl-C stops safely
    "
  `);
  const over: Script = [
    [251, { type: 'wait-over', replica: 'postgres-2' }],
    [251, { type: 'wait-over' }],
  ];
  expect(frame(postgres, [...waits, ...over])).not.toContain('waiting');
});

test('with no total there is no percentage, and 100% means all', () => {
  const copying = (progress) =>
    frame(postgres, [
      [0, { type: 'step', replica: 'postgres-2', step: 'copying' }],
      [1, { type: 'progress', replica: 'postgres-2', progress }],
    ]);
  expect(copying({ bytesDone: GIB })).toContain('copying, 1.0 GiB\n');
  expect(copying({ bytesDone: GIB - 1, bytesTotal: GIB })).toContain('░ 99%');
});

test('the footer has the notice, and nothing spins in the last frame', () => {
  expect(frame(postgres, MIDWAY, { notice: 'stopping safely' })).toContain('2 of 3 serving · stopping safely');
  expect(frame(postgres, MIDWAY, { phase: 'ended' })).toMatch(/▲ postgres-1 .*\n +▲ postgres-0/);
});

const standby = (amount: number) => ({ role: 'standby', lag: { amount, unit: 'bytes' } });
const roles = { 'postgres-0': { role: 'primary' }, 'postgres-1': standby(0), 'postgres-2': standby(12_288) };
const database = runOf([planned({}, { roles, terms: { capSeconds: 30 } })]);
const promised = (ordinal: number, high: number): Script[number] => [
  251,
  { type: 'estimate', replica: `postgres-${ordinal}`, downtime: { low: 1, high } },
];
const PROMISED: Script = [
  ...MIDWAY,
  promised(2, 2.5),
  promised(1, 4.2),
  [251, { type: 'role', replica: 'postgres-2', role: standby(12_288) }],
];

test('a database shows roles and lags, and each downtime against its promise and the cap', () => {
  expect(frame(database, PROMISED)).toMatchInlineSnapshot(`
    "
    migrate  prod/postgres  data: standard → fast, 100Gi              context: eu-1

        REPLICA     ROLE     LAG       PHASES  STEP              DOWN  PROMISE  CAP
      ✔ postgres-2  standby  12.0 KiB  ●●●●●●  done, 41.2 GiB…  !3.1s    ≤2.5s  30s
    › ◐ postgres-1  -        -         ●●◐○○○  final copy, 12…   1.4s    ≤4.2s  30s
      ◐ postgres-0  primary  -         ◐○○○○○  copying 68%                      30s

      2 of 3 serving · old volumes are kept                                   4m12s
      Enter detail · Ctrl-C stops safely
    "
  `);
  expect(frame(database, PROMISED, { width: 139 })).toMatchInlineSnapshot(`
    "
    migrate  prod/postgres  data: standard → fast, 100Gi                                                                          context: eu-1

        REPLICA     NODE  ZONE    ROLE     LAG       PHASES  STEP                                                            DOWN  PROMISE  CAP
      ✔ postgres-2  a2    zone-a  standby  12.0 KiB  ●●●●●●  done, 41.2 GiB verified                                        !3.1s    ≤2.5s  30s
    › ◐ postgres-1  b1    zone-b  -        -         ●●◐○○○  final copy, 12 files changed                                    1.4s    ≤4.2s  30s
      ◐ postgres-0  a1    zone-a  primary  -         ◐○○○○○  copying ██████░░░░ 68%  212 MiB/s  1m04s left                                  30s

      2 of 3 serving · old volumes are kept                                                                                               4m12s
      Enter detail · Ctrl-C stops safely
    "
  `);
});

test("the detail has a replica's volumes, its mover's last words and its last events", () => {
  const words: Script[number] = [
    251,
    { type: 'mover', replica: 'postgres-2', claim: 'data-postgres-2', words: 'done' },
  ];
  expect(frame(database, [...PROMISED, words], { gestures: ['up', 'toggle'] })).toMatchInlineSnapshot(`
    "
    migrate  prod/postgres  data: standard → fast, 100Gi              context: eu-1

        REPLICA     ROLE     LAG       PHASES  STEP              DOWN  PROMISE  CAP
    › ✔ postgres-2  standby  12.0 KiB  ●●●●●●  done, 41.2 GiB…  !3.1s    ≤2.5s  30s
      ◐ postgres-1  -        -         ●●◐○○○  final copy, 12…   1.4s    ≤4.2s  30s
      ◐ postgres-0  primary  -         ◐○○○○○  copying 68%                      30s

      postgres-2  a2 (zone-a), standby, lag 12.0 KiB
      Phases     ● copy ahead  ● stop  ● final pass  ● swap  ● start  ● confirm
      Downtime   3.1s, promised 1.0s to 2.5s, cap 30s
      Volumes    data-postgres-2  standard → fast, 100Gi (copy)
      Mover      data-postgres-2  done
      Events     09:03:21 final copy
                 09:03:22 swapping volumes
                 09:03:22 starting
                 09:03:23 back in 3.1s
                 09:03:34 done, 41.2 GiB verified
                 09:04:11 is standby

      2 of 3 serving · old volumes are kept                                   4m12s
      Enter detail · Ctrl-C stops safely
    "
  `);
});

test('the selection follows the work until a key moves it, and stays in sight', () => {
  const pointed = (run, gestures) => /› . (\S+)/.exec(frame(run, MIDWAY, { gestures }))?.[1];
  expect(pointed(postgres, [])).toBe('postgres-1');
  expect(pointed(postgres, ['down', 'down'])).toBe('postgres-0');
  expect(pointed(postgres, ['down', 'reset'])).toBe('postgres-1');
  expect(pointed(runOf([planned({ replicas: 100 })]), Array(60).fill('up'))).toBe('postgres-61');
});

test("a gate's words are the gate's", () => {
  const wait = { reason: '--gate to pass', clusterSaid: 'exit 1: lag is 9s', saidBy: 'gate' };
  expect(frame(postgres, [[9, { type: 'waiting', replica: 'postgres-2', wait, since: START }]])).toMatch(
    /^ +gate: exit 1: lag is 9s$/m,
  );
});

test('of 100 replicas it shows those at work and their neighbours, and counts the rest', () => {
  const done: Script = [...Array(40).keys()].map((n) => [
    n,
    { type: 'step', replica: `postgres-${99 - n}`, step: 'done' },
  ]);
  expect(
    frame(runOf([planned({ replicas: 100 })]), [
      ...done,
      [250, { type: 'step', replica: 'postgres-59', step: 'starting' }],
      [250, { type: 'down', replica: 'postgres-59' }],
      [250, { type: 'step', replica: 'postgres-0', step: 'copying' }],
    ]),
  ).toMatchInlineSnapshot(`
    "
    migrate  prod/postgres  data: standard → fast, 100Gi              context: eu-1

        REPLICA      NODE  PHASES  STEP                               DOWN  PROMISE
      ✔ postgres-66  a1    ●●●●●●  done
      ✔ postgres-65  a2    ●●●●●●  done
      ✔ postgres-64  b1    ●●●●●●  done
      ✔ postgres-63  a1    ●●●●●●  done
      ✔ postgres-62  a2    ●●●●●●  done
      ✔ postgres-61  b1    ●●●●●●  done
      ✔ postgres-60  a1    ●●●●●●  done
    › ◐ postgres-59  a2    ●●●●◐○  starting                           2.0s
      · postgres-58  b1    ○○○○○○  queued
      · postgres-57  a1    ○○○○○○  queued
      · postgres-56  a2    ○○○○○○  queued
      · postgres-55  b1    ○○○○○○  queued
      · postgres-54  a1    ○○○○○○  queued
      · postgres-53  a2    ○○○○○○  queued
      · postgres-52  b1    ○○○○○○  queued
      ◐ postgres-0   a1    ◐○○○○○  copying
        not shown: 33 done, 51 queued

      100 of 100 serving · old volumes are kept                               4m12s
      Enter detail · Ctrl-C stops safely
    "
  `);
});

test('40 StatefulSets share one view', () => {
  const sets = [...Array(40).keys()].map((n) => planned({ namespace: `team-${n}`, name: 'db' }));
  const done: Script = [2, 1, 0].map((n) => [1, { type: 'step', set: 'team-0/db', replica: `db-${n}`, step: 'done' }]);
  expect(
    frame(runOf(sets), [...done, [2, { type: 'step', set: 'team-1/db', replica: 'db-2', step: 'copying' }]], {
      height: 14,
    }),
  ).toMatchInlineSnapshot(`
    "
    migrate  40 StatefulSets  data: standard → fast, 100Gi            context: eu-1

        REPLICA       NODE  PHASES  STEP                              DOWN  PROMISE
      ✔ team-0/db-2   a2    ●●●●●●  done
      ✔ team-0/db-1   b1    ●●●●●●  done
      ✔ team-0/db-0   a1    ●●●●●●  done
    › ◐ team-1/db-2   a2    ◐○○○○○  copying
      · team-1/db-1   b1    ○○○○○○  queued
      · team-1/db-0   a1    ○○○○○○  queued
      · team-2/db-2   a2    ○○○○○○  queued
        not shown: 113 queued

      1 of 40 StatefulSets done · 120 of 120 serving · old volumes are kept   4m12s
      Enter detail · Ctrl-C stops safely
    "
  `);
});

const longNames = (replicas: number) =>
  runOf(
    [
      planned({
        name: 'prometheus-kube-prometheus-stack-prometheus',
        replicas,
        each: (n) => ({ from: { node: `gke-production-highmem-pool-7c9e4d21-x${n}kq`, zone: 'europe-west4-a' } }),
      }),
    ],
    { context: 'gke_analytics-production_europe-west4_production' },
  );

test('long names lose their middle, since they differ at the end', () => {
  expect(frame(longNames(2), [])).toMatchInlineSnapshot(`
    "
    migrate  prod/prometheus-kube…us-stack-prometheus  context: gke_analy…roduction

        REPLICA             PHASES  STEP                              DOWN  PROMISE
    › · prometheu…etheus-1  ○○○○○○  queued
      · prometheu…etheus-0  ○○○○○○  queued

      2 of 2 serving · old volumes are kept                                   4m12s
      Enter detail · Ctrl-C stops safely
    "
  `);
});

test('a move shows where the replicas were, are and will be', () => {
  const to = { node: 'c1', zone: 'zone-c', allowed: ['c1', 'c2'] };
  const run = runOf(
    [
      planned({
        action: { action: 'keep' },
        each: (n) => (n > 0 ? { to, restart: true } : {}),
        plan: { template: undefined },
      }),
    ],
    {
      command: 'relocate',
    },
  );
  expect(frame(run, [[9, { type: 'placed', replica: 'postgres-2', node: 'c2', zone: 'zone-c' }]]))
    .toMatchInlineSnapshot(`
      "
      relocate  prod/postgres  move 2 replicas                          context: eu-1

          REPLICA     NODE     PHASES  STEP                             DOWN  PROMISE
      › · postgres-2  c2       ○○○     queued
        · postgres-1  b1 → c1  ○○○     queued
        · postgres-0  a1               unchanged

          ZONE    NODE  BEFORE      NOW         AFTER
          zone-a  a1    postgres-0  postgres-0  postgres-0
          zone-a  a2    postgres-2  -           -
          zone-b  b1    postgres-1  postgres-1  -
          zone-c  c1    -           -           postgres-1
          zone-c  c2    -           postgres-2  postgres-2

        3 of 3 serving                                                          4m12s
        Enter detail · Ctrl-C stops safely
      "
    `);
});

test('with no plan, as in cleanup, the rows come from the events', () => {
  const run = runOf([planned({}, { plan: undefined, replicas: [] })], { command: 'cleanup' });
  expect(frame(run, [[1, { type: 'step', replica: 'postgres-3', step: 'deleting' }]])).toMatchInlineSnapshot(`
    "
    cleanup  prod/postgres                                            context: eu-1

        REPLICA     STEP                                                       DOWN
    › ◐ postgres-3  deleting

                                                                              4m12s
      Enter detail · Ctrl-C stops safely
    "
  `);
});

test('it fits any window, and never hides the replica that is down', () => {
  const sizes = fc.record({ width: fc.integer({ min: 1, max: 200 }), height: fc.integer({ min: 1, max: 60 }) });
  const words = fc.string({ unit: fc.constantFrom('a', ' ', '漢', '👩‍🔧', '\n'), maxLength: 200, size: 'max' });
  fc.assert(
    fc.property(
      sizes,
      fc.integer({ min: 1, max: 100 }),
      words,
      fc.constantFrom('open', 'closed'),
      (size, replicas, text, detail) => {
        const run = longNames(replicas);
        const set = `prod/${run.sets[0].name}`;
        const script: Script = run.sets[0].replicas.flatMap(({ name: replica }) => [
          [1, { type: 'step', set, replica, step: 'copying', detail: text }],
          [1, { type: 'waiting', set, replica, wait: { reason: text, clusterSaid: text }, since: START }],
        ]);
        script.push([2, { type: 'down', set, replica: run.sets[0].replicas.at(-1).name }]);
        const moment = { now: START + 9700, phase: 'running' };
        const lines = draw(
          RunView,
          { board: boardAfter(run, script), moment, selection: { detail }, keys: KEYS },
          size,
        );
        expect(lines.length).toBeLessThanOrEqual(size.height);
        expect(Math.max(...lines.map(widthOf))).toBeLessThanOrEqual(size.width);
        if (size.width >= 40 && size.height >= 6) expect(screen(lines)).toMatch(/-0 .* 7\.7s\n[^]*stops safely/);
      },
    ),
    { seed: 7, numRuns: 30 },
  );
}, 120_000);
