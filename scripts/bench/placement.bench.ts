import path from 'node:path';
import { openCluster } from '../../src/kube/open.ts';
import { inParallel } from '../../src/model/concurrency.ts';
import type { NodeConstraints } from '../../src/model/goal.ts';
import type { Node, Pod, StatefulSet } from '../../src/model/objects.ts';
import { isReady } from '../../src/model/pods.ts';
import { replicasOf } from '../../src/model/replicas.ts';
import { readTopology } from '../../src/planning/inventory/topology.ts';
import { placeReplicas } from '../../src/planning/plan/placement/place.ts';
import { HOSTNAME, ZONE } from '../../src/planning/plan/placement/zones.ts';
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
const ROUNDS = 3;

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
  const plan = (where: NodeConstraints): void => {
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
  // A real run plans once, before the JIT has optimized anything, so only the first call is timed.
  const seconds = await secondsOf(() => plan({ toSelector: 'pool=new' }));
  return [ratio(`Planning ÷ fetching, ${NODES} nodes and ${REPLICAS} replicas`, seconds, median(fetches))];
}

interface Steered {
  /** From the first steering pod's creation to the last one's deletion. */
  seconds: number;
  pods: number;
  /** The nodes that were edited or got a pod of ours, other than the replica's own. */
  bystanders: number;
}

/** Runs a command after which db-0 must be on `target`, having been scheduled once. */
async function steered(sandbox: Sandbox, plugin: string, command: string[], target: string): Promise<Steered> {
  const { api } = sandbox;
  const nodes = new Informer<Node>(api, pathOf('nodes'));
  const pods = new Informer<Pod>(api, pathOf('pods', 'default'));
  const isSteering = (pod: Pod | undefined): boolean => pod?.metadata.labels?.['sts-storage/role'] === 'steering';
  const moments: number[] = [];
  const touched = new Set<string | undefined>();
  const homes = new Map<string | undefined, string>();
  nodes.onChange((node, before) => {
    if (before && node?.metadata.managedFields?.some(({ manager }) => manager === 'sts-storage'))
      touched.add(node.metadata.name);
  });
  pods.onChange((pod, before) => {
    if (isSteering(pod) !== isSteering(before)) moments.push(performance.now());
    if (!pod?.spec.nodeName) return;
    if (pod.metadata.name === 'db-0') homes.set(pod.metadata.uid, pod.spec.nodeName);
    else touched.add(pod.spec.nodeName);
  });
  await Promise.all([nodes.start(), pods.start()]);
  try {
    await until('the nodes to be schedulable', () => nodes.all().every(({ spec }) => !spec?.taints?.length));
    await execute(plugin, [...command, '--settle', '0s', '--yes', '--kubeconfig', sandbox.kubeconfig]);
    await until('the steering pods to come and go', () => moments.length > 0 && !pods.all().some(isSteering));
    const [, ...landings] = homes.values();
    if (landings.join() !== target) throw new Error(`db-0 landed on ${landings.join(', ')}, not once on ${target}.`);
    return {
      seconds: ((moments.at(-1) ?? NaN) - (moments[0] ?? NaN)) / 1000,
      pods: moments.length / 2,
      bystanders: touched.difference(new Set(homes.values())).size,
    };
  } finally {
    nodes.stop();
    pods.stop();
  }
}

/** The worst case: every node is in the volume's zone and in a pool of its own, so no label rules out two of them. */
async function steering(sandbox: Sandbox): Promise<Figure[]> {
  const { api } = sandbox;
  const plugin = path.join(sandbox.bin, 'kubectl-sts_storage');
  await buildBinary(plugin);
  for (const name of ['b1', 'b2']) await api.delete(pathOf('nodes', undefined, name));
  const command = ['sh', '-c', "touch /data/table; trap 'exit 0' TERM; sleep 86400 & wait"];
  const container = { name: 'main', image: TOOLS_IMAGE, command, volumeMounts: [{ name: 'data', mountPath: '/data' }] };
  await api.create(pathOf('statefulsets', 'default'), setOf(1, { containers: [container] }));
  await until('db-0 to be Ready', async () => isReady(await api.find<Pod>(pathOf('pods', 'default', 'db-0'))));

  const nodeOfReplica = async (): Promise<string> =>
    (await api.get<Pod>(pathOf('pods', 'default', 'db-0'))).spec.nodeName ?? '';

  const figures: Figure[] = [];
  for (const [from, size] of [
    [2, FEW_NODES],
    [FEW_NODES, NODES],
  ] as const) {
    await inParallel(range(from, size), 16, (index) => addNode(api, `node-${index}`, 'zone-a', `pool-${index}`));
    const moves: Steered[] = [];
    while (moves.length < ROUNDS) {
      const target = (await nodeOfReplica()) === 'a1' ? 'a2' : 'a1';
      moves.push(await steered(sandbox, plugin, ['relocate', 'db', '--to-node', target], target));
    }
    figures.push({
      measure: `Steering a replica to one of ${size} nodes`,
      value: median(moves.map(({ seconds }) => seconds)),
      unit: 's',
      from: `${moves[0]?.pods} steering pod, from its creation to its deletion`,
    });
  }
  const migration = await steered(sandbox, plugin, ['migrate', 'db', '--to-class', 'fast'], await nodeOfReplica());
  figures.push({
    measure: `Other nodes that a plain migrate edits or puts a pod on, of ${NODES}`,
    value: migration.bystanders,
    unit: '',
    from: 'the replica stays on its node',
  });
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
  ...(await measure('simulated', steering)),
];
