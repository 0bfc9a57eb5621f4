import type { KubeObject } from '../../model/objects.ts';

/** A watch can stall without a sign, and some kinds have none. */
const TRUSTED_MS = 5000;

const versionOf = ({ metadata }: KubeObject): bigint => BigInt(metadata.resourceVersion ?? 0);

const isRecent = (readAt = -Infinity): boolean => performance.now() - readAt < TRUSTED_MS;

/** The objects of one kind, as last seen. Replies and watch events come in any order, and never take it back in time. */
export class CachedObjects {
  readonly #objects = new Map<string, KubeObject>();
  /** By name, when a read of it began. */
  readonly #readAt = new Map<string, number>();
  #listedAt?: number;
  readonly #doubted = new Set<string>();
  /** By UID. */
  readonly #gone = new Set<string | undefined>();
  readonly #deletedAt = new Map<string | undefined, string>();

  knows(name: string): boolean {
    return !this.#doubted.has(name) && (isRecent(this.#listedAt) || isRecent(this.#readAt.get(name)));
  }

  knowsAll(): boolean {
    return this.#doubted.size === 0 && isRecent(this.#listedAt);
  }

  names(): string[] {
    return [...this.#readAt.keys()];
  }

  get(name: string): KubeObject | undefined {
    const object = this.#objects.get(name);
    const deletionTimestamp = object && this.#deletedAt.get(object.metadata.uid);
    return deletionTimestamp ? { ...object, metadata: { deletionTimestamp, ...object.metadata } } : object;
  }

  all(): KubeObject[] {
    return [...this.#objects.keys()].flatMap((name) => this.get(name) ?? []);
  }

  async readOne(name: string, read: () => Promise<KubeObject | undefined>): Promise<void> {
    const [began, former] = [performance.now(), this.#objects.get(name)];
    const found = await read();
    if (found) this.put(found);
    else if (former) this.#drop(former);
    this.#readAt.set(name, began);
    this.#doubted.delete(name);
  }

  async readAll(read: () => Promise<KubeObject[]>): Promise<void> {
    const [began, former] = [performance.now(), [...this.#objects.values()]];
    const found = await read();
    const uids = new Set(found.map(({ metadata }) => metadata.uid));
    for (const object of former) if (!uids.has(object.metadata.uid)) this.#drop(object);
    for (const object of found) this.put(object);
    this.#listedAt = began;
    this.#doubted.clear();
  }

  hear(object: KubeObject, isGone: boolean): void {
    if (isGone) this.#drop(object);
    else this.put(object);
  }

  put(object: KubeObject): void {
    const { name, uid } = object.metadata;
    const known = this.#objects.get(name);
    if (this.#gone.has(uid) || (known && versionOf(known) > versionOf(object))) return;
    if (known && known.metadata.uid !== uid) this.#drop(known);
    this.#objects.set(name, object);
  }

  markDeleted(name: string, uid: string | undefined): void {
    if (uid) this.#deletedAt.set(uid, new Date().toISOString());
    else this.doubt(name);
  }

  doubt(name: string): void {
    this.#doubted.add(name);
  }

  #drop({ metadata: { name, uid } }: KubeObject): void {
    this.#gone.add(uid);
    if (this.#objects.get(name)?.metadata.uid === uid) this.#objects.delete(name);
  }
}
