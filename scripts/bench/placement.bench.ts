import path from 'node:path';
import { openCluster } from '../../src/cluster/open.ts';
import { inParallel } from '../../src/model/concurrency.ts';
import type { Where } from '../../src/model/goal.ts';
import type { Node, Pod, StatefulSet } from '../../src/model/objects.ts';
import { isReady } from '../../src/model/pods.ts';
import { replicasOf } from '../../src/model/replicas.ts';
import { placeReplicas } from '../../src/plan/placement/place.ts';
import { HOSTNAME, ZONE } from '../../src/plan/placement/zones.ts';
import { readTopology } from '../../src/inventory/topology.ts';
import { buildBinary } from '../build/binary.ts';
import { type Api, pathOf } from '../sandbox/api.ts';
import { Informer } from '../sandbox/informer.ts';
import { DRIVER, TOOLS_IMAGE, ZONE_KEY } from '../sandbox/layout.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { startSandbox } from '../sandbox/start.ts';
import { execute } from '../sandbox/tools.ts';
import { until } from '../sandbox/until.ts';
import { type Figure, median, ratio, secondsOf } from './figure.ts';

/** STS_BENCH_NODES=100 is a quick check of the benchmark itself. */
const NODES = Number(process.env.STS_BENCH_NODES ?? 1000);
const REPLICAS = Math.floor(NODES / 10);
const FEW_NODES = 20;
const SHUTDOWN_SECONDS = 3;

const range = (from: number, to: number): number[] => Array.from({ length: to - from }, (_, index) => from + index);
const zoneAt = (index: number): string => `zone-${'abc'[index % 3]}`;
const claimSpec = {
  accessModes: ['ReadWriteOnce'],
  storageClassName: 'standard',
  resources: { requests: { storage: '64Mi' } },
};

/** A node with no kubelet, which the scheduler would use all the same. */
async function addNode(api: Api, name: string, zone: string, pool: string): Promise<void> {
  const labels = { [HOSTNAME]: name, [ZONE]: zone, [ZONE_KEY]: zone, pool };
  const allocatable = { cpu: '8', memory: '32Gi', pods: '110' };
  const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date().toISOString() }];
  await api.create(pathOf('nodes'), {
    metadata: { name, labels },
    status: { allocatable, capacity: allocatable, conditions },
  });
  await api.create(pathOf('csinodes'), {
    metadata: { name },
    spec: { drivers: [{ name: DRIVER, nodeID: name, allocatable: { count: 25 } }] },
  });
}

const setOf = (replicas: number, spec: Pod['spec']): StatefulSet => ({
  metadata: { name: 'db', namespace: 'default' },
  spec: {
    replicas,
    selector: { matchLabels: { app: 'db' } },
    template: { metadata: { labels: { app: 'db' } }, spec },
    volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claimSpec }],
  },
});

/** Half of the nodes are old, and each runs a pod. The replicas are on old ones, with anti-affinity and a spread constraint. */
async function addFleet(api: Api): Promise<StatefulSet> {
  const labelSelector = { matchLabels: { app: 'db' } };
  const containers = [{ name: 'main', image: TOOLS_IMAGE, resources: { requests: { cpu: '2', memory: '4Gi' } } }];
  const set = setOf(REPLICAS, {
    containers,
    affinity: {
      podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector, topologyKey: HOSTNAME }] },
    },
    topologySpreadConstraints: [{ labelSelector, topologyKey: ZONE, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' }],
  });
  await inParallel(range(0, NODES), 16, async (index) => {
    const nodeName = `node-${index}`;
    await addNode(api, nodeName, zoneAt(index), index < NODES / 2 ? 'old' : 'new');
    await api.create(pathOf('pods', 'default'), { metadata: { name: `web-${index}` }, spec: { nodeName, containers } });
    if (index >= REPLICAS) return;
    const name = `data-db-${index}`;
    const nodeSelectorTerms = [{ matchExpressions: [{ key: ZONE_KEY, operator: 'In', values: [zoneAt(index)] }] }];
    const { resources, ...shape } = claimSpec;
    const disk = { csi: { driver: DRIVER, volumeHandle: name }, nodeAffinity: { required: { nodeSelectorTerms } } };
    await api.create(pathOf('persistentvolumes'), {
      metadata: { name },
      spec: { ...shape, ...disk, capacity: resources.requests },
    });
    await api.create(pathOf('persistentvolumeclaims', 'default'), {
      metadata: { name },
      spec: { ...claimSpec, volumeName: name },
    });
    await api.create(pathOf('pods', 'default'), {
      metadata: { name: `db-${index}`, labels: { app: 'db' } },
      spec: {
        ...set.spec.template.spec,
        nodeName,
        volumes: [{ name: 'data', persistentVolumeClaim: { claimName: name } }],
      },
    });
  });
  return set;
}

async function planning(sandbox: Sandbox): Promise<Figure[]> {
  const set = await addFleet(sandbox.api);
  const cluster = openCluster({ kubeconfig: sandbox.kubeconfig });
  const topology = await readTopology(cluster);
  const fetches: number[] = [];
  for (let round = 0; round < 5; round++) fetches.push(await secondsOf(() => readTopology(cluster)));
  cluster.close();
  const snapshot = {
    ...topology,
    ...{ set, address: { namespace: 'default', connectionFlags: [] }, serverVersion: 'v1.34.0' },
    ...{ budgets: [], quotas: [], limitRanges: [], services: [], unreadable: [] },
  };
  const plan = (where: Where): void => {
    const { moves, findings } = placeReplicas({
      snapshot,
      goal: { command: 'relocate', strategy: 'copy', where },
      settings: { allowCopy: false, accept: [] },
      replicas: replicasOf(set, snapshot).toReversed(),
      fresh: new Map(),
    });
    if (moves.size !== REPLICAS)
      throw new Error(`Planned ${moves.size} of ${REPLICAS} moves: ${JSON.stringify(findings)}`);
  };
  // A user's run plans once, before any of the code is warm, so only a first time counts.
  const seconds = await secondsOf(() => plan({ toSelector: 'pool=new' }));
  return [ratio(`Planning ÷ fetching, ${NODES} nodes and ${REPLICAS} replicas`, seconds, median(fetches), 1)];
}

/** Moves the one replica to the other of a1 and a2, and returns the time from the first cordon to the last uncordon. */
async function cordonSpan(sandbox: Sandbox, plugin: string, expected: number): Promise<number> {
  const { api } = sandbox;
  const nodes = new Informer<Node>(api, pathOf('nodes'));
  const changes: number[] = [];
  nodes.onChange((node, before) => {
    if (before && node?.spec?.unschedulable !== before.spec?.unschedulable) changes.push(performance.now());
  });
  await nodes.start();
  try {
    await until('the nodes to be schedulable', () => nodes.all().every(({ spec }) => !spec?.taints?.length));
    const { spec } = await api.get<Pod>(pathOf('pods', 'default', 'db-0'));
    const target = spec.nodeName === 'a1' ? 'a2' : 'a1';
    await execute(plugin, [
      'relocate',
      'db',
      '--to-node',
      target,
      '--settle',
      '0s',
      '--yes',
      '--kubeconfig',
      sandbox.kubeconfig,
    ]);
    await until(`${expected} cordons to come and go`, () => changes.length === 2 * expected);
    return ((changes.at(-1) ?? NaN) - (changes[0] ?? NaN)) / 1000;
  } finally {
    nodes.stop();
  }
}

/** The worst case: every node is in the volume's zone, so all but the target must be cordoned. */
async function cordoning(sandbox: Sandbox): Promise<Figure[]> {
  const { api } = sandbox;
  const plugin = path.join(sandbox.bin, 'kubectl-sts_storage');
  await buildBinary(plugin);
  for (const name of ['b1', 'b2']) await api.delete(pathOf('nodes', undefined, name));
  const command = ['sh', '-c', `trap 'sleep ${SHUTDOWN_SECONDS}; exit 0' TERM; sleep 86400 & wait`];
  const container = { name: 'main', image: TOOLS_IMAGE, command, volumeMounts: [{ name: 'data', mountPath: '/data' }] };
  await api.create(pathOf('statefulsets', 'default'), setOf(1, { containers: [container] }));
  await until('db-0 to be Ready', async () => isReady(await api.find<Pod>(pathOf('pods', 'default', 'db-0'))));

  const figures: Figure[] = [];
  for (const [from, size, rounds] of [
    [2, FEW_NODES, 5],
    [FEW_NODES, NODES, 1],
  ] as const) {
    await inParallel(range(from, size), 16, (index) => addNode(api, `node-${index}`, 'zone-a', 'old'));
    const spans: number[] = [];
    while (spans.length < rounds) spans.push(await cordonSpan(sandbox, plugin, size - 1));
    figures.push({
      measure: `First cordon to last uncordon, ${size} nodes`,
      value: median(spans),
      unit: 's',
      target: size === FEW_NODES ? 1 : undefined,
      from: `${size - 1} cordons; the pod takes ${SHUTDOWN_SECONDS} s to stop`,
    });
  }
  return figures;
}

async function measure(nodes: 'none' | 'simulated', work: (sandbox: Sandbox) => Promise<Figure[]>): Promise<Figure[]> {
  const sandbox = await startSandbox({
    nodes,
    flags: { 'kube-controller-manager': ['--node-monitor-grace-period=2h'] },
  });
  return work(sandbox).finally(() => sandbox.stop());
}

export const run = async (): Promise<Figure[]> => [
  ...(await measure('none', planning)),
  ...(await measure('simulated', cordoning)),
];
