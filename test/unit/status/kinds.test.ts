import { expect, test } from 'vitest';
import { storedName } from '../../../src/model/workload.ts';
import { unpaint } from '../../../src/output/format/colour.ts';
import { statusLines } from '../../../src/output/format/status/screen.ts';
import { describe } from '../../../src/status/describe.ts';
import { claim, healthy, keptVolume, usage } from './objects.ts';

const screen = (survey) =>
  `\n${statusLines(describe(survey), { width: 80, detail: 'normal' }).map(unpaint).join('\n')}\n`;
const mounting = (claimName) => ({ containers: [], volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] });
const named = (name, more) => ({ name, namespace: 'prod', ...more });

function addDeployment(survey, name, claimName, nodes) {
  const spec = mounting(claimName);
  survey.deployments.push({ metadata: named(name), spec: { replicas: nodes.length, template: { spec } } });
  survey.claims.push(claim(claimName));
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${name}-7d4`, controller: true }];
  for (const [index, nodeName] of nodes.entries()) {
    survey.pods.push({
      metadata: named(`${name}-7d4-${index}`, { labels: { 'pod-template-hash': '7d4' }, ownerReferences }),
      spec: { ...spec, nodeName },
      status: { phase: 'Running', conditions: [{ type: 'Ready', status: index === 0 ? 'True' : 'False' }] },
    });
  }
}

function mixed(scope) {
  const survey = { ...healthy(), scope };
  addDeployment(survey, 'web', 'uploads', ['a1', 'a1']);
  addDeployment(survey, 'idle', 'cache', []);
  survey.cronJobs.push({
    metadata: named('backup'),
    spec: { jobTemplate: { spec: { template: { spec: mounting('dumps') } } } },
  });
  const kafka = claim('data-bus-main-0');
  kafka.metadata.labels = { 'strimzi.io/kind': 'Kafka', 'strimzi.io/cluster': 'bus', 'strimzi.io/pool-name': 'main' };
  survey.claims.push(claim('dumps'), claim('forgotten'), kafka);
  return survey;
}

test('a list shows the owner of every other PVC', () => {
  expect(screen(mixed({}))).toMatchInlineSnapshot(`
    "
    NAMESPACE  NAME  READY  CLASS     SIZE  FINDINGS
    prod       db    3/3    standard  10Gi  ok

    NAMESPACE  PVC              OWNER               CLASS     SIZE
    prod       cache            deployment/idle     standard  10Gi
    prod       data-bus-main-0  kafkanodepool/main  standard  10Gi
    prod       dumps            cronjob/backup      standard  10Gi
    prod       forgotten        <none>              standard  10Gi
    prod       uploads          deployment/web      standard  10Gi

    1 StatefulSet, 1 PVC with no owner  context: eu-1
    "
  `);
  expect(describe(mixed({})).claims.find(({ name }) => name === 'data-db-0').owner.name).toBe('db');
});

test('no PVC is said to have no owner while Deployments are unreadable', () => {
  const survey = { ...mixed({}), deployments: [], unread: new Map([['deployments', 'forbidden']]) };
  expect(screen(survey)).toMatch(/cache +<unknown>.*forgotten +<unknown>.*uploads +deployment\/web/s);
});

test('other kinds get a row if they are included, or an operation has left something', () => {
  const names = (survey) => describe(survey).statefulSets.map(({ name }) => name);
  expect(names(mixed({ kinds: ['deployment', 'pvc'] }))).toEqual([
    'deployment/web',
    'db',
    'deployment/idle',
    'pvc/forgotten',
  ]);

  const [survey, long] = [mixed({}), 'x'.repeat(70)];
  addDeployment(survey, long, 'long', []);
  const labels = {
    'app.kubernetes.io/managed-by': 'sts-storage',
    'sts-storage/operation': 'gone',
    'sts-storage/statefulset': storedName(`deployment/${long}`),
  };
  survey.claims.push({ ...claim('staging'), metadata: named('staging', { labels }) });
  expect(names(survey)).toEqual([`deployment/${long}`, 'db']);
});

test('one Deployment', () => {
  const survey = mixed({ namespace: 'prod', name: 'deployment/web' });
  survey.usage.set('prod/uploads', usage(90));
  expect(screen(survey)).toMatchInlineSnapshot(`
    "
    prod/deployment/web  1 of 2 ready  context: eu-1
    volume data: PVC uploads

    POD        STATE    NODE  ZONE    PVC      CLASS     SIZE  USED
    web-7d4-0  ready    a1    zone-a  uploads  standard  10Gi  █████████░  90%
    web-7d4-1  unready  a1    zone-a  uploads  standard  10Gi  █████████░  90%

    ▲ warning: uploads is 90% full: 9.0 GiB of 10.0 GiB. [disk-nearly-full]
      → Grow the volumes:
        kubectl sts-storage resize deployment/web --size 15Gi -n prod
    ▲ warning: web-7d4-1 is not Ready. [pod-unready]
      → For details:
        kubectl describe pod web-7d4-1 -n prod
    "
  `);
});

test('one PVC', () => {
  const survey = mixed({ namespace: 'prod', name: 'pvc/forgotten' });
  survey.volumes.push(keptVolume('pv-old', 'prod/pvc/forgotten'));
  expect(screen(survey)).toMatchInlineSnapshot(`
    "
    prod/pvc/forgotten  owner: <none>  context: eu-1

    PVC        CLASS     SIZE
    forgotten  standard  10Gi

    KEPT PV  PVC        CLASS     SIZE  SINCE
    pv-old   data-db-0  standard  10Gi  2026-03-09

    ▲ warning: pv-old may hold the last copy of some data: no PVC is known to use
      the PV that replaced it. [last-copy]
      → Before you delete anything, check which PVC it belonged to:
        kubectl describe pv pv-old -n prod
    "
  `);
});
