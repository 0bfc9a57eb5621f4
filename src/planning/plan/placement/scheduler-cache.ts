import { byName, type Topology } from '../../../model/cluster-state.ts';
import { isTemporary } from '../../../model/marks.ts';
import type { Claim, Labels, Node, Pod, StorageClass, Volume } from '../../../model/objects.ts';
import { isFinished } from '../../../model/pods.ts';
import { classOf, requestOf } from '../../../model/replicas.ts';
import type { VolumeRequirements } from '../../../model/static-volumes.ts';
import { addTo, hostPortsOf, requestsOf, type Amounts, type HostPort } from './requests.ts';
import { taintsOf, type Taint } from './taints.ts';
import { driverOf } from './volumes.ts';
import { zoneOf } from './zones.ts';

/** One of a pod's PVCs. It is either bound to a PV, or will get a new PV on the node that the pod goes to. */
export type PodVolumeInfo = { claim: string; className?: string; bytes: bigint; demands?: VolumeRequirements } & (
  { kind: 'bound'; volume: Volume } | { kind: 'new' }
);

export interface NodeUsage {
  requests: Amounts;
  ports: HostPort[];
  /** For each CSI driver, the volumes that count towards its attach limit. */
  attached: Map<string, Set<string>>;
}

/** An existing or planned pod, like the scheduler's PodInfo. */
export interface PodInfo {
  pod: Pod;
  nodeInfo?: NodeInfo;
  /** `podVolumes` and `usage` are computed on first use, because most pods of a large cluster are never examined. */
  podVolumes?: PodVolumeInfo[];
  usage?: NodeUsage;
}

export interface NodeInfo {
  index: number;
  name: string;
  node: Node;
  labels: Labels;
  zone?: string;
  taints: Taint[];
  /** The CSI drivers that run here, with their attach limits. */
  drivers: Map<string, number>;
  podInfos: Set<PodInfo>;
  usage?: NodeUsage;
}

/** Why a pod can't go to a node. Code looks only at `kind`; `text` is for the user. */
export interface NodeRejection {
  kind:
    // The kube-scheduler plugin that would reject the node.
    | 'NodeUnschedulable'
    | 'NodeAffinity'
    | 'TaintToleration'
    | 'InterPodAffinity'
    | 'PodTopologySpread'
    | 'NodeResourcesFit'
    | 'NodePorts'
    | 'NodeVolumeLimits'
    | 'VolumeRestrictions'
    | 'VolumeBinding'
    // The case of VolumeBinding that more statically provisioned PVs would fix.
    | 'NoAvailableVolume'
    // Our own reasons.
    | 'NodeUnhealthy'
    | 'MissingDriver'
    | 'VersionSkew'
    | 'SharedNode'
    | 'OutsideDestination';
  text: string;
}

/** Like a Filter plugin of the scheduler: returns why the node is rejected, or undefined if the pod fits on it. */
export type Filter = (nodeInfo: NodeInfo) => NodeRejection | undefined;

const keyOf = (namespace: string | undefined, name: string): string => `${namespace}/${name}`;

function attach(usage: NodeUsage, driver: string, ids: Iterable<string>): void {
  const attached = usage.attached.get(driver) ?? new Set();
  for (const id of ids) attached.add(id);
  usage.attached.set(driver, attached);
}

/**
 * An indexed model of the cluster, like the scheduler's cache. Pods can be added and removed to simulate a plan. It
 * leaves out our own temporary pods, such as movers.
 */
export class SchedulerCache {
  readonly topology: Topology;
  readonly nodeInfos: NodeInfo[];
  readonly classes: Map<string, StorageClass>;
  readonly #nodeInfos: Map<string, NodeInfo>;
  readonly #volumes: Map<string, Volume>;
  readonly #claims: Map<string, Claim>;
  readonly #namespaces: Map<string, { metadata: { labels?: Labels } }>;
  readonly #memos = new Map<string, unknown>();
  readonly #groups = new Map<string, { test: (pod: Pod) => boolean; members: Set<PodInfo> }>();

  constructor(topology: Topology) {
    const csiNodes = byName(topology.csiNodes);
    this.topology = topology;
    this.nodeInfos = topology.nodes.map((node, index) => {
      const { name, labels = {} } = node.metadata;
      const installed = csiNodes.get(name)?.spec.drivers ?? [];
      const drivers = new Map(installed.map((driver) => [driver.name, driver.allocatable?.count ?? Infinity]));
      return { index, name, node, labels, zone: zoneOf(node), taints: taintsOf(node), drivers, podInfos: new Set() };
    });
    this.classes = byName(topology.classes);
    this.#nodeInfos = new Map(this.nodeInfos.map((nodeInfo) => [nodeInfo.name, nodeInfo]));
    this.#volumes = byName(topology.volumes);
    this.#namespaces = byName(topology.namespaces);
    this.#claims = new Map(
      topology.claims.map((claim) => [keyOf(claim.metadata.namespace, claim.metadata.name), claim]),
    );
    for (const pod of topology.pods) {
      const nodeInfo = this.nodeInfo(pod.spec.nodeName);
      if (nodeInfo && !isFinished(pod) && !isTemporary(pod)) nodeInfo.podInfos.add({ pod, nodeInfo });
    }
  }

  nodeInfo(name: string | undefined): NodeInfo | undefined {
    return this.#nodeInfos.get(name ?? '');
  }

  claim(namespace: string | undefined, name: string): Claim | undefined {
    return this.#claims.get(keyOf(namespace, name));
  }

  namespaceLabels(name: string): Labels {
    return this.#namespaces.get(name)?.metadata.labels ?? { 'kubernetes.io/metadata.name': name };
  }

  podInfoOf(pod: Pod | undefined): PodInfo | undefined {
    return this.nodeInfo(pod?.spec.nodeName)
      ?.podInfos.values()
      .find(
        ({ pod: { metadata } }) =>
          metadata.name === pod?.metadata.name && metadata.namespace === pod.metadata.namespace,
      );
  }

  /** Moves a pod to a node, or removes it from the cache if `nodeInfo` is undefined. */
  put(podInfo: PodInfo, nodeInfo: NodeInfo | undefined): void {
    for (const changed of [podInfo.nodeInfo, nodeInfo]) if (changed) changed.usage = undefined;
    podInfo.nodeInfo?.podInfos.delete(podInfo);
    podInfo.nodeInfo = nodeInfo;
    nodeInfo?.podInfos.add(podInfo);
    for (const { test, members } of this.#groups.values()) {
      if (nodeInfo && test(podInfo.pod)) members.add(podInfo);
      else members.delete(podInfo);
    }
  }

  /** Computes a value once for each key. The value is not recomputed when pods move. */
  memo<T>(key: string, compute: () => T): T {
    if (!this.#memos.has(key)) this.#memos.set(key, compute());
    return this.#memos.get(key) as T;
  }

  /** Remembers a filter's result for each node. Only for filters that don't depend on where pods are. */
  memoFilter(key: string, filter: Filter): Filter {
    return this.memo(key, (): Filter => {
      const reasons = new Array<NodeRejection | undefined | null>(this.nodeInfos.length).fill(null);
      return (nodeInfo) => {
        const known = reasons[nodeInfo.index];
        return known === null ? (reasons[nodeInfo.index] = filter(nodeInfo)) : known;
      };
    });
  }

  /** The pods that pass a test. The cluster is searched once for each key, and `put` keeps the result up to date. */
  matching(key: string, test: (pod: Pod) => boolean): Set<PodInfo> {
    const known = this.#groups.get(key);
    if (known) return known.members;
    const members = new Set<PodInfo>();
    for (const nodeInfo of this.nodeInfos)
      for (const podInfo of nodeInfo.podInfos) if (test(podInfo.pod)) members.add(podInfo);
    this.#groups.set(key, { test, members });
    return members;
  }

  podVolumeOf(claim: Claim): PodVolumeInfo {
    const volume = this.#volumes.get(claim.spec.volumeName ?? '');
    const shape = { claim: claim.metadata.name, className: classOf(claim), bytes: requestOf(claim) };
    return volume ? { ...shape, kind: 'bound', volume } : { ...shape, kind: 'new' };
  }

  podVolumesOf(podInfo: PodInfo): PodVolumeInfo[] {
    const { metadata, spec } = podInfo.pod;
    return (podInfo.podVolumes ??= (spec.volumes ?? []).flatMap(({ name, persistentVolumeClaim, ephemeral }) => {
      const claimName = ephemeral ? `${metadata.name}-${name}` : persistentVolumeClaim?.claimName;
      const claim = claimName && this.claim(metadata.namespace, claimName);
      return claim ? [this.podVolumeOf(claim)] : [];
    }));
  }

  driverOf(podVolume: PodVolumeInfo): string | undefined {
    return podVolume.kind === 'bound'
      ? driverOf(podVolume.volume)
      : this.classes.get(podVolume.className ?? '')?.provisioner;
  }

  usageOf(podInfo: PodInfo): NodeUsage {
    if (podInfo.usage) return podInfo.usage;
    const { pod } = podInfo;
    const usage: NodeUsage = { requests: requestsOf(pod), ports: hostPortsOf(pod.spec), attached: new Map() };
    for (const podVolume of this.podVolumesOf(podInfo)) {
      const driver = this.driverOf(podVolume);
      const id =
        podVolume.kind === 'bound'
          ? (podVolume.volume.spec.csi?.volumeHandle ?? podVolume.volume.metadata.name)
          : undefined;
      if (driver) attach(usage, driver, [id ?? keyOf(pod.metadata.namespace, podVolume.claim)]);
    }
    return (podInfo.usage = usage);
  }

  usageOn(nodeInfo: NodeInfo): NodeUsage {
    if (nodeInfo.usage) return nodeInfo.usage;
    const total: NodeUsage = { requests: new Map(), ports: [], attached: new Map() };
    for (const podInfo of nodeInfo.podInfos) {
      const { requests, ports, attached } = this.usageOf(podInfo);
      addTo(total.requests, requests);
      total.ports.push(...ports);
      for (const [driver, ids] of attached) attach(total, driver, ids);
    }
    return (nodeInfo.usage = total);
  }
}

const ACCEPT_ALL: Filter = () => undefined;

/** Combines filters into one, which returns the first rejection. */
export function allOf(filters: (Filter | undefined)[]): Filter {
  const present = filters.filter((filter) => filter !== undefined).filter((filter) => filter !== ACCEPT_ALL);
  return present.length === 0
    ? ACCEPT_ALL
    : present.reduceRight((rest, first) => (nodeInfo) => first(nodeInfo) ?? rest(nodeInfo));
}
