import { expect, test } from 'vitest';
import { proposalLines } from '../../../src/output/format/proposal.ts';
import { keptVolume, planned, runOf, screen, START } from './runs.ts';

const text = (run) => screen(proposalLines(run, { connectionFlags: ['--context', 'eu-1'], width: 79, now: START }));

const noBudget = { id: 'no-budget', severity: 'warning', message: 'No disruption budget covers it.', fix: '' };

test('a migration', () => {
  expect(text(runOf([planned({}, { findings: [noBudget] })]))).toMatchInlineSnapshot(`
    "
    Plan: migrate prod/postgres
      Context    eu-1
      Namespace  prod
      Change     data: standard → fast, 100Gi

      1. postgres-2  a2 (zone-a): copy volume "data" while it serves, restart
      2. postgres-1  b1 (zone-b): copy volume "data" while it serves, restart
      3. postgres-0  a1 (zone-a): copy volume "data" while it serves, restart

      Restarts   3, one replica at a time
      Storage    300Gi more in StorageClass fast
                 Old volumes are kept until you run cleanup.
      Nodes      a1, a2, b1: annotated so that autoscalers don't remove them during
                 the run, if permitted
      Template   data: standard → fast, 100Gi (changed last)
                 The StatefulSet object is recreated; its pods keep running.
      Undo       kubectl sts-storage rollback postgres -n prod --context eu-1

    ▲ warning: No disruption budget covers it. [no-budget]
    "
  `);
});

test('an expansion has no restart and no undo, and says where replicas differ', () => {
  const to = { size: '150Gi', storageClass: 'standard' };
  const set = planned({ action: { action: 'expand' }, to, plan: { command: 'resize' } });
  const [first, , last] = set.plan.replicas.map(({ volumes }) => volumes[0]);
  first.from = { ...to, size: '120Gi' };
  Object.assign(last, { action: 'keep', reason: 'it is 200Gi already' });
  expect(text(runOf([set], { command: 'resize' }))).toMatchInlineSnapshot(`
    "
    Plan: resize prod/postgres
      Context    eu-1
      Namespace  prod
      Change     data: 120Gi → 150Gi
                 data: 100Gi → 150Gi

      1. postgres-2  a2 (zone-a): grow volume "data" (120Gi → 150Gi) in place
      2. postgres-1  b1 (zone-b): grow volume "data" (100Gi → 150Gi) in place
       - postgres-0  a1 (zone-a): leave volume "data" alone (it is 200Gi already)

      Restarts   none
      Storage    80Gi more in StorageClass standard
      Template   data: 100Gi → 150Gi (changed last)
                 The StatefulSet object is recreated; its pods keep running.
      Undo       An expansion can't be undone: volumes never shrink in place.
    "
  `);
});

test('a pinned move, with one replica down already and one cold copy', () => {
  const to = { node: 'c1', zone: 'zone-c', allowed: ['c1', 'c2'] };
  const pin = {
    requirements: [{ key: 'pool', operator: 'In', values: ['new'] }],
    tolerations: [{ key: 'dedicated', value: 'db', effect: 'NoSchedule' }],
  };
  const set = planned({
    action: { action: 'copy', warm: false },
    to: { size: '100Gi', storageClass: 'standard' },
    each: (n) => [{ volumes: [], restart: false }, { to }, { to, state: 'down', from: {}, volumes: [] }][n],
    plan: { command: 'relocate', template: undefined, pin },
  });
  expect(text(runOf([set], { command: 'relocate' }))).toMatchInlineSnapshot(`
    "
    Plan: relocate prod/postgres
      Context    eu-1
      Namespace  prod
      Change     data: another 100Gi volume
                 move 2 replicas

      1. postgres-2  no node, already down: restart on c1 (zone-c) or another
                     allowed node
      2. postgres-1  b1 (zone-b): stop, copy all of volume "data" while it is down,
                     start on c1 (zone-c) or another allowed node
       - postgres-0  a1 (zone-a): nothing to do

      ZONE    NODE  BEFORE      AFTER
      zone-a  a1    postgres-0  postgres-0
      zone-b  b1    postgres-1  -
      zone-c  c1    -           postgres-1, postgres-2

      Restarts   2, one replica at a time
      Storage    100Gi more in StorageClass standard
                 Old volumes are kept until you run cleanup.
      Nodes      b1, c1: annotated so that autoscalers don't remove them during the
                 run, if permitted
      Pin        the pod template requires pool In (new), and tolerates
                 dedicated=db:NoSchedule
      Undo       kubectl sts-storage rollback postgres -n prod --context eu-1
    "
  `);
});

test('a resume counts only what is left', () => {
  const set = planned();
  set.replicas[0].state = 'done';
  set.replicas[1].state = 'prepared';
  expect(text(runOf([set], { command: 'resume' }))).toMatchInlineSnapshot(`
    "
    Plan: resume prod/postgres
      Context    eu-1
      Namespace  prod
      Resumes    an unfinished migrate
      Change     data: standard → fast, 100Gi

       - postgres-2  already done
      1. postgres-1  b1 (zone-b): volume "data" is copied ahead; catch up, restart
      2. postgres-0  a1 (zone-a): copy volume "data" while it serves, restart

      Restarts   2, one replica at a time
      Storage    100Gi more in StorageClass fast
                 Old volumes are kept until you run cleanup.
      Nodes      a1, a2, b1: annotated so that autoscalers don't remove them during
                 the run, if permitted
      Template   data: standard → fast, 100Gi (changed last)
                 The StatefulSet object is recreated; its pods keep running.
      Undo       kubectl sts-storage rollback postgres -n prod --context eu-1
    "
  `);
});

test('a rollback says which operation it undoes', () => {
  const undoes = { id: 'k3x9p2', command: 'migrate', startedAt: '2026-02-24T07:00:00Z' };
  const set = planned({
    replicas: 1,
    action: { action: 'revert', volume: 'pvc-old' },
    plan: { command: 'rollback', undoes },
  });
  expect(text(runOf([set], { command: 'rollback' }))).toMatchInlineSnapshot(`
    "
    Plan: rollback prod/postgres
      Context    eu-1
      Namespace  prod
      Undoes     the migrate begun 2026-02-24T07:00:00Z (k3x9p2)
      Change     data: standard → fast, 100Gi

      1. postgres-0  a1 (zone-a): stop, put volume "data" back on pvc-old, as it
                     was then, start

      Restarts   1
      Storage    no extra
                 Old volumes are kept until you run cleanup.
      Nodes      a1: annotated so that autoscalers don't remove them during the
                 run, if permitted
      Template   data: standard → fast, 100Gi (changed last)
                 The StatefulSet object is recreated; its pods keep running.
    "
  `);
});

test('a rebuild does not hide that the volume starts empty', () => {
  expect(text(runOf([planned({ action: { action: 'rebuild' } })]))).toContain(
    'replace volume "data" with an EMPTY volume',
  );
});

test('with --prepare, it says that this run stops nothing', () => {
  const forecast = { seconds: 600, downtime: { low: 2, high: 9 }, unknown: [] };
  expect(text(runOf([planned({ replicas: 2 }, { forecast, terms: { onlyPrepares: true } })]))).toMatchInlineSnapshot(`
    "
    Plan: migrate prod/postgres
      Context    eu-1
      Namespace  prod
      Change     data: standard → fast, 100Gi
      This run   stops nothing: it only prepares. The cutover is a later resume.

      1. postgres-1  b1 (zone-b): copy volume "data" while it serves; at the
                     cutover, restart
      2. postgres-0  a1 (zone-a): copy volume "data" while it serves; at the
                     cutover, restart

      Restarts   none in this run; 2 at the cutover, one replica at a time
      Duration   about 10m00s
      Downtime   none in this run; at the cutover, 2.0s to 9.0s a replica
      Storage    200Gi more in StorageClass fast
                 Old volumes are kept until you run cleanup.
      Nodes      a1, b1: annotated so that autoscalers don't remove them during the
                 run, if permitted
      Template   data: standard → fast, 100Gi (changed at the cutover)
                 The StatefulSet object is recreated; its pods keep running.
      Undo       kubectl sts-storage rollback postgres -n prod --context eu-1
    "
  `);
});

test('a cleanup lists each volume in full', () => {
  const set = planned({}, { plan: undefined, replicas: [], deleted: [0, 1].map(keptVolume) });
  expect(text(runOf([set], { command: 'cleanup' }))).toMatchInlineSnapshot(`
    "
    Plan: cleanup prod/postgres
      Context    eu-1
      Namespace  prod

      PVC              PV                                        SIZE   AGE
      data-postgres-0  pvc-0b5e7c1a-93d4-4f6e-8a27-5c1d9e3f7a40  100Gi  7d02h
      data-postgres-1  pvc-0b5e7c1a-93d4-4f6e-8a27-5c1d9e3f7a41  100Gi  7d02h

      Deletes    2 volumes, 200Gi
      Undo       A deletion can't be undone: the data is lost permanently.
    "
  `);
});

test('a fleet has totals, and a shared warning once', () => {
  const sets = ['db', 'queue'].map((name) => planned({ name, replicas: 2 }, { findings: [noBudget] }));
  const idle = planned({ namespace: 'test', action: { action: 'keep' }, plan: { template: undefined } });
  expect(text(runOf([...sets, idle]))).toMatchInlineSnapshot(`
    "
    Plan: migrate 3 StatefulSets
      Context    eu-1
      Namespaces prod, test

    prod/db  data: standard → fast, 100Gi
      1. db-1  b1 (zone-b): copy volume "data" while it serves, restart
      2. db-0  a1 (zone-a): copy volume "data" while it serves, restart
      Template   data: standard → fast, 100Gi (changed last)
      Undo       kubectl sts-storage rollback db -n prod --context eu-1

    prod/queue  data: standard → fast, 100Gi
      1. queue-1  b1 (zone-b): copy volume "data" while it serves, restart
      2. queue-0  a1 (zone-a): copy volume "data" while it serves, restart
      Template   data: standard → fast, 100Gi (changed last)
      Undo       kubectl sts-storage rollback queue -n prod --context eu-1

    In all: 2 StatefulSets, one at a time, in this order
      Restarts   4, one replica at a time
      Storage    400Gi more in StorageClass fast
                 Old volumes are kept until you run cleanup.
      Nodes      a1, b1: annotated so that autoscalers don't remove them during the
                 run, if permitted
      Templates  The StatefulSet object is recreated; its pods keep running.
      Unchanged  test/postgres

    ▲ warning: prod/db, prod/queue: No disruption budget covers it. [no-budget]
    "
  `);
});
