import type { Cluster, DeleteOptions, OnChange, Query, WriteOptions } from '../../kube/cluster.ts';
import { CLAIMS, NODES, PODS, STATEFULSETS, VOLUMES, type Kind } from '../../kube/kinds.ts';
import type { KubeObject, ObjectRef } from '../../model/objects.ts';
import { matchesRequirements, parseSelector } from '../../model/selectors.ts';
import { Copies } from './copies.ts';

const MIRRORED: Kind[] = [PODS, CLAIMS, STATEFULSETS, VOLUMES, NODES];

/**
 * While a replica is down, a read costs it a round trip. So for that time reads are answered from what earlier reads,
 * our own writes and the watches have shown. Writes keep their preconditions, and a conflict leads to a fresh read.
 * What must be true at a certain moment is read again then, all at once, by `refresh`.
 */
export class Mirror {
  /** The cluster as steps see it. */
  readonly cluster: Cluster;
  readonly #real: Cluster;
  readonly #namespace: string;
  #copies?: Map<Kind, Copies>;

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
    return this.#copies !== undefined;
  }

  open(): void {
    this.#copies = new Map(MIRRORED.map((kind) => [kind, new Copies()]));
  }

  close(): void {
    this.#copies = undefined;
  }

  /** Nodes are only forgotten: there may be many, and few are read twice. */
  async refresh(): Promise<void> {
    if (!this.#copies) return;
    this.#copies.set(NODES, new Copies());
    await Promise.all(
      [...this.#copies].flatMap(([kind, copies]) =>
        kind === PODS ? this.#listPods(copies) : copies.names().map((name) => this.#fetch(kind, name, copies)),
      ),
    );
  }

  follow<T extends KubeObject>(kind: Kind<T>): OnChange<T> {
    return (object, isGone) => {
      if (object) this.#copies?.get(kind)?.hear(object, isGone ?? false);
      else this.#copies?.set(kind, new Copies());
    };
  }

  #copiesOf(kind: Kind, { namespace = this.#namespace }: Pick<ObjectRef, 'namespace'>): Copies | undefined {
    return namespace === this.#namespace ? this.#copies?.get(kind) : undefined;
  }

  #fetch(kind: Kind, name: string, copies: Copies): Promise<void> {
    return copies.readOne(name, () => this.#real.get(kind, { namespace: this.#namespace, name }));
  }

  #listPods(copies: Copies): Promise<void> {
    return copies.readAll(() => this.#real.list(PODS, { namespace: this.#namespace }));
  }

  async #get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined> {
    const copies = this.#copiesOf(kind, ref);
    if (!copies) return this.#real.get(kind, ref);
    if (!copies.knows(ref.name)) await this.#fetch(kind, ref.name, copies);
    return copies.get(ref.name) as T | undefined;
  }

  async #list<T extends KubeObject>(kind: Kind<T>, query: Query = {}, slim?: (item: T) => T): Promise<T[]> {
    const isOurPods = (kind as Kind) === PODS && query.namespace && !query.fieldSelector && !slim;
    const copies = isOurPods ? this.#copiesOf(kind, query) : undefined;
    if (!copies) return this.#real.list(kind, query, slim);
    if (!copies.knowsAll()) await this.#listPods(copies);
    const requirements = query.labelSelector ? parseSelector(query.labelSelector) : [];
    return copies.all().filter(({ metadata }) => matchesRequirements(requirements, metadata.labels)) as T[];
  }

  async #send<T>(kind: Kind, ref: ObjectRef, send: () => Promise<T>): Promise<T> {
    try {
      return await send();
    } catch (error) {
      this.#copiesOf(kind, ref)?.doubt(ref.name);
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
    if (!how.dryRun) this.#copiesOf(kind, ref)?.put(written);
    return written;
  }

  async #delete(kind: Kind, ref: ObjectRef, how: DeleteOptions = {}, send: () => Promise<void>): Promise<void> {
    await this.#send(kind, ref, send);
    if (!how.dryRun) this.#copiesOf(kind, ref)?.markDeleted(ref.name, how.uid);
  }
}
