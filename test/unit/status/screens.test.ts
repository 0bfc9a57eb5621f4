import { expect, test } from 'vitest';
import { unpaint } from '../../../src/output/format/colour.ts';
import { displayStateOfReport } from '../../../src/output/format/status/display-state.ts';
import { factsOf, statusLines } from '../../../src/output/format/status/screen.ts';
import { widthOf } from '../../../src/output/format/text.ts';
import { RunView } from '../../../src/output/terminal/components/run-view.tsx';
import { StatusView } from '../../../src/output/terminal/components/status-view.tsx';
import { describe } from '../../../src/status/describe.ts';
import { documentOf } from '../../../src/status/report.ts';
import { draw } from '../terminal/draw.ts';
import * as given from './objects.ts';

const { addJournal, addLease, addMover, addSet, healthy, migration, usage } = given;
const NORMAL = { width: 80, detail: 'normal' };
const shown = (lines) => `\n${lines.map(unpaint).join('\n')}\n`;
const screen = (survey, layout = NORMAL) => shown(statusLines(describe(survey), layout));

function filling() {
  const survey = healthy();
  [41, 88, 40].forEach((percent, n) => survey.usage.set(`prod/data-db-${n}`, usage(percent)));
  survey.claims.push(given.claim('data-db-3'));
  survey.volumes.push(given.keptVolume('pv-old'));
  return survey;
}

test('one StatefulSet', () => {
  expect(screen(filling())).toMatchInlineSnapshot(`
    "
    prod/db  3 of 3 ready  context: eu-1
    template data: 10Gi, standard

    REPLICA  STATE     NODE  ZONE    PVC        CLASS     SIZE  USED
    db-0     ready     a1    zone-a  data-db-0  standard  10Gi  ████░░░░░░  41%
    db-1     ready     b1    zone-b  data-db-1  standard  10Gi  ████████░░  88%
    db-2     ready     c1    zone-c  data-db-2  standard  10Gi  ████░░░░░░  40%
    db-3     leftover  -     -       data-db-3  standard  10Gi  -

    KEPT PV  PVC        CLASS     SIZE  SINCE
    pv-old   data-db-0  standard  10Gi  2026-03-09

    ▲ warning: data-db-1 is 88% full: 8.8 GiB of 10.0 GiB. [disk-nearly-full]
      → Grow the volumes:
        kubectl sts-storage resize db --size 15Gi -n prod
    • info: 1 old volume (10Gi) is kept, so that you can roll back. [kept-volumes]
      → Once you are sure that the new PVs are good, delete the old ones:
        kubectl sts-storage cleanup db -n prod
    • info: data-db-3 (10Gi) has no replica. Scaling up would bring the old data
      back. [leftover-claims]
      → If you no longer need it:
        kubectl sts-storage cleanup db --leftovers -n prod
    "
  `);
});

test('wide', () => {
  const survey = healthy(['a1']);
  survey.usage.set('prod/data-db-0', usage(41));
  expect(screen(survey, { width: 80, detail: 'wide' })).toMatchInlineSnapshot(`
    "
    prod/db  1 of 1 ready  context: eu-1
    template data: 10Gi, standard

    REPLICA  STATE  NODE  ZONE    PVC        CLASS     SIZE  USED             BYTES   INODES  ACCESS  ATTRIBUTES  RECLAIM  PV
    db-0     ready  a1    zone-a  data-db-0  standard  10Gi  ████░░░░░░  41%  4.1GiB  1%      RWO     -           Delete   pv-data-db-0

    ✔ Nothing needs attention.
    "
  `);
});

test('long names stay whole at 80 columns', () => {
  const survey = healthy([]);
  survey.nodes = ['a-10-0-12-181.internal', 'b-10-0-44-7.internal'].map(given.node);
  addSet(
    survey,
    'rabbitmq-server',
    survey.nodes.map(({ metadata }) => metadata.name),
  );
  survey.scope.name = 'rabbitmq-server';
  expect(screen(survey)).toMatchInlineSnapshot(`
    "
    prod/rabbitmq-server  2 of 2 ready  context: eu-1
    template data: 10Gi, standard

    REPLICA            STATE  NODE                    ZONE    CLASS     SIZE
    rabbitmq-server-0  ready  a-10-0-12-181.internal  zone-a  standard  10Gi
    rabbitmq-server-1  ready  b-10-0-44-7.internal    zone-b  standard  10Gi

    ✔ Nothing needs attention.
    "
  `);
});

test('a prepared operation', () => {
  const survey = healthy();
  addJournal(survey, { operation: migration('prepared') });
  addMover(survey, 2);
  addMover(survey, 1, { phase: 'copying', bytesDone: 68, bytesTotal: 100 });
  expect(screen(survey)).toMatchInlineSnapshot(`
    "
    prod/db  3 of 3 ready  context: eu-1
    template data: 10Gi, standard

    REPLICA  STATE  NODE  ZONE    PVC        CLASS     SIZE
    db-0     ready  a1    zone-a  data-db-0  standard  10Gi
    db-1     ready  b1    zone-b  data-db-1  standard  10Gi
    db-2     ready  c1    zone-c  data-db-2  standard  10Gi

    migrate  prepared, 0 of 3 replicas done
      Change     data: standard → fast, 10Gi
    REPLICA  STEP                    BEHIND        DOWNTIME
    db-2     keeping up              40s, 300 MiB  restart + 7.5s
    db-1     copying ██████░░░░ 68%  -             -
    db-0     mover has ended         -             -

    ▲ warning: The copy of db-0 is no longer kept up to date. [preparation-lost]
      → Prepare again, so that the cutover needs no long copy:
        kubectl sts-storage resume db --prepare -n prod
    • info: The migrate that ops@laptop began 2h00m ago is prepared.
      [operation-prepared]
      → To cut over:
        kubectl sts-storage resume db -n prod
        Or to undo it:
        kubectl sts-storage rollback db -n prod
        Or to keep what is done, and give up the rest:
        kubectl sts-storage abandon db -n prod
    "
  `);
});

test('every namespace, worst first', () => {
  const survey = healthy();
  survey.usage.set('prod/data-db-1', usage(88));
  survey.volumes.push(given.keptVolume('pv-old'));
  survey.scope = {};
  addSet(survey, 'cache', ['a1'], 'apps');
  addSet(survey, 'queue', ['a1', 'b1'], 'test');
  given.unschedule(survey.pods.at(-1));
  survey.claims.at(-1).status.capacity.storage = '16Gi';
  expect(screen(survey)).toMatchInlineSnapshot(`
    "
    NAMESPACE  NAME   READY  CLASS     SIZE       USED  FINDINGS
    test       queue  1/2    standard  10Gi-16Gi  -     pod-pending
    prod       db     3/3    standard  10Gi       88%   disk-nearly-full,+1
    apps       cache  1/1    standard  10Gi       -     ok

    test/queue
    ✖ error: queue-1 is Pending. [pod-pending]
        The scheduler says: 0/4 nodes are available.
      → Fix that, then check the pod's Events:
        kubectl events --for pod/queue-1 -n test

    prod/db
    ▲ warning: data-db-1 is 88% full: 8.8 GiB of 10.0 GiB. [disk-nearly-full]
      → Grow the volumes:
        kubectl sts-storage resize db --size 15Gi -n prod
    • info: 1 old volume (10Gi) is kept, so that you can roll back. [kept-volumes]
      → Once you are sure that the new PVs are good, delete the old ones:
        kubectl sts-storage cleanup db -n prod

    Disks to resize
    NAMESPACE  NAME  VOLUME  FULLEST  SIZE  SUGGESTED  TOTAL
    prod       db    data    88%      10Gi  15Gi       +15.0GiB
    Growing the nearly full ones adds 15.0 GiB.
      kubectl sts-storage resize db --size 15Gi -n prod

    3 StatefulSets, 1 with errors, 1 with warnings  context: eu-1
    "
  `);
});

test('a long list has the findings of the worst five in full', () => {
  const survey = healthy();
  survey.scope = { namespace: 'prod' };
  for (const name of 'abcdefg') addSet(survey, name, ['a1', 'a1']);
  const headings = (text) => text.match(/^prod\/\w+$/gm);
  expect(headings(screen(survey))).toEqual(['prod/a', 'prod/b', 'prod/c', 'prod/d', 'prod/e']);
  expect(screen(survey)).toMatch(
    '2 more StatefulSets, add -o wide, or ask for one:\n  kubectl sts-storage status f -n prod',
  );
  expect(headings(screen(survey, { width: 80, detail: 'wide' }))).toHaveLength(7);
});

test('a watched operation on 100 replicas fits 80×24, and shows the replica whose turn it is', () => {
  const survey = healthy(Array.from({ length: 100 }, (_, n) => `a${n}`));
  const stages = Array.from({ length: 100 }, (_, n) => (n > 57 ? 'done' : n === 57 ? 'rebinding' : 'pending'));
  addJournal(survey, { operation: migration('running', stages) });
  addLease(survey, 1);
  const report = describe(survey);
  const [set] = report.statefulSets;
  const board = displayStateOfReport(report, set, set.operation, undefined, survey.now);
  const frame = draw(RunView, { board, moment: { now: survey.now, phase: 'running' } });
  expect(frame.length).toBeLessThanOrEqual(23);
  expect(Math.max(...frame.map(widthOf))).toBeLessThanOrEqual(80);
  expect(shown(frame)).toMatchInlineSnapshot(`
    "
    migrate  prod/db  run by ops@laptop                               context: eu-1

        REPLICA  NODE  PHASES  STEP                                   DOWN  PROMISE
      ✔ db-65    a65   ●●●●●●  done
      ✔ db-64    a64   ●●●●●●  done
      ✔ db-63    a63   ●●●●●●  done
      ✔ db-62    a62   ●●●●●●  done
      ✔ db-61    a61   ●●●●●●  done
      ✔ db-60    a60   ●●●●●●  done
      ✔ db-59    a59   ●●●●●●  done
      ✔ db-58    a58   ●●●●●●  done
      ◐ db-57    a57   ●●●◐○○  swapping volumes
      · db-56    a56   ○○○○○○  queued
      · db-55    a55   ○○○○○○  queued
      · db-54    a54   ○○○○○○  queued
      · db-53    a53   ○○○○○○  queued
      · db-52    a52   ○○○○○○  queued
      · db-51    a51   ○○○○○○  queued
      · db-50    a50   ○○○○○○  queued
      · db-49    a49   ○○○○○○  queued
        not shown: 34 done, 49 queued

      100 of 100 serving                                                      2h00m
    "
  `);
});

test('100 replicas at rest are watched at 80×24 with their findings in sight', () => {
  const report = describe(healthy(Array.from({ length: 100 }, (_, n) => `a${n}`)));
  const frame = draw(StatusView, { report, detail: 'normal' });
  expect(frame.length).toBeLessThanOrEqual(23);
  expect(shown(frame)).toMatch(/100 of 100 ready[^]*db-0 [^]*stacked-in-zone[^]*some rows hidden\n$/);
});

test("text from a file can't bring escapes or lines of its own", () => {
  const evil = '\x1b]0;title\x07\x1b[31m\r\nx\u202e';
  const survey = healthy([`a1${evil}`]);
  survey.source = { file: evil };
  survey.claims[0].spec.storageClassName = evil;
  survey.claims[0].status.phase = evil;
  survey.sets[0].spec.volumeClaimTemplates[0].spec.storageClassName = `b${evil}`;
  for (const scope of [survey.scope, {}]) {
    const report = describe({ ...survey, scope });
    const lines = [...statusLines(report, { width: 80, detail: 'wide' }), ...factsOf(report).values()];
    expect(lines.map(unpaint).join('')).not.toMatch(/[\p{Control}\u202e]/u);
    expect(report.statefulSets[0].findings[0].fix.split('\n').slice(1)).toEqual([
      expect.stringMatching(/^kubectl /),
      expect.stringMatching(/^kubectl /),
    ]);
  }
});

test('the document has every finding in one list', () => {
  const survey = healthy(['a1']);
  survey.usage.set('prod/data-db-0', usage(90));
  survey.usageGaps.set('b1', 'no answer');
  expect(JSON.parse(JSON.stringify(documentOf(describe(survey))))).toMatchInlineSnapshot(`
    {
      "context": "eu-1",
      "findings": [
        {
          "fix": "Grow the volumes:
    kubectl sts-storage resize db --size 15Gi -n prod",
          "id": "disk-nearly-full",
          "message": "data-db-0 is 90% full: 9.0 GiB of 10.0 GiB.",
          "namespace": "prod",
          "severity": "warning",
          "statefulSet": "db",
        },
        {
          "fix": "To ask every kubelet and wait longer, give --usage-timeout, such as 1m.",
          "id": "usage-unknown",
          "message": "No disk usage from b1: no answer.",
          "severity": "info",
        },
      ],
      "name": "db",
      "namespace": "prod",
      "sizing": {
        "addBytes": 5368709120,
        "saveBytes": 0,
      },
      "statefulSets": [
        {
          "desired": 1,
          "exists": true,
          "kept": [],
          "kind": "StatefulSet",
          "name": "db",
          "namespace": "prod",
          "ready": 1,
          "replicas": [
            {
              "name": "db-0",
              "node": "a1",
              "ordinal": 0,
              "state": "ready",
              "volumes": [
                {
                  "accessModes": [
                    "ReadWriteOnce",
                  ],
                  "claim": "data-db-0",
                  "phase": "Bound",
                  "reclaimPolicy": "Delete",
                  "requested": "10Gi",
                  "size": "10Gi",
                  "storageClass": "standard",
                  "template": "data",
                  "usage": {
                    "capacityBytes": 10737418240,
                    "inodesPercent": 1,
                    "percent": 90,
                    "usedBytes": 9663676416,
                  },
                  "volume": "pv-data-db-0",
                },
              ],
              "zone": "zone-a",
            },
          ],
          "severity": "warning",
          "sizing": [
            {
              "changeBytes": 5368709120,
              "command": "kubectl sts-storage resize db --size 15Gi -n prod",
              "need": "grow",
              "percent": 90,
              "size": "10Gi",
              "suggested": "15Gi",
              "template": "data",
            },
          ],
          "snapshots": [],
          "templates": [
            {
              "name": "data",
              "size": "10Gi",
              "storageClass": "standard",
            },
          ],
        },
      ],
    }
  `);
});
