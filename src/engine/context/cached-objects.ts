import type { KubeObject } from '../../model/objects.ts';

/** How long a read stays valid. It must expire, because a watch can stall silently, and some kinds have no watch. */
const VALID_MS = 5000;

const versionOf = ({ metadata }: KubeObject): bigint => BigInt(metadata.resourceVersion ?? 0);

const isRecent = (readAt = -Infinity): boolean => performance.now() - readAt < VALID_MS;

/**
 * The cached objects of one kind. Replies and watch events arrive in any order, so an older version never replaces a
 * newer one.
 */
export class CachedObjects {
  readonly #objects = new Map<string, KubeObject>();
  /** When the last read of each object began, by name. */
  readonly #readAt = new Map<string, number>();
  #listedAt?: number;
  /** Objects that must be read again, because we don't know the result of a write. */
  readonly #stale = new Set<string>();
  /** The UIDs of objects that no longer exist. */
  readonly #gone = new Set<string | undefined>();
  readonly #deletedAt = new Map<string | undefined, string>();

  knows(name: string): boolean {
    return !this.#stale.has(name) && (isRecent(this.#listedAt) || isRecent(this.#readAt.get(name)));
  }

  knowsAll(): boolean {
    return this.#stale.size === 0 && isRecent(this.#listedAt);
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
    this.#stale.delete(name);
  }

  async readAll(read: () => Promise<KubeObject[]>): Promise<void> {
    const [began, former] = [performance.now(), [...this.#objects.values()]];
    const found = await read();
    const uids = new Set(found.map(({ metadata }) => metadata.uid));
    for (const object of former) if (!uids.has(object.metadata.uid)) this.#drop(object);
    for (const object of found) this.put(object);
    this.#listedAt = began;
    this.#stale.clear();
  }

  applyEvent(object: KubeObject, isGone: boolean): void {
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
    else this.markStale(name);
  }

  markStale(name: string): void {
    this.#stale.add(name);
  }

  #drop({ metadata: { name, uid } }: KubeObject): void {
    this.#gone.add(uid);
    if (this.#objects.get(name)?.metadata.uid === uid) this.#objects.delete(name);
  }
}
