import type { Node } from '../../../src/model/objects.ts';
import { pathOf, pathTo, tolerate } from '../api.ts';
import type { NodeContext } from '../context.ts';
import { ATTACH_LIMIT, DRIVER, NODE_STATE, ZONE_KEY, type NodeState } from '../layout.ts';
import { persist, workQueue } from '../work-queue.ts';
import { Changes } from './changes.ts';

const HEARTBEAT_SECONDS = 10;

/** Maintains one node's Node object, its Lease, and its list of volumes in use. */
export class Kubelet {
  readonly context: NodeContext;
  readonly name: string;
  /** Notified when the node or any of its pods changes. */
  readonly changes = new Changes();
  #node: Node;
  #removed = false;
  /** By pod UID. */
  readonly #volumesInUse = new Map<string, string[]>();
  readonly #reportVolumes = workQueue(async () => {
    await this.awake();
    await this.#patchStatus({ volumesInUse: [...new Set([...this.#volumesInUse.values()].flat())].sort() });
  });
  readonly #reportReadiness = workQueue(() => this.#sendReadiness());

  constructor(context: NodeContext, node: Node, port: number) {
    this.context = context;
    this.name = node.metadata.name;
    this.#node = node;
    void persist(() => this.#register(port)).then(() => this.#beat());
  }

  get state(): NodeState {
    return this.#removed ? 'ready' : (this.#node.metadata.annotations?.[NODE_STATE] as NodeState);
  }

  get isRemoved(): boolean {
    return this.#removed;
  }

  async awake(): Promise<void> {
    await this.changes.until(() => this.state === 'ready');
  }

  update(node: Node | undefined): void {
    const before = this.state;
    if (node) this.#node = node;
    else this.#removed = true;
    if (node && this.state !== before) void this.#reportReadiness();
    this.changes.announce();
  }

  /** The attach/detach controller leaves a volume attached for as long as it is listed. */
  async useVolumes(podUid: string, volumes: string[]): Promise<void> {
    if (volumes.length > 0) this.#volumesInUse.set(podUid, volumes);
    else if (!this.#volumesInUse.delete(podUid)) return;
    await this.#reportVolumes();
  }

  hasAttached(volume: string): boolean {
    return this.#node.status?.volumesAttached?.some(({ name }) => name === volume) ?? false;
  }

  async #patchStatus(status: object): Promise<void> {
    if (this.#removed) return;
    await this.context.api.patchStrategically(`${pathTo('nodes', this.#node)}/status`, { status }).catch(tolerate(404));
  }

  get #ownMetadata(): { name: string; ownerReferences: object[] } {
    const owner = { apiVersion: 'v1', kind: 'Node', name: this.name, uid: this.#node.metadata.uid };
    return { name: this.name, ownerReferences: [owner] };
  }

  async #register(port: number): Promise<void> {
    if (this.#removed) return;
    const { api, kubernetes } = this.context;
    const { metadata, status } = this.#node;
    const limit = metadata.annotations?.[ATTACH_LIMIT];
    const zone = metadata.labels?.['topology.kubernetes.io/zone'];
    const driver = { name: DRIVER, nodeID: this.name, topologyKeys: [ZONE_KEY] };
    const drivers = [{ ...driver, allocatable: limit && { count: Number(limit) } }];
    await api.delete(pathOf('csinodes', undefined, this.name));
    await api.create(pathOf('csinodes'), { metadata: this.#ownMetadata, spec: { drivers } });
    await api.patch(pathTo('nodes', this.#node), {
      metadata: {
        labels: {
          'kubernetes.io/hostname': this.name,
          'kubernetes.io/os': 'linux',
          [ZONE_KEY]: zone,
          ...metadata.labels,
        },
        annotations: { 'volumes.kubernetes.io/controller-managed-attach-detach': 'true' },
      },
    });
    const capacity = { cpu: '16', memory: '64Gi', pods: '250', 'ephemeral-storage': '100Gi', ...status?.capacity };
    await this.#patchStatus({
      capacity,
      allocatable: { ...capacity, ...status?.allocatable },
      addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
      daemonEndpoints: { kubeletEndpoint: { Port: port } },
      nodeInfo: { kubeletVersion: status?.nodeInfo?.kubeletVersion || `v${kubernetes}`, operatingSystem: 'linux' },
    });
    await this.#reportReadiness();
  }

  /** For `not-ready`, does at once what the node lifecycle controller would after its grace period. */
  async #sendReadiness(): Promise<void> {
    const { state, context } = this;
    if (state === 'frozen') return;
    const now = new Date().toISOString();
    const ready =
      state === 'ready'
        ? { status: 'True', reason: 'KubeletReady', message: 'kubelet is posting ready status' }
        : { status: 'Unknown', reason: 'NodeStatusUnknown', message: 'Kubelet stopped posting node status.' };
    await this.#patchStatus({
      conditions: [{ type: 'Ready', ...ready, lastHeartbeatTime: now, lastTransitionTime: now }],
    });
    if (state === 'ready') return;
    const status = { conditions: [{ type: 'Ready', status: 'False', lastTransitionTime: now }] };
    for (const pod of context.pods.all().filter(({ spec }) => spec.nodeName === this.name)) {
      await context.api.patchStrategically(`${pathTo('pods', pod)}/status`, { status }).catch(tolerate(404));
    }
  }

  async #beat(): Promise<void> {
    const { api } = this.context;
    const renew = async (): Promise<unknown> => {
      const renewTime = new Date().toISOString().replace('Z', '000Z');
      const spec = { holderIdentity: this.name, leaseDurationSeconds: 40, renewTime };
      const renewed = await api.patch(pathOf('leases', 'kube-node-lease', this.name), { spec }).catch(tolerate(404));
      return renewed ?? api.create(pathOf('leases', 'kube-node-lease'), { metadata: this.#ownMetadata, spec });
    };
    while (!this.#removed) {
      if (this.state === 'ready') await persist(renew);
      await this.changes.until(() => this.#removed, HEARTBEAT_SECONDS);
    }
  }
}
