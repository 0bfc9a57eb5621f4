import { BETA_REGION, BETA_ZONE, HOSTNAME, REGION, ZONE } from '../../src/planning/plan/placement/zones.ts';

// Random nodes, volumes and pods that between them exercise every filter of the scheduler.

export const NAMESPACES = ['red', 'blue'];
// The first stands in for the in-tree plugin too, whose volumes the scheduler translates.
const DRIVERS = ['pd.csi.storage.gke.io', 'two.disk.test'];
const IN_TREE = 'kubernetes.io/gce-pd';
const CSI_ZONE = 'topology.gke.io/zone';
const ZONES = ['a', 'b', 'c', '0'];
const APPS = ['db', 'cache', 'web'];

export function randomOf(seed) {
  let state = seed;
  const next = () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  const pick = (...items) => items[Math.floor(next() * items.length)];
  return {
    pick,
    maybe: (odds, make) => (next() < odds ? make() : undefined),
    some: (least, most, make) =>
      Array.from({ length: least + Math.floor(next() * (most - least + 1)) }, (_, index) => make(index)),
  };
}

/** Several small worlds in one cluster. Each probe selects one world's nodes. */
export function randomCluster(seed, { worlds, probesPerWorld }) {
  const { pick, maybe, some } = randomOf(seed);
  const made = {
    nodes: [],
    csinodes: [],
    persistentvolumes: [],
    persistentvolumeclaims: [],
    residents: [],
    probes: [],
  };
  const storageclasses = [
    { metadata: { name: 'anywhere' }, provisioner: DRIVERS[0] },
    { metadata: { name: 'by-hand' }, provisioner: 'kubernetes.io/no-provisioner' },
    {
      metadata: { name: 'some-zones' },
      provisioner: DRIVERS[1],
      allowedTopologies: [
        { matchLabelExpressions: [{ key: ZONE, values: ['a', '0'] }] },
        {
          matchLabelExpressions: [
            { key: CSI_ZONE, values: ['b'] },
            { key: 'pool', values: ['new'] },
          ],
        },
      ],
    },
  ].map((each) => ({ ...each, volumeBindingMode: 'WaitForFirstConsumer' }));

  function addNode(world, name) {
    const zone = pick(...ZONES);
    const zoneLabels = pick(
      { [ZONE]: zone, [REGION]: 'north', [CSI_ZONE]: zone },
      { [ZONE]: zone, [REGION]: pick('north', 'south'), [CSI_ZONE]: zone },
      { [ZONE]: zone, [BETA_ZONE]: zone },
      { [ZONE]: zone },
      { [BETA_ZONE]: zone, [BETA_REGION]: 'north' },
      pick({ [CSI_ZONE]: zone }, {}),
    );
    const labels = {
      world,
      [HOSTNAME]: name,
      pool: pick('old', 'new'),
      cores: pick('2', '8', '16', 'many', undefined),
      migrated: String(CSI_ZONE in zoneLabels),
      ...zoneLabels,
    };
    const unschedulable = maybe(0.12, () => true);
    const taints = [
      unschedulable && { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' },
      maybe(0.25, () => ({
        key: 'dedicated',
        value: pick('db', 'gpu', undefined),
        effect: pick('NoSchedule', 'NoExecute', 'PreferNoSchedule'),
      })),
    ].filter(Boolean);
    const allocatable = {
      cpu: pick('1', '1500m', '2', '3'),
      memory: pick('1Gi', '2G', '3Gi'),
      'ephemeral-storage': pick('1Gi', '5Gi'),
      pods: pick('3', '9', '110', '110', '110'),
      'example.test/gpu': pick(undefined, '1', '2'),
    };
    made.nodes.push({
      metadata: { name, labels },
      spec: { unschedulable, taints },
      status: { allocatable, capacity: allocatable },
    });
    const drivers = DRIVERS.map((driver) => ({
      name: driver,
      nodeID: name,
      allocatable: maybe(0.8, () => ({ count: pick(1, 2, 3) })),
    }));
    const annotations = { 'storage.alpha.kubernetes.io/migrated-plugins': IN_TREE };
    made.csinodes.push({ metadata: { name, annotations }, spec: { drivers } });
    return name;
  }

  const within = (key, ...values) => ({ key, operator: 'In', values });
  const affinity = (...terms) => ({
    required: { nodeSelectorTerms: terms.map((matchExpressions) => ({ matchExpressions })) },
  });
  const size = { storage: '1Gi' };

  function addClaim(namespace, nodes) {
    const name = `disk-${made.persistentvolumeclaims.length}`;
    const accessModes = [maybe(0.15, () => 'ReadWriteOncePod') ?? 'ReadWriteOnce'];
    const spec = { accessModes, resources: { requests: size } };
    const unbound = maybe(0.2, () => pick('anywhere', 'some-zones', 'some-zones', 'by-hand'));
    if (unbound) {
      made.persistentvolumeclaims.push({ metadata: { name, namespace }, spec: { ...spec, storageClassName: unbound } });
      return name;
    }
    const { labels, nodeAffinity } = pick(
      {},
      { nodeAffinity: affinity([within(pick(ZONE, BETA_ZONE, CSI_ZONE), pick(...ZONES))]) },
      { nodeAffinity: affinity([within(ZONE, pick(...ZONES)), within(REGION, 'north')], [within(CSI_ZONE, 'a', 'b')]) },
      { nodeAffinity: affinity([within(HOSTNAME, pick(...nodes))]) },
      { labels: { [pick(ZONE, BETA_ZONE)]: pick(...ZONES, 'a__b', 'b__c__0', 'a____b') } },
      { labels: { [pick(ZONE, BETA_ZONE)]: pick('a__b', 'c__0'), [pick(REGION, BETA_REGION)]: 'north' } },
    );
    made.persistentvolumes.push({
      metadata: { name, labels },
      spec: { accessModes, capacity: size, nodeAffinity, csi: { driver: pick(...DRIVERS), volumeHandle: name } },
    });
    addBoundClaim(namespace, name, spec);
    return name;
  }

  function addBoundClaim(namespace, name, spec) {
    made.persistentvolumeclaims.push({
      metadata: { name, namespace, annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
      spec: { ...spec, storageClassName: '', volumeName: name },
    });
  }

  const amounts = () => ({
    cpu: maybe(0.7, () => pick('250m', '0.5', '750m', '1')),
    memory: maybe(0.5, () => pick('256Mi', '512Mi', '1G', '1Gi')),
    'ephemeral-storage': maybe(0.15, () => pick('1Gi', '2Gi')),
  });
  const container = (name, more) => ({ name, image: 'none', ...more });
  const sized = (name) =>
    container(name, {
      resources: pick(
        { requests: amounts() },
        { requests: amounts() },
        { limits: { ...amounts(), 'example.test/gpu': pick('1', undefined) } },
      ),
    });
  const port = () => {
    const number = pick(80, 443);
    return {
      containerPort: number,
      hostPort: number,
      protocol: pick('TCP', 'TCP', 'UDP'),
      hostIP: pick(undefined, '10.0.0.1', '10.0.0.2'),
    };
  };
  const labelSelector = (world) =>
    pick(
      { matchLabels: { world, app: pick(...APPS) } },
      { matchLabels: { world, app: pick(...APPS) } },
      {
        matchLabels: { world },
        matchExpressions: [{ key: 'app', operator: pick('In', 'NotIn'), values: [pick(...APPS)] }],
      },
      { matchLabels: { world }, matchExpressions: [{ key: 'app', operator: 'Exists' }] },
    );
  const podTerm = (world) => ({
    labelSelector: labelSelector(world),
    topologyKey: pick(HOSTNAME, ZONE, 'pool'),
    ...pick(
      {},
      {},
      { namespaces: [pick(...NAMESPACES)] },
      { namespaceSelector: pick({}, { matchLabels: { colour: pick(...NAMESPACES) } }) },
    ),
    ...maybe(0.2, () => ({ [pick('matchLabelKeys', 'mismatchLabelKeys')]: ['shard'] })),
  });
  const required = (terms) => ({ requiredDuringSchedulingIgnoredDuringExecution: terms });
  const expression = () =>
    pick(
      { key: pick(ZONE, BETA_ZONE), operator: pick('In', 'NotIn'), values: [pick(...ZONES), pick(...ZONES)] },
      { key: pick('cores', CSI_ZONE), operator: pick('Exists', 'DoesNotExist') },
      { key: 'cores', operator: pick('Gt', 'Lt'), values: ['8'] },
    );
  const mount = (spec, claimName) => {
    if (!spec.volumes.some(({ name }) => name === claimName))
      spec.volumes.push({ name: claimName, persistentVolumeClaim: { claimName } });
  };

  // Each of these gives a pod one trait.
  const traits = {
    containers: (spec) =>
      spec.containers.push(...some(1, 2, (index) => sized(`sized-${spec.containers.length}-${index}`))),
    init: (spec) =>
      (spec.initContainers = some(1, 3, (index) => ({
        ...sized(`init-${index}`),
        restartPolicy: pick('Always', undefined),
      }))),
    sidecarPort: (spec) =>
      (spec.initContainers = [container('side', { ports: [port()], restartPolicy: pick('Always', undefined) })]),
    overhead: (spec) => (spec.runtimeClassName = 'heavy'),
    port: (spec) => (spec.containers[0].ports = [port()]),
    hostNetwork(spec) {
      spec.hostNetwork = true;
      spec.containers[0].ports = [{ containerPort: pick(80, 443) }];
    },
    disk: (spec, { namespace, nodes }) => some(1, 2, () => mount(spec, addClaim(namespace, nodes))),
    inTreeDisk(spec, { namespace }) {
      const name = `in-tree-${made.persistentvolumes.length}`;
      const accessModes = ['ReadWriteOnce'];
      const nodeAffinity = affinity([within(BETA_ZONE, pick(...ZONES), pick(...ZONES)), within(BETA_REGION, 'north')]);
      made.persistentvolumes.push({
        metadata: { name, annotations: { 'pv.kubernetes.io/provisioned-by': IN_TREE } },
        spec: { accessModes, capacity: size, nodeAffinity, gcePersistentDisk: { pdName: name } },
      });
      addBoundClaim(namespace, name, { accessModes, resources: { requests: size } });
      mount(spec, name);
      spec.nodeSelector.migrated = 'true';
    },
    sharedDisk: (spec, { used }) => used.length > 0 && mount(spec, pick(...used)),
    selector: (spec) => (spec.nodeSelector.pool = pick('old', 'new')),
    nodeAffinity(spec, { nodes }) {
      const byName = () => ({
        matchFields: [{ key: 'metadata.name', operator: pick('In', 'NotIn'), values: [pick(...nodes)] }],
      });
      const nodeSelectorTerms = some(1, 2, () => maybe(0.2, byName) ?? { matchExpressions: some(1, 2, expression) });
      spec.affinity.nodeAffinity = required({ nodeSelectorTerms });
    },
    toleration: (spec) =>
      (spec.tolerations = [
        pick(
          { operator: 'Exists', effect: pick(undefined, 'NoSchedule') },
          { key: pick('dedicated', 'node.kubernetes.io/unschedulable'), operator: 'Exists' },
          { key: 'dedicated', value: pick('db', 'gpu', undefined), effect: pick(undefined, 'NoSchedule', 'NoExecute') },
        ),
      ]),
    podAffinity: (spec, { world }) => (spec.affinity.podAffinity = required(some(1, 2, () => podTerm(world)))),
    antiAffinity: (spec, { world }) => (spec.affinity.podAntiAffinity = required(some(1, 2, () => podTerm(world)))),
    spread: (spec, { world }) =>
      (spec.topologySpreadConstraints = pick([HOSTNAME], [ZONE], ['pool'], [ZONE, HOSTNAME]).map((topologyKey) => {
        const whenUnsatisfiable = maybe(0.1, () => 'ScheduleAnyway') ?? 'DoNotSchedule';
        const selector = maybe(0.9, () => labelSelector(world));
        return {
          topologyKey,
          whenUnsatisfiable,
          maxSkew: pick(1, 1, 2, 3),
          labelSelector: selector ?? pick({}, undefined),
          matchLabelKeys: selector && maybe(0.2, () => ['shard']),
          minDomains: whenUnsatisfiable === 'DoNotSchedule' ? pick(undefined, 2, 5) : undefined,
          nodeAffinityPolicy: pick(undefined, undefined, 'Ignore'),
          nodeTaintsPolicy: pick(undefined, 'Honor'),
        };
      })),
  };

  function podOf(name, context, chosen) {
    const { world, namespace } = context;
    const spec = { containers: [container('main')], volumes: [], nodeSelector: { world }, affinity: {} };
    for (const trait of chosen) traits[trait](spec, context);
    return { metadata: { name, namespace, labels: { world, app: pick(...APPS), shard: pick('x', 'y') } }, spec };
  }

  for (let number = 0; number < worlds; number++) {
    const world = `w${number}`;
    const nodes = some(5, 7, (index) => addNode(world, `${world}-n${index}`));
    const used = { red: [], blue: [] };
    const contextOf = (namespace) => ({ world, nodes, namespace, used: used[namespace] });
    made.persistentvolumes.push({
      metadata: { name: `spare-${world}` },
      spec: {
        storageClassName: 'by-hand',
        accessModes: ['ReadWriteOnce', 'ReadWriteMany'],
        capacity: { storage: pick('1Gi', '1Gi', '1Mi') },
        local: { path: '/spare' },
        nodeAffinity: affinity([within(HOSTNAME, pick(...nodes))]),
      },
    });
    some(10, 16, (index) => {
      const namespace = pick('red', 'red', 'blue');
      const chosen = some(1, 2, () =>
        pick(
          'containers',
          'init',
          pick('port', 'sidecarPort'),
          'port',
          'disk',
          'disk',
          'sharedDisk',
          pick('antiAffinity', 'overhead'),
        ),
      );
      const pod = podOf(`${world}-resident-${index}`, contextOf(namespace), chosen);
      Object.assign(pod.spec, { nodeName: pick(...nodes), tolerations: [{ operator: 'Exists' }] });
      used[namespace].push(...pod.spec.volumes.map(({ name }) => name));
      made.residents.push({ pod, state: maybe(0.2, () => pick('terminating', 'finished')) });
    });
    some(probesPerWorld, probesPerWorld, (index) => {
      const chosen = some(1, 3, () => pick(...Object.keys(traits), 'spread', 'spread', 'disk', 'containers'));
      made.probes.push(podOf(`${world}-probe-${index}`, contextOf(pick('red', 'red', 'blue')), chosen));
    });
  }
  return { ...made, storageclasses };
}
