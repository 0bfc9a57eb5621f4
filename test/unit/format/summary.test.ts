import { expect, test } from 'vitest';
import { identityOf, withoutFindings } from '../../../src/output/format/run-findings.ts';
import { summaryLines } from '../../../src/output/format/summary.ts';
import { migrated, planned, runOf, screen } from './runs.ts';

const text = (run) => screen(summaryLines(run, 79));

const failure = {
  id: 'timeout',
  message: 'Gave up after 10m00s of waiting for the new volume of postgres-1.',
  clusterSaid: 'failed to provision volume with StorageClass "fast": rpc error: quota exceeded',
  data: 'postgres-1 is serving on its old volume.',
  fix: 'Once that is mended, go on:\nkubectl sts-storage resume postgres -n prod --context a-context-with-a-long-name',
};

test('done: what changed, the downtime, what was kept and what comes next', () => {
  expect(text(runOf([migrated()]))).toMatchInlineSnapshot(`
    "
    ✔ Done: migrate prod/postgres in 4m12s
      Changed    3 volumes copied and verified (data: standard → fast, 100Gi)
                 1 volumeClaimTemplate updated (data: standard → fast, 100Gi)
      Downtime   postgres-2  3.1s  41.0 GiB verified
                 postgres-1  2.1s  41.0 GiB verified
                 postgres-0  1.1s  41.0 GiB verified
      Kept       3 old volumes, 300Gi
                 data-postgres-2  pvc-0b5e7c1a-93d4-4f6e-8a27-5c1d9e3f7a42
                 data-postgres-1  pvc-0b5e7c1a-93d4-4f6e-8a27-5c1d9e3f7a41
                 data-postgres-0  pvc-0b5e7c1a-93d4-4f6e-8a27-5c1d9e3f7a40
      Next       When you are sure, delete the old volumes:
                 kubectl sts-storage cleanup postgres -n prod
    "
  `);
});

test('failed: the four parts, how far it got, and a command that is whole', () => {
  const { replicas, kept } = migrated();
  const set = planned({}, { outcome: 'failed', kept: kept.slice(0, 1) });
  set.replicas[0] = replicas[0];
  set.next = [{ why: 'Go on:', command: failure.fix.split('\n')[1] }];
  expect(text(runOf([set], { failure }))).toMatchInlineSnapshot(`
    "
    So far
      Changed    1 volume copied and verified (data: standard → fast, 100Gi)
      Downtime   postgres-2  3.1s  41.0 GiB verified
      Not done   postgres-1, postgres-0
      Kept       1 old volume, 100Gi
                 data-postgres-2  pvc-0b5e7c1a-93d4-4f6e-8a27-5c1d9e3f7a42

    ✖ Failed: Gave up after 10m00s of waiting for the new volume of postgres-1.
      Cluster    failed to provision volume with StorageClass "fast": rpc error:
                 quota exceeded
      Data       postgres-1 is serving on its old volume.
      Next       Once that is mended, go on:
                 kubectl sts-storage resume postgres -n prod --context a-context-with-a-long-name
    "
  `);
});

test('refused: every reason, worst first', () => {
  const findings = [
    { id: 'cold', severity: 'info', message: 'The copy is cold.', fix: '' },
    {
      id: 'no-fit',
      severity: 'error',
      message: 'No node can take postgres-0.\na1: full\nb1: wrong zone',
      fix: 'Add a node.',
    },
  ];
  expect(text(runOf([planned({}, { outcome: 'refused', findings })]))).toMatchInlineSnapshot(`
    "
    ✖ error: No node can take postgres-0. [no-fit]
        a1: full
        b1: wrong zone
      → Add a node.
    • info: The copy is cold. [cold]

    ✖ Refused: migrate prod/postgres. Nothing was changed.
    "
  `);
});

test('prepared', () => {
  const set = planned(
    {},
    { outcome: 'waiting', next: [{ why: 'Cut over:', command: 'kubectl sts-storage resume postgres' }] },
  );
  for (const replica of set.replicas) replica.state = 'prepared';
  expect(text(runOf([set]))).toMatchInlineSnapshot(`
    "
    • Waiting for you: migrate prod/postgres
      Downtime   none
      Prepared   postgres-2, postgres-1, postgres-0
      Next       Cut over:
                 kubectl sts-storage resume postgres
    "
  `);
});

test('bad input is one short message', () => {
  const usage = { id: 'usage', message: 'There is no StatefulSet "pg" in prod.', fix: 'Did you mean postgres?' };
  expect(text(runOf([], { outcome: 'refused', failure: usage }))).toMatchInlineSnapshot(`
    "
    ✖ Error: There is no StatefulSet "pg" in prod.
      → Did you mean postgres?
    "
  `);
});

test('a fleet that stopped halfway never says that nothing was changed', () => {
  const sets = [migrated(), planned({ name: 'queue' }, { outcome: 'refused' }), planned({ name: 'cache' })];
  expect(text(runOf(sets, { outcome: 'refused' }))).toMatchInlineSnapshot(`
    "
    ✖ Refused: migrate 3 StatefulSets
      Sets       1 done
                 1 refused: prod/queue
                 1 not started: prod/cache
      Changed    3 volumes copied and verified (data: standard → fast, 100Gi)
                 1 volumeClaimTemplate updated (data: standard → fast, 100Gi)
      Downtime   prod/postgres-2  3.1s  41.0 GiB verified
                 prod/postgres-1  2.1s  41.0 GiB verified
                 prod/postgres-0  1.1s  41.0 GiB verified
      Not done   prod/queue-2, prod/queue-1, prod/queue-0
      Kept       3 old volumes, 300Gi
                 prod/data-postgres-2  pvc-0b5e7c1a-93d4-4f6e-8a27-5c1d9e3f7a42
                 prod/data-postgres-1  pvc-0b5e7c1a-93d4-4f6e-8a27-5c1d9e3f7a41
                 prod/data-postgres-0  pvc-0b5e7c1a-93d4-4f6e-8a27-5c1d9e3f7a40
      Next       When you are sure, delete the old volumes:
                 kubectl sts-storage cleanup postgres -n prod
    "
  `);
});

test('in a fleet, advice with no command comes once, after the StatefulSets that it is for', () => {
  const sets = ['db', 'queue'].map((name) =>
    planned({ name }, { outcome: 'done', next: [{ why: 'Edit the manifest.' }] }),
  );
  expect(text(runOf(sets)).match(/.*Edit the manifest/g)).toEqual([
    '  Next       prod/db, prod/queue: Edit the manifest',
  ]);
});

test("a dry run doesn't repeat the advice in its plan, but a finished run does", () => {
  const why = 'Edit the manifest.';
  const finding = { id: 'source-outdated', severity: 'info', message: 'It is deployed by kubectl apply.', fix: why };
  const endOf = (outcome) => {
    const run = runOf([planned({}, { outcome, findings: [finding], next: [{ why }] })]);
    return text(withoutFindings(run, new Set([identityOf(finding)])));
  };
  expect(endOf('planned')).not.toContain(why);
  expect(endOf('done')).toContain(why);
});
