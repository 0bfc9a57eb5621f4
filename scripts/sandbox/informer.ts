import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../../src/model/objects.ts';
import type { Api } from './api.ts';

/** `now` is undefined once the object is gone, and `before` when it is new. */
export type Listener<T> = (now: T | undefined, before: T | undefined) => void;

export const keyOf = ({ metadata: { namespace, name } }: KubeObject): string =>
  namespace ? `${namespace}/${name}` : name;

/** A list of objects that a watch keeps current, through restarts of the API server. */
export class Informer<T extends KubeObject> {
  readonly #api: Api;
  readonly #path: string;
  readonly #objects = new Map<string, T>();
  readonly #listeners = new Set<Listener<T>>();
  #version = '';
  #stream?: IncomingMessage;
  #stopped = false;

  constructor(api: Api, path: string) {
    this.#api = api;
    this.#path = path;
  }

  async start(): Promise<this> {
    await this.#list();
    void this.#follow();
    return this;
  }

  stop(): void {
    this.#stopped = true;
    this.#stream?.destroy();
  }

  /** The resourceVersion of the latest change that has come, a deletion's included. */
  get version(): string {
    return this.#version;
  }

  get(key: string | undefined): T | undefined {
    return this.#objects.get(key ?? '');
  }

  all(): T[] {
    return [...this.#objects.values()];
  }

  /** The listener is also called for the objects that already exist. */
  onChange(listener: Listener<T>): void {
    this.#listeners.add(listener);
    for (const object of this.all()) listener(object, undefined);
  }

  #store(key: string, now: T | undefined): void {
    const before = this.#objects.get(key);
    if (now && before && now.metadata.uid !== before.metadata.uid) {
      this.#store(key, undefined);
      return this.#store(key, now);
    }
    if (now?.metadata.resourceVersion === before?.metadata.resourceVersion) return;
    if (now) this.#objects.set(key, now);
    else this.#objects.delete(key);
    for (const listener of this.#listeners) listener(now, before);
  }

  async #list(): Promise<void> {
    const { items, metadata } = await this.#api.get<{ items: T[]; metadata: { resourceVersion: string } }>(this.#path);
    const listed = new Map(items.map((item) => [keyOf(item), item]));
    this.#version = metadata.resourceVersion;
    for (const key of new Set([...this.#objects.keys(), ...listed.keys()])) this.#store(key, listed.get(key));
  }

  async #follow(): Promise<void> {
    while (!this.#stopped) {
      try {
        if (!this.#version) await this.#list();
        await this.#watch();
      } catch (error) {
        // Retry only errors in reaching the API server. Any other error is a bug in a listener.
        if (!(error instanceof SyntaxError || 'code' in (error as Error))) throw error;
        await sleep(200);
      }
    }
  }

  async #watch(): Promise<void> {
    const query = `watch=1&allowWatchBookmarks=true&resourceVersion=${this.#version}`;
    this.#stream = await this.#api.open('GET', `${this.#path}?${query}`);
    if (this.#stopped) return void this.#stream.destroy();
    const lines = createInterface(this.#stream).on('error', () => undefined);
    this.#stream.on('close', () => lines.close());
    for await (const line of lines) {
      const { type, object } = JSON.parse(line) as { type: string; object: T };
      this.#version = type === 'ERROR' ? '' : (object.metadata.resourceVersion ?? '');
      if (type !== 'ERROR' && type !== 'BOOKMARK') this.#store(keyOf(object), type === 'DELETED' ? undefined : object);
    }
  }
}
