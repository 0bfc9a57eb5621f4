import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { frameLines } from '../../../src/view/frame.ts';
import { widthOf } from '../../../src/view/text.ts';
import { boardAfter, GIB, MIDWAY, planned, runOf, screen, START, type Script } from './runs.ts';

function frame(run, script: Script, { width = 79, height = 23, phase = 'running' } = {}) {
  return screen(frameLines(boardAfter(run, script), { now: START + 252_000, phase }, { width, height }));
}

const postgres = runOf([planned()]);

test('a migration midway, at 80 columns', () => {
  expect(frame(postgres, MIDWAY)).toMatchInlineSnapshot(`
    "

    migrate  prod/postgres  data: standard → fast, 100Gi              context: eu-1

         REPLICA     NODE  ZONE    STEP                                        DOWN
      ✔  postgres-2  a2    zone-a  done, 41.2 GiB verified                     3.1s
      ◑  postgres-1  b1    zone-b  final copy, 12 files changed                1.4s
      ◑  postgres-0  a1    zone-a  copying ██████░░░░ 68%  212 MiB/s  1m04s left

      2 of 3 serving · old volumes are kept · Ctrl-C stops safely             4m12s
    "
  `);
});

test('a wider window shows more of the progress', () => {
  expect(frame(postgres, MIDWAY, { width: 119 })).toMatchInlineSnapshot(`
    "

    migrate  prod/postgres  data: standard → fast, 100Gi                                                      context: eu-1

         REPLICA     NODE  ZONE    STEP                                                                                DOWN
      ✔  postgres-2  a2    zone-a  done, 41.2 GiB verified                                                             3.1s
      ◑  postgres-1  b1    zone-b  final copy, 12 files changed                                                        1.4s
      ◑  postgres-0  a1    zone-a  copying █████████████░░░░░░░ 68%  28.1 GiB of 41.2 GiB  212 MiB/s  1m04s left

      2 of 3 serving · old volumes are kept · Ctrl-C stops safely                                                     4m12s
    "
  `);
});

test('a narrow window keeps the replica, the step and the downtime', () => {
  expect(frame(postgres, MIDWAY, { width: 49, height: 9 })).toMatchInlineSnapshot(`
    "
    migrate  prod/postgres  data: sta…  context: eu-1
         REPLICA     STEP                        DOWN
      ✔  postgres-2  done, 41.2 GiB verified     3.1s
      ◑  postgres-1  final copy, 12 files chan…  1.4s
      ◑  postgres-0  copying ████░░ 68% 1m04s left
      2 of 3 serving · Ctrl-C stops safely      4m12s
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

         REPLICA     NODE  ZONE    STEP                                        DOWN
      ◑  postgres-2  a2    zone-a  stopping
           waiting 42s for its eviction
           cluster: Cannot evict pod as it would violate the pod's disruption
           budget. Cannot evict pod as it would violate the pod's disruption budge…
      ●  postgres-1  b1    zone-b  prepared, expect 2.0s to 4.2s down
      ·  postgres-0  a1    zone-a  queued

      waiting 3s for the API server
      3 of 3 serving · old volumes are kept · Ctrl-C stops safely             4m12s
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

test('after Ctrl-C it says that it is stopping, and the last frame offers nothing', () => {
  const script: Script = [...MIDWAY, [252, { type: 'interrupting' }]];
  expect(frame(postgres, script)).toContain('2 of 3 serving · stopping safely');
  expect(frame(postgres, script, { phase: 'ended' })).not.toMatch(/Ctrl-C|[◐◓◑◒]/);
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

         REPLICA      NODE  ZONE    STEP                                       DOWN
      ✔  postgres-66  a1    zone-a  done
      ✔  postgres-65  a2    zone-a  done
      ✔  postgres-64  b1    zone-b  done
      ✔  postgres-63  a1    zone-a  done
      ✔  postgres-62  a2    zone-a  done
      ✔  postgres-61  b1    zone-b  done
      ✔  postgres-60  a1    zone-a  done
      ◑  postgres-59  a2    zone-a  starting                                   2.0s
      ·  postgres-58  b1    zone-b  queued
      ·  postgres-57  a1    zone-a  queued
      ·  postgres-56  a2    zone-a  queued
      ·  postgres-55  b1    zone-b  queued
      ·  postgres-54  a1    zone-a  queued
      ·  postgres-53  a2    zone-a  queued
      ·  postgres-52  b1    zone-b  queued
      ◑  postgres-0   a1    zone-a  copying
         not shown: 33 done, 51 queued

      100 of 100 serving · old volumes are kept · Ctrl-C stops safely         4m12s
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

         REPLICA       NODE  ZONE    STEP                                      DOWN
      ✔  team-0/db-2   a2    zone-a  done
      ✔  team-0/db-1   b1    zone-b  done
      ✔  team-0/db-0   a1    zone-a  done
      ◑  team-1/db-2   a2    zone-a  copying
      ·  team-1/db-1   b1    zone-b  queued
      ·  team-1/db-0   a1    zone-a  queued
      ·  team-2/db-2   a2    zone-a  queued
         not shown: 113 queued

      1 of 40 sets done · 120 of 120 serving · Ctrl-C stops safely            4m12s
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

         REPLICA           NODE              STEP                              DOWN
      ·  promethe…theus-1  gke-prod…21-x1kq  queued
      ·  promethe…theus-0  gke-prod…21-x0kq  queued

      2 of 2 serving · old volumes are kept · Ctrl-C stops safely             4m12s
    "
  `);
});

test('a move shows its destination until the replica is there', () => {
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

         REPLICA     NODE     ZONE    STEP                                     DOWN
      ·  postgres-2  c2       zone-c  queued
      ·  postgres-1  b1 → c1  zone-b  queued
      ·  postgres-0  a1       zone-a  unchanged

      3 of 3 serving · Ctrl-C stops safely                                    4m12s
    "
  `);
});

test('with no plan, as in cleanup, the rows come from the events', () => {
  const run = runOf([planned({}, { plan: undefined, replicas: [] })], { command: 'cleanup' });
  expect(frame(run, [[1, { type: 'step', replica: 'postgres-3', step: 'deleting' }]])).toMatchInlineSnapshot(`
    "

    cleanup  prod/postgres                                            context: eu-1

         REPLICA     STEP                                                      DOWN
      ◑  postgres-3  deleting

      Ctrl-C stops safely                                                     4m12s
    "
  `);
});

test('it fits any window, and never hides the replica that is down', () => {
  const sizes = fc.record({ width: fc.integer({ min: 1, max: 200 }), height: fc.integer({ min: 1, max: 60 }) });
  const words = fc.string({ unit: fc.constantFrom('a', ' ', '漢', '👩‍🔧', '\n'), maxLength: 200, size: 'max' });
  fc.assert(
    fc.property(sizes, fc.integer({ min: 1, max: 100 }), words, (size, replicas, text) => {
      const run = longNames(replicas);
      const set = `prod/${run.sets[0].name}`;
      const script: Script = run.sets[0].replicas.flatMap(({ name: replica }) => [
        [1, { type: 'step', set, replica, step: 'copying', detail: text }],
        [1, { type: 'waiting', set, replica, wait: { reason: text, clusterSaid: text }, since: START }],
      ]);
      script.push([2, { type: 'down', set, replica: run.sets[0].replicas.at(-1).name }]);
      const lines = frameLines(boardAfter(run, script), { now: START + 9700, phase: 'running' }, size);
      expect(lines.length).toBeLessThanOrEqual(size.height);
      expect(Math.max(...lines.map(widthOf))).toBeLessThanOrEqual(size.width);
      expect(lines.join()).not.toContain('\n');
      if (size.width >= 40 && size.height >= 6) expect(screen(lines)).toMatch(/-0 .* 7\.7s\n/);
    }),
    { seed: 7, numRuns: 60 },
  );
}, 60_000);
