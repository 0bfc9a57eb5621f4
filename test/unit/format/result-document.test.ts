import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { resultDocument } from '../../../src/output/format/result-document.ts';
import { documentText } from '../../../src/output/terminal/document.ts';
import { HOSTILE, migrated, planned, runOf } from './runs.ts';

function textOf(run, format = 'json') {
  const { kind, body } = resultDocument(run);
  return documentText(format, kind, body);
}

const failure = {
  id: 'timeout',
  message: 'It timed out.',
  clusterSaid: 'no',
  data: 'On the old volume.',
  fix: 'Resume.',
};

test('the format that scripts rely on', () => {
  const { replicas, kept, ...rest } = migrated();
  const set = { ...rest, plan: planned({ replicas: 1 }).plan, replicas: replicas.slice(2), kept: kept.slice(2) };
  expect(`\n${textOf(runOf([set]), 'yaml')}`).toMatchInlineSnapshot(`
    "
    apiVersion: sts-storage/v1
    kind: Result
    command: migrate
    context: eu-1
    namespace: prod
    name: postgres
    outcome: done
    seconds: 252
    findings: []
    replicas:
      - name: postgres-0
        namespace: prod
        statefulSet: postgres
        state: done
        downtimeSeconds: 1.1
        node: a1
        zone: zone-a
        verifiedBytes: 44023414784
    plan:
      command: migrate
      restarts: 1
      extraBytes: 107374182400
      replicas:
        - name: postgres-0
          ordinal: 0
          state: serving
          restart: true
          from:
            node: a1
            zone: zone-a
          volumes:
            - template: data
              claim: data-postgres-0
              action: copy
              from:
                size: 100Gi
                storageClass: standard
              to:
                size: 100Gi
                storageClass: fast
              warm: true
      templates:
        - name: data
          from:
            size: 100Gi
            storageClass: standard
          to:
            size: 100Gi
            storageClass: fast
      nodes:
        cordoned: []
        annotated:
          - a1
    kept:
      - volume: pvc-0b5e7c1a-93d4-4f6e-8a27-5c1d9e3f7a40
        claim: data-postgres-0
        size: 100Gi
        storageClass: standard
        keptAt: '2026-02-24T07:00:00Z'
    deleted: []
    absentSeconds: 0.21
    next:
      - why: 'When you are sure, delete the old volumes:'
        command: kubectl sts-storage cleanup postgres -n prod
    "
  `);
});

test('a failure is also an error among the findings, even with no StatefulSet', () => {
  expect(JSON.parse(textOf(runOf([], { outcome: 'failed', failure })))).toMatchObject({
    outcome: 'failed',
    failure,
    findings: [{ id: 'timeout', severity: 'error', message: 'It timed out.', fix: 'Resume.' }],
    replicas: [],
  });
});

test('a fleet has the same top level, with each entry naming its StatefulSet', () => {
  const finding = { id: 'cold', severity: 'info', message: 'The copy is cold.', fix: '' };
  const document = JSON.parse(
    textOf(runOf([migrated(), planned({ name: 'queue', replicas: 1 }, { findings: [finding] })])),
  );
  expect(document).toMatchObject({
    kind: 'FleetResult',
    totals: { restarts: 4, extraBytes: 400 * 2 ** 30 },
    findings: [{ ...finding, namespace: 'prod', statefulSet: 'queue' }],
    statefulSets: [
      { name: 'postgres', outcome: 'done' },
      { name: 'queue', outcome: 'planned', findings: [finding] },
    ],
  });
  expect(document.replicas.map(({ statefulSet }) => statefulSet)).toEqual([
    'postgres',
    'postgres',
    'postgres',
    'queue',
  ]);
});

test.each([HOSTILE, 'left\u202eright', 'two\nlines\u2028', 'no', '1e3'])(
  '%j survives both formats, escaped',
  (message) => {
    const run = runOf([], { failure: { ...failure, message } });
    const [json, yaml] = [textOf(run), textOf(run, 'yaml')];
    expect(JSON.parse(json).failure.message).toBe(message);
    expect(load(yaml)).toEqual(JSON.parse(json));
    expect((json + yaml).replaceAll('\n', '')).not.toMatch(/[\p{Control}\p{Bidi_Control}]/u);
  },
);
