import { isApiError, type Cluster } from '../../kube/cluster.ts';
import * as kinds from '../../kube/kinds.ts';
import type { Kind } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import type { ClusterState, OtherWorkload } from '../../model/cluster-state.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { Goal, Settings } from '../../model/goal.ts';
import type { VolumeAttributesClass, Claim, KubeObject, PodSpec, StatefulSet, Volume } from '../../model/objects.ts';
import { namedClaimsOf, replicasOf } from '../../model/replicas.ts';
import { deploymentAsWorkload, describeWorkload } from '../../model/workload.ts';
import { dropManagedFields } from './topology.ts';

/** Whether the goal can move a pod or replace a volume, for which the whole cluster must be known. */
export function needsTopology(goal: Goal, settings: Settings): boolean {
  const mayReplace =
    settings.allowCopy ||
    settings.allowShrink ||
    goal.strategy !== 'copy' ||
    !!goal.volumes?.some(({ storageClass, accessMode }) => storageClass ?? accessMode);
  return mayReplace || goal.where !== undefined || goal.command === 'rollback' || goal.command === 'apply';
}

function unlessNotServed(error: unknown): undefined {
  if (!isApiError(error, 404)) throw error;
  return undefined;
}

/** Reads the cluster for one command. Each list is read once, however many StatefulSets need it. */
export class ClusterStateReader {
  readonly #cluster: Cluster;
  readonly #goal: Goal;
  readonly #isWide: boolean;
  readonly #maySnapshot: boolean;
  readonly #lists = new Map<string, Promise<KubeObject[] | undefined>>();
  #version?: Promise<{ gitVersion: string }>;

  constructor(cluster: Cluster, goal: Goal, settings: Settings) {
    this.#cluster = cluster;
    this.#goal = goal;
    // A pod that restarts must find a node again.
    this.#isWide = needsTopology(goal, settings) || settings.allowRestart;
    this.#maySnapshot = needsTopology(goal, settings) || settings.snapshotFirst === true;
  }

  /** Undefined if the user may not list that kind. */
  list<T extends KubeObject>(kind: Kind<T>, namespace?: string, fieldSelector?: string): Promise<T[] | undefined> {
    const key = `${kind.apiVersion} ${kind.plural} ${namespace}`;
    const list =
      this.#lists.get(key) ??
      unlessForbidden(this.#cluster.list(kind, { namespace, fieldSelector }, dropManagedFields));
    this.#lists.set(key, list);
    return list as Promise<T[] | undefined>;
  }

  async #attributesClasses(): Promise<VolumeAttributesClass[] | undefined> {
    for (const version of ['v1', 'v1beta1']) {
      try {
        return await this.list({ ...kinds.ATTRIBUTES_CLASSES, apiVersion: `storage.k8s.io/${version}` });
      } catch (error) {
        if (!isApiError(error, 404)) throw error;
      }
    }
    return undefined;
  }

  async #volumesOf(set: StatefulSet, claims: Claim[]): Promise<Volume[]> {
    const names = replicasOf(set, { pods: [], claims, volumes: [] })
      .flatMap(({ volumes }) => volumes)
      .flatMap(({ claim }) => claim?.spec.volumeName ?? []);
    const found = await inParallel(names, REQUESTS_AT_ONCE, (name) =>
      unlessForbidden(this.#cluster.get(kinds.VOLUMES, { name })),
    );
    return found.filter((volume) => volume !== undefined);
  }

  async snapshotOf(set: StatefulSet): Promise<ClusterState> {
    const { namespace = '' } = set.metadata;
    const { volumes = [], command } = this.#goal;
    const isAnyChange = command === 'rollback' || command === 'apply';
    const resizes = command === 'apply' || volumes.some(({ size }) => size);
    const unreadable: string[] = [];
    const read = async <T extends KubeObject>(kind: Kind<T>, scope?: string, fieldSelector?: string): Promise<T[]> => {
      const list = await this.list(kind, scope, fieldSelector);
      if (!list) unreadable.push(kind.plural);
      return list ?? [];
    };
    const widely = async <T extends KubeObject>(kind: Kind<T>): Promise<T[]> => {
      const list = this.#isWide ? await read(kind) : [];
      return kind.scope === 'namespace' && (!this.#isWide || unreadable.includes(kind.plural))
        ? this.#cluster.list(kind, { namespace }, dropManagedFields)
        : list;
    };

    const claims = widely(kinds.CLAIMS);
    const reads = {
      claims,
      pods: widely(kinds.PODS),
      volumes: this.#isWide ? read(kinds.VOLUMES) : claims.then((found) => this.#volumesOf(set, found)),
      nodes: read(kinds.NODES),
      classes: read(kinds.STORAGE_CLASSES),
      csiNodes: widely(kinds.CSI_NODES),
      csiDrivers: widely(kinds.CSI_DRIVERS),
      namespaces: widely(kinds.NAMESPACES),
      budgets: read(kinds.POD_DISRUPTION_BUDGETS, namespace),
      quotas: read(kinds.QUOTAS, namespace),
      limitRanges: read(kinds.LIMIT_RANGES, namespace),
      services: this.#isWide ? read(kinds.SERVICES, namespace) : [],
      workloads: this.#isWide && namedClaimsOf(set).length > 0 ? readWorkloads(read, set) : undefined,
      claimEvents: resizes ? read(kinds.EVENTS, namespace, 'involvedObject.kind=PersistentVolumeClaim') : undefined,
      attributesClasses:
        isAnyChange || volumes.some(({ attributesClass, storageClass }) => attributesClass ?? storageClass)
          ? this.#attributesClasses()
          : undefined,
      snapshotClasses: this.#maySnapshot ? read(kinds.SNAPSHOT_CLASSES).catch(unlessNotServed) : undefined,
      serverVersion: (this.#version ??= this.#cluster.request('GET', '/version')).then(({ gitVersion }) => gitVersion),
    };
    const found = await allOf(reads);
    return {
      ...found,
      set,
      address: { namespace, connectionFlags: this.#cluster.connectionFlags },
      unreadable,
    };
  }
}

async function allOf<T extends object>(promises: T): Promise<{ [Key in keyof T]: Awaited<T[Key]> }> {
  const entries = await Promise.all(Object.entries(promises).map(async ([key, value]) => [key, await value]));
  return Object.fromEntries(entries) as { [Key in keyof T]: Awaited<T[Key]> };
}

type List = <T extends KubeObject>(kind: Kind<T>, namespace?: string) => Promise<T[]>;

const claimsIn = (spec: PodSpec | undefined): string[] =>
  (spec?.volumes ?? []).flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);

/** The other workloads in the namespace that could mount a PVC later, even if they have no pod now. */
async function readWorkloads(list: List, { metadata: { namespace, name } }: StatefulSet): Promise<OtherWorkload[]> {
  const [cronJobs, deployments, sets] = await Promise.all([
    list(kinds.CRON_JOBS, namespace),
    list(kinds.DEPLOYMENTS, namespace),
    list(kinds.STATEFULSETS, namespace),
  ]);
  const scalable = [...deployments.map(deploymentAsWorkload), ...sets].filter(({ metadata }) => metadata.name !== name);
  return [
    ...cronJobs.map(({ metadata, spec }) => ({
      label: `CronJob ${metadata.name}`,
      claims: claimsIn(spec.jobTemplate.spec?.template.spec),
      isIdle: spec.suspend === true,
    })),
    ...scalable.map(({ metadata, spec }) => ({
      label: describeWorkload(metadata.name),
      claims: claimsIn(spec.template.spec),
      isIdle: spec.replicas === 0,
    })),
  ];
}
