import type { Demands } from '../../../model/hand-made.ts';
import { isTemporary } from '../../../model/marks.ts';
import type { Claim, Labels, Node, Pod, StorageClass, Volume } from '../../../model/objects.ts';
import { isFinished } from '../../../model/pods.ts';
import { classOf, requestOf } from '../../../model/replicas.ts';
import { byName, type Topology } from '../../../model/snapshot.ts';
import { addTo, type Amounts, type HostPort, hostPortsOf, requestsOf } from './requests.ts';
import { type Taint, taintsOf } from './taints.ts';
import { driverOf } from './volumes.ts';
import { zoneOf } from './zones.ts';

/** One of a pod's claims: on a volume that exists, or on one that will be made where the pod goes. */
export type Disk = { claim: string; className?: string; bytes: bigint; demands?: Demands } & (
  { kind: 'bound'; volume: Volume } | { kind: 'new' }
);

export interface Load {
  requests: Amounts;
  ports: HostPort[];
  /** For each CSI driver, the volumes that take one of its slots. */
  attached: Map<string, Set<string>>;
}

/** A pod as the scheduler counts it, real or only planned. */
export interface Occupant {
  pod: Pod;
  site?: Site;
  /** These two are worked out when first needed: most pods of a large cluster never matter. */
  disks?: Disk[];
  load?: Load;
}

export interface Site {
  index: number;
  name: string;
  node: Node;
  labels: Labels;
  zone?: string;
  taints: Taint[];
  /** The CSI drivers that run here, with their attach limits. */
  drivers: Map<string, number>;
  occupants: Set<Occupant>;
  load?: Load;
}

/** Why a node won't do, or nothing if it will. */
export type Filter = (site: Site) => string | undefined;

const keyOf = (namespace: string | undefined, name: string): string => `${namespace}/${name}`;

function attach(load: Load, driver: string, ids: Iterable<string>): void {
  const attached = load.attached.get(driver) ?? new Set();
  for (const id of ids) attached.add(id);
  load.attached.set(driver, attached);
}

/** The cluster, indexed once, on which pods can be lifted and put down to try a plan. Our movers aren't on it. */
export class Board {
  readonly topology: Topology;
  readonly sites: Site[];
  readonly classes: Map<string, StorageClass>;
  readonly #sites: Map<string, Site>;
  readonly #volumes: Map<string, Volume>;
  readonly #claims: Map<string, Claim>;
  readonly #namespaces: Map<string, { metadata: { labels?: Labels } }>;
  readonly #memos = new Map<string, unknown>();
  readonly #groups = new Map<string, { test: (pod: Pod) => boolean; members: Set<Occupant> }>();

  constructor(topology: Topology) {
    const csiNodes = byName(topology.csiNodes);
    this.topology = topology;
    this.sites = topology.nodes.map((node, index) => {
      const { name, labels = {} } = node.metadata;
      const installed = csiNodes.get(name)?.spec.drivers ?? [];
      const drivers = new Map(installed.map((driver) => [driver.name, driver.allocatable?.count ?? Infinity]));
      return { index, name, node, labels, zone: zoneOf(node), taints: taintsOf(node), drivers, occupants: new Set() };
    });
    this.classes = byName(topology.classes);
    this.#sites = new Map(this.sites.map((site) => [site.name, site]));
    this.#volumes = byName(topology.volumes);
    this.#namespaces = byName(topology.namespaces);
    this.#claims = new Map(
      topology.claims.map((claim) => [keyOf(claim.metadata.namespace, claim.metadata.name), claim]),
    );
    for (const pod of topology.pods) {
      const site = this.site(pod.spec.nodeName);
      if (site && !isFinished(pod) && !isTemporary(pod)) site.occupants.add({ pod, site });
    }
  }

  site(name: string | undefined): Site | undefined {
    return this.#sites.get(name ?? '');
  }

  claim(namespace: string | undefined, name: string): Claim | undefined {
    return this.#claims.get(keyOf(namespace, name));
  }

  namespaceLabels(name: string): Labels {
    return this.#namespaces.get(name)?.metadata.labels ?? { 'kubernetes.io/metadata.name': name };
  }

  occupantOf(pod: Pod | undefined): Occupant | undefined {
    return this.site(pod?.spec.nodeName)
      ?.occupants.values()
      .find(
        ({ pod: { metadata } }) =>
          metadata.name === pod?.metadata.name && metadata.namespace === pod.metadata.namespace,
      );
  }

  /** Moves an occupant to a site, or off the board. */
  put(occupant: Occupant, site: Site | undefined): void {
    for (const changed of [occupant.site, site]) if (changed) changed.load = undefined;
    occupant.site?.occupants.delete(occupant);
    occupant.site = site;
    site?.occupants.add(occupant);
    for (const { test, members } of this.#groups.values()) {
      if (site && test(occupant.pod)) members.add(occupant);
      else members.delete(occupant);
    }
  }

  /** For what doesn't depend on where pods are. */
  memo<T>(key: string, compute: () => T): T {
    if (!this.#memos.has(key)) this.#memos.set(key, compute());
    return this.#memos.get(key) as T;
  }

  /** A filter that doesn't depend on where pods are, asked once for each site. */
  fixed(key: string, filter: Filter): Filter {
    return this.memo(key, (): Filter => {
      const reasons = new Array<string | undefined | null>(this.sites.length).fill(null);
      return (site) => {
        const known = reasons[site.index];
        return known === null ? (reasons[site.index] = filter(site)) : known;
      };
    });
  }

  /** The occupants that pass a test. The cluster is searched once for each key. */
  matching(key: string, test: (pod: Pod) => boolean): Set<Occupant> {
    const known = this.#groups.get(key);
    if (known) return known.members;
    const members = new Set<Occupant>();
    for (const site of this.sites) for (const occupant of site.occupants) if (test(occupant.pod)) members.add(occupant);
    this.#groups.set(key, { test, members });
    return members;
  }

  diskOf(claim: Claim): Disk {
    const volume = this.#volumes.get(claim.spec.volumeName ?? '');
    const shape = { claim: claim.metadata.name, className: classOf(claim), bytes: requestOf(claim) };
    return volume ? { ...shape, kind: 'bound', volume } : { ...shape, kind: 'new' };
  }

  disksOf(occupant: Occupant): Disk[] {
    const { metadata, spec } = occupant.pod;
    return (occupant.disks ??= (spec.volumes ?? []).flatMap(({ name, persistentVolumeClaim, ephemeral }) => {
      const claimName = ephemeral ? `${metadata.name}-${name}` : persistentVolumeClaim?.claimName;
      const claim = claimName && this.claim(metadata.namespace, claimName);
      return claim ? [this.diskOf(claim)] : [];
    }));
  }

  driverOf(disk: Disk): string | undefined {
    return disk.kind === 'bound' ? driverOf(disk.volume) : this.classes.get(disk.className ?? '')?.provisioner;
  }

  loadOf(occupant: Occupant): Load {
    if (occupant.load) return occupant.load;
    const { pod } = occupant;
    const load: Load = { requests: requestsOf(pod), ports: hostPortsOf(pod.spec), attached: new Map() };
    for (const disk of this.disksOf(occupant)) {
      const driver = this.driverOf(disk);
      const id = disk.kind === 'bound' ? (disk.volume.spec.csi?.volumeHandle ?? disk.volume.metadata.name) : undefined;
      if (driver) attach(load, driver, [id ?? keyOf(pod.metadata.namespace, disk.claim)]);
    }
    return (occupant.load = load);
  }

  loadOn(site: Site): Load {
    if (site.load) return site.load;
    const total: Load = { requests: new Map(), ports: [], attached: new Map() };
    for (const occupant of site.occupants) {
      const { requests, ports, attached } = this.loadOf(occupant);
      addTo(total.requests, requests);
      total.ports.push(...ports);
      for (const [driver, ids] of attached) attach(total, driver, ids);
    }
    return (site.load = total);
  }
}

const ANYWHERE: Filter = () => undefined;

/** The first reason that any of the filters gives. */
export function allOf(filters: (Filter | undefined)[]): Filter {
  const present = filters.filter((filter) => filter !== undefined).filter((filter) => filter !== ANYWHERE);
  return present.length === 0 ? ANYWHERE : present.reduceRight((rest, first) => (site) => first(site) ?? rest(site));
}
