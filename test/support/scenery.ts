import { pathOf, type Api } from '../../scripts/sandbox/api.ts';
import { DRIVER, NODE_STATE, TOOLS_IMAGE, type NodeState } from '../../scripts/sandbox/layout.ts';
import { simulatedNode, type NodeOptions } from '../../scripts/sandbox/node/node-object.ts';
import { Sandbox } from '../../scripts/sandbox/sandbox.ts';
import { isOnNode, locationOf, type Backing } from '../../scripts/sandbox/storage/location.ts';
import { PARAMETERS, type Parameters } from '../../scripts/sandbox/storage/parameters.ts';
import { until } from '../../scripts/sandbox/until.ts';
import {
  type Claim,
  type Deployment,
  type KubeObject,
  type Node,
  type Pod,
  type PodSpec,
  type StatefulSet,
  type Volume,
} from '../../src/model/objects.ts';
import {
  claimFor,
  LEDGER_CONTAINER,
  ledgerDeployment,
  ledgerStatefulSet,
  namedClaimsFor,
  UNREADY,
  type DeploymentOptions,
  type SetOptions,
  type VolumeOptions,
} from './ledger-app.ts';
import { deploymentOf, FILLS, isServing, replicaNames } from './rules.ts';
import type { Stage } from './stage.ts';
import { Watcher } from './watcher.ts';

const WORLD_KEY = 'sandbox.test/world';
const USUAL_NODES = {
  a1: { zone: 'zone-a', pool: 'old' },
  a2: { zone: 'zone-a', pool: 'new' },
  b1: { zone: 'zone-b', pool: 'new' },
  b2: { zone: 'zone-b', pool: 'old' },
};

/** What a test sets up and looks at, as the cluster's administrator. */
export class Scenery {
  readonly stage: Stage;
  readonly api: Api;
  readonly namespace: string;
  readonly sandbox?: Sandbox;
  readonly watcher: Watcher;
  /** The nodes that no other test uses, in no fixed order. */
  readonly ownNodes: string[] = [];
  /** The nodes that the test cordoned itself. */
  readonly cordoned = new Set<string>();
  /** Paths of objects outside the namespace that go with it. */
  protected readonly globals: string[] = [];
  readonly #skip: (why: string) => never;

  constructor(stage: Stage, api: Api, namespace: string, skip: (why: string) => never) {
    this.stage = stage;
    this.api = api;
    this.namespace = namespace;
    this.sandbox = stage.sandboxDir ? new Sandbox(stage.sandboxDir) : undefined;
    this.watcher = new Watcher(api, namespace, this.sandbox);
    this.#skip = skip;
  }

  /** Skips the test on any other cluster. */
  needsSandbox(): Sandbox {
    return this.sandbox ?? this.#skip('needs the sandbox');
  }

  /** The path of something in this namespace. */
  path(resource: string, name?: string): string {
    return pathOf(resource, this.namespace, name);
  }

  apply<T = KubeObject>(object: object): Promise<T> {
    return this.api.apply(object as KubeObject, this.namespace);
  }

  /** Creates an object that has no namespace, and deletes it when the test ends. */
  async createGlobal<T extends KubeObject>(resource: string, object: T): Promise<void> {
    this.globals.push(pathOf(resource, undefined, object.metadata.name));
    await this.api.create(pathOf(resource), object);
  }

  /** A class of this test's own. Returns its name. */
  async storageClass(parameters: Parameters = {}, fields: object = {}): Promise<string> {
    this.needsSandbox();
    const name = `${this.namespace}-class-${this.globals.length}`;
    const usual = { provisioner: DRIVER, volumeBindingMode: 'WaitForFirstConsumer', allowVolumeExpansion: true };
    await this.createGlobal('storageclasses', { metadata: { name }, ...usual, parameters, ...fields });
    return name;
  }

  /**
   * A volume such as an administrator makes: `{ nfs }`, `{ hostPath }`, or `{ local }` with a `node`. Returns its name.
   * Its class is named as the namespace is. All tests share the servers and the usual nodes, so put the namespace in the path.
   */
  async handMadeVolume(options: Partial<Volume['spec']> & { node?: string; parameters?: Parameters }): Promise<string> {
    const { node, parameters, ...spec } = options;
    if (parameters ?? spec.nfs) this.needsSandbox();
    if (spec.local && !this.sandbox) await this.#makeFolder(spec.local.path, node);
    const name = `${this.namespace}-volume-${this.globals.length}`;
    const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }];
    await this.createGlobal('persistentvolumes', {
      metadata: { name, annotations: parameters && { [PARAMETERS]: JSON.stringify(parameters) } },
      spec: {
        ...{ capacity: { storage: '64Mi' }, accessModes: ['ReadWriteOnce'], storageClassName: this.namespace },
        ...(node && { nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } } }),
        ...spec,
      },
    });
    return name;
  }

  /** A real kubelet mounts a local volume only if its folder is there. */
  async #makeFolder(path: string, nodeName?: string): Promise<void> {
    const image = process.env.STS_TEST_IMAGE ?? TOOLS_IMAGE;
    await this.shell('', {
      nodeName,
      volumes: [{ name: 'folder', hostPath: { path, type: 'DirectoryOrCreate' } }],
      containers: [
        { name: 'shell', image, command: ['true'], volumeMounts: [{ name: 'folder', mountPath: '/folder' }] },
      ],
    });
  }

  /** Gives this test nodes of its own, and returns their real names. StatefulSets made afterwards keep to them. */
  async nodes<Key extends string = keyof typeof USUAL_NODES>(
    layout?: Record<Key, Omit<NodeOptions, 'name'>>,
  ): Promise<Record<Key, string>> {
    if (layout) this.needsSandbox();
    const wanted = Object.entries<Omit<NodeOptions, 'name'>>(layout ?? USUAL_NODES);
    const nameOf = (key: string): string => (this.sandbox ? `${this.namespace}-${key}` : key);
    const creations = wanted.map(async ([key, options]) => {
      const name = nameOf(key);
      const labels = { [WORLD_KEY]: this.namespace, ...options.labels };
      const taints = [{ key: WORLD_KEY, value: this.namespace, effect: 'NoSchedule' }, ...(options.taints ?? [])];
      if (this.sandbox) await this.api.create(pathOf('nodes'), simulatedNode({ ...options, name, labels, taints }));
      else if (!(await this.api.find(pathOf('nodes', undefined, name)))) return;
      this.ownNodes.push(name);
      this.watcher.nodes.ownNodes.push(name);
      await until(`${name} to be ready`, async () => {
        const { spec, status } = await this.node(name);
        const isReady = status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');
        return isReady && !spec?.taints?.some(({ key: taint }) => taint === 'node.kubernetes.io/not-ready');
      });
    });
    await Promise.all(creations);
    return Object.fromEntries(wanted.map(([key]) => [key, nameOf(key)])) as Record<Key, string>;
  }

  /** A label selector that matches only among this test's nodes: `world.selector('pool=old')`. */
  selector(selector: string): string {
    return this.sandbox && this.ownNodes.length > 0 ? `${selector},${WORLD_KEY}=${this.namespace}` : selector;
  }

  /** Changes a pod's spec so that it keeps to this test's nodes, if it has any. */
  confine<Spec extends Partial<PodSpec>>(spec: Spec): Spec {
    if (!this.sandbox || this.ownNodes.length === 0) return spec;
    spec.nodeSelector = { ...spec.nodeSelector, [WORLD_KEY]: this.namespace };
    spec.tolerations = [...(spec.tolerations ?? []), { key: WORLD_KEY, value: this.namespace }];
    return spec;
  }

  async cordon(node: string): Promise<void> {
    this.cordoned.add(node);
    await this.api.patch(pathOf('nodes', undefined, node), { spec: { unschedulable: true } });
  }

  async uncordon(node: string): Promise<void> {
    await this.api.patch(pathOf('nodes', undefined, node), { spec: { unschedulable: null } });
    this.cordoned.delete(node);
  }

  async setNodeState(node: string, state: NodeState): Promise<void> {
    this.needsSandbox();
    await this.api.patch(pathOf('nodes', undefined, node), { metadata: { annotations: { [NODE_STATE]: state } } });
    if (state === 'frozen') return;
    await until(`${node} to be ${state}`, async () => {
      const { spec, status } = await this.node(node);
      const isReady = status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');
      // A controller removes these taints only after the condition has changed, and until then no pod fits there.
      const isTainted = spec?.taints?.some(
        ({ key, effect }) => effect === 'NoSchedule' && /^node\.kubernetes\.io\/(not-ready|unreachable)$/.test(key),
      );
      return state === 'ready' ? isReady && !isTainted : !isReady;
    });
  }

  /**
   * Creates the ledger application and waits until every replica writes, unless `wait` is false.
   * `on` names a node from `nodes()` for each replica. The template keeps no trace of it.
   */
  async statefulSet(options: SetOptions & { on?: string[]; wait?: boolean } = {}): Promise<StatefulSet> {
    const { on = [], wait = true } = options;
    const manifest = ledgerStatefulSet({ replicas: on.length || undefined, ...options });
    this.confine(manifest.spec.template.spec ?? {});
    if (on.some((node) => !this.ownNodes.includes(node))) throw new Error('`on` takes nodes from world.nodes().');
    const closed = on.length > 0 ? this.ownNodes.filter((node) => !this.cordoned.has(node)) : [];
    await Promise.all(closed.map((node) => this.cordon(node)));
    for (const claim of namedClaimsFor(options)) await this.api.create(this.path('persistentvolumeclaims'), claim);
    const set = await this.api.create<StatefulSet>(this.path('statefulsets'), manifest);
    await Promise.all(on.map((node, index) => this.#place(set, replicaNames(set)[index] ?? '', node)));
    await Promise.all(closed.map((node) => this.uncordon(node)));
    if (wait) await this.ready(set.metadata.name);
    return set;
  }

  /** Creates the ledger application as a Deployment, and waits until it writes. `on` is a node from `nodes()`. */
  async deployment({
    on,
    wait = true,
    ...options
  }: DeploymentOptions & { on?: string; wait?: boolean } = {}): Promise<Deployment> {
    const { deployment, claims } = ledgerDeployment(options);
    this.confine(deployment.spec.template.spec ?? {});
    const closed = on ? this.ownNodes.filter((node) => node !== on && !this.cordoned.has(node)) : [];
    await Promise.all(closed.map((node) => this.cordon(node)));
    for (const claim of claims) await this.api.create(this.path('persistentvolumeclaims'), claim);
    const created = await this.api.create<Deployment>(this.path('deployments'), deployment);
    if (wait || on) await this.ready(`deployment/${created.metadata.name}`);
    await Promise.all(closed.map((node) => this.uncordon(node)));
    return created;
  }

  /** Creates a PVC that no pod uses, with a file `kept` that holds its name. `on` is a node from `nodes()`. */
  async unusedClaim(name = 'files', { on, ...options }: VolumeOptions & { on?: string } = {}): Promise<void> {
    await this.api.create(this.path('persistentvolumeclaims'), claimFor(name, options));
    await this.shell(`echo ${name} >/${name}/kept`, {
      claims: [name],
      labels: { [FILLS]: 'yes' },
      nodeSelector: on ? { 'kubernetes.io/hostname': on } : undefined,
    });
  }

  /** Does the scheduler's job, while the cordons keep it from doing so. */
  async #place(set: StatefulSet, pod: string, node: string): Promise<void> {
    await until(`${pod} to be created`, () => this.watcher.pods.get(`${this.namespace}/${pod}`));
    const byName = (set.spec.template.spec?.volumes ?? []).flatMap(
      (each) => each.persistentVolumeClaim?.claimName ?? [],
    );
    const fromTemplates = (set.spec.volumeClaimTemplates ?? []).map(({ metadata }) => `${metadata?.name}-${pod}`);
    for (const claim of [...fromTemplates, ...byName]) {
      const annotations = { 'volume.kubernetes.io/selected-node': node };
      await this.api.patch(this.path('persistentvolumeclaims', claim), { metadata: { annotations } });
      await until(
        `${claim} to be bound`,
        () => this.watcher.claims.get(`${this.namespace}/${claim}`)?.status?.phase === 'Bound',
      );
    }
    await this.api.create(`${this.path('pods', pod)}/binding`, { metadata: { name: pod }, target: { name: node } });
  }

  /** The names of the pods that every StatefulSet here should have. */
  replicas(): string[] {
    return this.watcher.sets.all().flatMap(replicaNames);
  }

  /** Waits until every replica is Ready and writing, and the status says so. Takes `deployment/NAME` and `pvc/NAME` too. */
  async ready(name = 'db'): Promise<void> {
    await this.watcher.catchUp();
    await until(`${name} to be ready`, () => {
      if (name.startsWith('pvc/'))
        return this.watcher.claims.get(`${this.namespace}/${name.slice(4)}`)?.status?.phase === 'Bound';
      if (name.startsWith('deployment/')) return this.#isRolledOut(name);
      const set = this.watcher.sets.get(`${this.namespace}/${name}`);
      if (!set || set.status?.observedGeneration !== set.metadata.generation) return false;
      const pods = replicaNames(set).map((pod) => this.watcher.pods.get(`${this.namespace}/${pod}`));
      return pods.every(isServing) && (set.status?.readyReplicas ?? 0) === pods.length;
    });
    await this.writing();
  }

  async #isRolledOut(name: string): Promise<boolean> {
    const { metadata, spec, status } = await this.api.get<Deployment>(this.path('deployments', name.split('/')[1]));
    const pods = this.watcher.pods.all().filter((pod) => deploymentOf(pod.metadata) === name);
    const isCurrent =
      status?.observedGeneration === metadata.generation && (status?.updatedReplicas ?? 0) === spec.replicas;
    return isCurrent && pods.length === spec.replicas && pods.every(isServing);
  }

  /** Waits until each Ready replica has acknowledged a write in its present run. */
  async writing(): Promise<void> {
    await until('the replicas to write', () => {
      const runs = this.watcher.ledgerRuns();
      return this.watcher.pods
        .all()
        .filter((pod) => isServing(pod) && pod.spec.containers.some(({ name }) => name === LEDGER_CONTAINER))
        .every(({ metadata }) => runs.findLast(({ pod }) => pod === metadata.name)?.log.includes('\nack '));
    });
  }

  /** Makes a replica's probe fail or pass. Needs `probe: true`. A new pod passes. */
  async setReady(pod: string, ready: boolean): Promise<void> {
    await this.api.patch(this.path('pods', pod), { metadata: { annotations: { [UNREADY]: ready ? null : 'yes' } } });
    await until(
      `${pod}'s readiness to change`,
      () => isServing(this.watcher.pods.get(`${this.namespace}/${pod}`)) === ready,
    );
  }

  /** Deletes a pod without the watcher blaming the program. Doesn't wait. */
  async deletePod(name: string, options?: object): Promise<void> {
    this.watcher.excused.add((await this.pod(name)).metadata.uid ?? '');
    await this.api.delete(this.path('pods', name), options);
  }

  async scale(replicas: number, name = 'db'): Promise<void> {
    const [, deployment] = name.split('/');
    await this.api.patch(this.path(deployment ? 'deployments' : 'statefulsets', deployment ?? name), {
      spec: { replicas },
    });
    await this.ready(name);
    await until(`${name} to have ${replicas} pods`, async () => (await this.pods(name)).length === replicas);
  }

  /** Runs a script in a pod of its own, with claims mounted at /CLAIM, and returns its output. */
  async shell(
    script: string,
    { claims = [], labels, ...spec }: Partial<PodSpec> & { claims?: string[]; labels?: Record<string, string> } = {},
  ): Promise<string> {
    const container = {
      name: 'shell',
      image: process.env.STS_TEST_IMAGE ?? TOOLS_IMAGE,
      command: ['sh', '-ec', script.replaceAll('$', () => '$$')],
      volumeMounts: claims.map((claim) => ({ name: claim, mountPath: `/${claim}` })),
    };
    const volumes = claims.map((claim) => ({ name: claim, persistentVolumeClaim: { claimName: claim } }));
    const user = this.watcher.pods
      .all()
      .find((pod) => pod.spec.volumes?.some((each) => claims.includes(each.persistentVolumeClaim?.claimName ?? '')));
    const whole = this.confine({
      restartPolicy: 'Never',
      containers: [container],
      volumes,
      nodeName: user?.spec.nodeName,
      ...spec,
    });
    const { name } = (
      await this.api.create(this.path('pods'), { metadata: { generateName: 'shell-', labels }, spec: whole })
    ).metadata;
    const pod = (): Pod | undefined => this.watcher.pods.get(`${this.namespace}/${name}`);
    const [phase] = await until(`${name} to end`, () => /Succeeded|Failed/.exec(pod()?.status?.phase ?? ''));
    const output = await this.api.text(`${this.path('pods', name)}/log`);
    await this.api.delete(this.path('pods', name));
    await until(`${name} to go`, () => !pod());
    if (phase === 'Failed') throw new Error(`The script failed:\n${output}`);
    return output;
  }

  set(name = 'db'): Promise<StatefulSet> {
    return this.api.get(this.path('statefulsets', name));
  }

  pod(name: string): Promise<Pod> {
    return this.api.get(this.path('pods', name));
  }

  /** The pods of a StatefulSet or of `deployment/NAME`, by name. */
  async pods(set = 'db'): Promise<Pod[]> {
    const pods = await this.api.list<Pod>(this.path('pods'));
    return pods.filter(({ metadata }) => (deploymentOf(metadata) ?? metadata.name.replace(/-\d+$/, '')) === set);
  }

  claim(name: string): Promise<Claim> {
    return this.api.get(this.path('persistentvolumeclaims', name));
  }

  claims(): Promise<Claim[]> {
    return this.api.list(this.path('persistentvolumeclaims'));
  }

  node(name: string): Promise<Node> {
    return this.api.get(pathOf('nodes', undefined, name));
  }

  /** The volume that a claim is bound to. */
  async volume(claim: string): Promise<Volume> {
    const { volumeName } = (await this.claim(claim)).spec;
    if (!volumeName) throw new Error(`${claim} is not bound.`);
    return this.api.get(pathOf('persistentvolumes', undefined, volumeName));
  }

  /** All that are or were bound here, kept ones included. */
  async volumes(): Promise<Volume[]> {
    await this.watcher.catchUp();
    return this.watcher.ownVolumes();
  }

  /**
   * Where this machine has the files of a claim, of a volume, or of an inline `{ nfs }` or `{ hostPath }`.
   * For a path on a node, `node` defaults to where the volume was last used, and then to its node affinity.
   */
  async files(source: string | Volume | Backing, node?: string): Promise<string> {
    const sandbox = this.needsSandbox();
    const found = typeof source === 'string' ? await this.volume(source) : source;
    if (!('spec' in found)) return sandbox.volumePath(locationOf(found, node));
    return sandbox.volumePath(locationOf(found.spec, isOnNode(found.spec) ? (node ?? this.#nodeOf(found)) : undefined));
  }

  #nodeOf({ metadata, spec }: Volume): string | undefined {
    const uses = this.watcher.starts().filter(({ mounts }) => mounts.some(({ volume }) => volume === metadata.name));
    const last = uses.findLast(({ replicaOf }) => replicaOf) ?? uses.at(-1);
    const places = spec.nodeAffinity?.required?.nodeSelectorTerms.flatMap((term) => term.matchExpressions ?? []);
    return last?.node ?? places?.find(({ key }) => key === 'kubernetes.io/hostname')?.values?.[0];
  }
}
