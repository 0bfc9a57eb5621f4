import type { Cluster, DeleteOptions, OnChange, Query, WriteOptions } from '../../kube/cluster.ts';
import { CLAIMS, DEPLOYMENTS, NODES, PODS, STATEFULSETS, VOLUMES, type Kind } from '../../kube/kinds.ts';
import type { KubeObject, ObjectRef } from '../../model/objects.ts';
import { matchesRequirements, parseSelector } from '../../model/selectors.ts';
import { CachedObjects } from './cached-objects.ts';

const CACHED_KINDS: Kind[] = [PODS, CLAIMS, STATEFULSETS, DEPLOYMENTS, VOLUMES, NODES];

/** The key of the cache in a `Run`. Only the driver uses it, so a step can't open, refresh or close the cache. */
export const READ_CACHE = Symbol('read cache');

/**
 * While a replica is down, every request makes its downtime longer. So during that time, reads are answered from the
 * results of earlier reads, our own writes and the watches. Writes keep their preconditions, and a conflict causes a
 * fresh read. Before a change that is hard to undo, the driver calls `refresh`, which reads everything again in parallel.
 */
export class ReadCache {
  /** The cluster as steps see it. */
  readonly cluster: Cluster;
  readonly #real: Cluster;
  readonly #namespace: string;
  /** Undefined while the cache is closed. */
  #byKind?: Map<Kind, CachedObjects>;

  constructor(real: Cluster, namespace: string) {
    this.#real = real;
    this.#namespace = namespace;
    this.cluster = {
      ...real,
      get: (kind, ref) => this.#get(kind, ref),
      list: (kind, query, slim) => this.#list(kind, query, slim),
      create: (kind, object, how) => this.#write(kind, object.metadata, how, () => real.create(kind, object, how)),
      replace: (kind, object, how) => this.#write(kind, object.metadata, how, () => real.replace(kind, object, how)),
      patch: (kind, ref, patch, how) => this.#write(kind, ref, how, () => real.patch(kind, ref, patch, how)),
      remove: (kind, ref, how) => this.#delete(kind, ref, how, () => real.remove(kind, ref, how)),
      evict: (pod, how) => this.#delete(PODS, pod, how, () => real.evict(pod, how)),
    };
  }

  get isOpen(): boolean {
    return this.#byKind !== undefined;
  }

  open(): void {
    this.#byKind = new Map(CACHED_KINDS.map((kind) => [kind, new CachedObjects()]));
  }

  close(): void {
    this.#byKind = undefined;
  }

  /** Reads all cached objects again. Nodes are dropped instead: there may be many, and few are read twice. */
  async refresh(): Promise<void> {
    if (!this.#byKind) return;
    this.#byKind.set(NODES, new CachedObjects());
    await Promise.all(
      [...this.#byKind].flatMap(([kind, cached]) =>
        kind === PODS ? this.#listPods(cached) : cached.names().map((name) => this.#fetch(kind, name, cached)),
      ),
    );
  }

  follow<T extends KubeObject>(kind: Kind<T>): OnChange<T> {
    return (object, isGone) => {
      if (object) this.#byKind?.get(kind)?.applyEvent(object, isGone ?? false);
      else this.#byKind?.set(kind, new CachedObjects());
    };
  }

  #cacheFor(kind: Kind, { namespace = this.#namespace }: Pick<ObjectRef, 'namespace'>): CachedObjects | undefined {
    return namespace === this.#namespace ? this.#byKind?.get(kind) : undefined;
  }

  #fetch(kind: Kind, name: string, cached: CachedObjects): Promise<void> {
    return cached.readOne(name, () => this.#real.get(kind, { namespace: this.#namespace, name }));
  }

  #listPods(cached: CachedObjects): Promise<void> {
    return cached.readAll(() => this.#real.list(PODS, { namespace: this.#namespace }));
  }

  async #get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined> {
    const cached = this.#cacheFor(kind, ref);
    if (!cached) return this.#real.get(kind, ref);
    if (!cached.knows(ref.name)) await this.#fetch(kind, ref.name, cached);
    return cached.get(ref.name) as T | undefined;
  }

  async #list<T extends KubeObject>(kind: Kind<T>, query: Query = {}, slim?: (item: T) => T): Promise<T[]> {
    const isOurPods = (kind as Kind) === PODS && query.namespace && !query.fieldSelector && !slim;
    const cached = isOurPods ? this.#cacheFor(kind, query) : undefined;
    if (!cached) return this.#real.list(kind, query, slim);
    if (!cached.knowsAll()) await this.#listPods(cached);
    const requirements = query.labelSelector ? parseSelector(query.labelSelector) : [];
    return cached.all().filter(({ metadata }) => matchesRequirements(requirements, metadata.labels)) as T[];
  }

  async #send<T>(kind: Kind, ref: ObjectRef, send: () => Promise<T>): Promise<T> {
    try {
      return await send();
    } catch (error) {
      this.#cacheFor(kind, ref)?.markStale(ref.name);
      throw error;
    }
  }

  async #write<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    how: WriteOptions = {},
    send: () => Promise<T>,
  ): Promise<T> {
    const written = await this.#send(kind, ref, send);
    if (!how.dryRun) this.#cacheFor(kind, ref)?.put(written);
    return written;
  }

  async #delete(kind: Kind, ref: ObjectRef, how: DeleteOptions = {}, send: () => Promise<void>): Promise<void> {
    await this.#send(kind, ref, send);
    if (!how.dryRun) this.#cacheFor(kind, ref)?.markDeleted(ref.name, how.uid);
  }
}
