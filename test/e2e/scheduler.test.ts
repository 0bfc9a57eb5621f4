import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import os from 'node:os';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { pathOf, pathTo } from '../../scripts/sandbox/api.ts';
import { sandboxDir, startSandbox } from '../../scripts/sandbox/start.ts';
import { until } from '../../scripts/sandbox/until.ts';
import { inParallel } from '../../src/model/concurrency.ts';
import { schedulerFilter } from '../../src/planning/plan/placement/fit.ts';
import { replacementOf } from '../../src/planning/plan/placement/replacement.ts';
import { SchedulerCache } from '../../src/planning/plan/placement/scheduler-cache.ts';
import { NAMESPACES, randomCluster } from '../support/random-cluster.ts';

// The real kube-scheduler is given an extender. It shows us the nodes that passed every filter, and we turn them all
// down, so that no probe is ever placed and all of them meet the same cluster.

const SEED = Number(process.env.STS_TEST_SEED ?? 1);
const cluster = randomCluster(SEED, { worlds: 10, probesPerWorld: 60 });
// 1.29 drops label keys from pod affinity, in a StatefulSet's template too. Its scheduler also overlooks a sidecar's
// host ports, which we count on every version, since they would clash.
if (process.env.STS_SANDBOX_KUBERNETES?.startsWith('1.29')) {
  for (const { spec } of [...cluster.probes, ...cluster.residents.map(({ pod }) => pod)]) {
    for (const container of spec.initContainers ?? []) delete container.ports;
    for (const rules of [spec.affinity?.podAffinity, spec.affinity?.podAntiAffinity]) {
      for (const term of rules?.requiredDuringSchedulingIgnoredDuringExecution ?? []) {
        delete term.matchLabelKeys;
        delete term.mismatchLabelKeys;
      }
    }
  }
}
const feasible = new Map();
const extender = http.createServer(async (request, response) => {
  const { Pod, NodeNames } = await json(request);
  feasible.set(Pod.metadata.name, NodeNames.toSorted());
  response.end(
    JSON.stringify({
      NodeNames: [],
      FailedAndUnresolvableNodes: Object.fromEntries(NodeNames.map((name) => [name, 'seen'])),
    }),
  );
});
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-scheduler-'));
let sandbox;
let verdicts;

async function startWithExtender() {
  await once(extender.listen(0, '127.0.0.1'), 'listening');
  const name = randomBytes(3).toString('hex');
  const config = {
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    clientConnection: { kubeconfig: path.join(sandboxDir(name), 'kubeconfig'), qps: 1000, burst: 1000 },
    leaderElection: { leaderElect: false },
    percentageOfNodesToScore: 100,
    profiles: [{ schedulerName: 'default-scheduler', plugins: { postFilter: { disabled: [{ name: '*' }] } } }],
    extenders: [
      {
        urlPrefix: `http://127.0.0.1:${extender.address().port}`,
        filterVerb: 'filter',
        nodeCacheCapable: true,
        httpTimeout: '60s',
      },
    ],
  };
  fs.writeFileSync(path.join(folder, 'config.json'), JSON.stringify(config));
  return startSandbox({
    name,
    nodes: 'none',
    flags: { 'kube-scheduler': [`--config=${path.join(folder, 'config.json')}`] },
  });
}

const createAll = (resource, objects) =>
  inParallel(objects, 8, (object) => sandbox.api.create(pathOf(resource, object.metadata.namespace), object));

async function furnish({ api }) {
  await createAll(
    'namespaces',
    NAMESPACES.map((name) => ({ metadata: { name, labels: { colour: name } } })),
  );
  const overhead = { podFixed: { cpu: '500m', memory: '512Mi' } };
  await api.create('/apis/node.k8s.io/v1/runtimeclasses', { metadata: { name: 'heavy' }, handler: 'heavy', overhead });
  for (const resource of ['storageclasses', 'nodes', 'csinodes', 'persistentvolumes']) {
    await createAll(resource, cluster[resource]);
  }
  // A claim is declared Lost if the controller hears of it before its volume.
  await until('the volumes to settle', async () =>
    (await api.list(pathOf('persistentvolumes'))).every(({ status }) => status.phase !== 'Pending'),
  );
  await createAll('persistentvolumeclaims', cluster.persistentvolumeclaims);
  for (const name of NAMESPACES)
    await until('a service account', () => api.find(pathOf('serviceaccounts', name, 'default')));
  await createAll(
    'pods',
    cluster.residents.map(({ pod }) => pod),
  );
  for (const { pod, state } of cluster.residents) {
    if (state === 'terminating') await api.delete(pathTo('pods', pod), { gracePeriodSeconds: 3600 });
    if (state === 'finished') await api.patch(`${pathTo('pods', pod)}/status`, { status: { phase: 'Succeeded' } });
  }
  // The scheduler hears of each kind in order, so once it takes a pod that needs the newest of each, it knows them all.
  const size = { storage: '1' };
  const accessModes = ['ReadWriteOnce'];
  await createAll('nodes', [
    { metadata: { name: 'last', labels: { world: 'last' } }, status: { allocatable: { pods: '9' } } },
  ]);
  await createAll('persistentvolumes', [
    { metadata: { name: 'last' }, spec: { accessModes, capacity: size, hostPath: { path: '/last' } } },
  ]);
  const metadata = { name: 'last', namespace: 'red' };
  await createAll('persistentvolumeclaims', [
    { metadata, spec: { accessModes, resources: { requests: size }, volumeName: 'last' } },
  ]);
  const volumes = [{ name: 'last', persistentVolumeClaim: { claimName: 'last' } }];
  await createAll('pods', [
    { metadata, spec: { containers: [{ name: 'main', image: 'none' }], nodeSelector: { world: 'last' }, volumes } },
  ]);
  await until('the scheduler to catch up', () => feasible.has('last'));
}

beforeAll(async () => {
  sandbox = await startWithExtender();
  const { api } = sandbox;
  await furnish(sandbox);
  await createAll('pods', cluster.probes);
  const pods = await until('every probe to be judged', async () => {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    const all = await api.list(pathOf('pods'));
    return all.every(({ spec, status }) => spec.nodeName || status.conditions?.length) && all;
  });
  const [nodes, csiNodes, namespaces, classes, claims, volumes] = await Promise.all(
    ['nodes', 'csinodes', 'namespaces', 'storageclasses', 'persistentvolumeclaims', 'persistentvolumes'].map(
      (resource) => api.list(pathOf(resource)),
    ),
  );
  const cache = new SchedulerCache({ nodes, csiNodes, namespaces, classes, claims, volumes, pods });
  verdicts = cluster.probes.map((probe) => {
    // We are given the probe as a StatefulSet's template, before the API server has filled anything in.
    const template = JSON.parse(JSON.stringify(probe));
    const live = pods.find(({ metadata }) => metadata.name === probe.metadata.name);
    const set = { metadata: template.metadata, spec: { template } };
    const filter = schedulerFilter(cache, { pod: replacementOf(set, 0, probe.spec.runtimeClassName && live) });
    const own = cache.nodeInfos.filter(({ labels }) => labels.world === probe.metadata.labels.world);
    return {
      probe: template,
      said: live.status.conditions[0].message,
      theirs: feasible.get(probe.metadata.name) ?? [],
      ours: cache.nodeInfos
        .filter((nodeInfo) => !filter(nodeInfo))
        .map(({ name }) => name)
        .sort(),
      reasons: own.flatMap((nodeInfo) => filter(nodeInfo)?.text ?? []),
    };
  });
}, 600_000);

afterAll(async () => {
  await sandbox?.stop();
  extender.close();
  fs.rmSync(folder, { recursive: true });
}, 120_000);

test(`kube-scheduler takes exactly the nodes that we say it can (seed ${SEED})`, () => {
  const disagreements = verdicts.filter(({ ours, theirs }) => ours.join() !== theirs.join());
  expect(
    disagreements.slice(0, 3).map((each) => JSON.stringify(each)),
    `${disagreements.length} of ${verdicts.length}`,
  ).toEqual([]);
  expect(verdicts.filter(({ theirs }) => theirs.length > 0).length).toBeGreaterThan(verdicts.length / 2);
});

test.each([
  'cordoned',
  'tainted',
  'nodeSelector',
  'node affinity',
  'a PV in',
  'a PV local to',
  'allowedTopologies',
  'no Available PV',
  'ReadWriteOncePod',
  'pod affinity',
  'anti-affinity',
  'label for the spread constraint',
  'maxSkew',
  'too many pods',
  'of cpu',
  'of memory',
  'of ephemeral-storage',
  'of example.test/gpu',
  'host port',
  'attach limit',
])('the cases include nodes ruled out by: %s', (reason) => {
  expect(verdicts.some(({ reasons }) => reasons.some((each) => each.includes(reason)))).toBe(true);
});
