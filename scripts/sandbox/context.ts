import fs from 'node:fs';
import path from 'node:path';
import type {
  VolumeAttachment,
  Claim,
  KubeObject,
  Node,
  Pod,
  Service,
  StorageClass,
  Volume,
} from '../../src/model/objects.ts';
import { pathOf, type Api } from './api.ts';
import { Informer } from './informer.ts';
import type { RecordEntry, Runtime } from './layout.ts';
import { ClusterNames } from './node/names.ts';
import { Disks } from './storage/disks.ts';

type WithoutTime<Entry> = Entry extends unknown ? Omit<Entry, 'at'> : never;

/** What the simulated CSI driver works with, here and in the lab. */
export class Context {
  readonly api: Api;
  readonly dir: string;
  readonly kubernetes: string;
  readonly disks: Disks;
  readonly nodes: Informer<Node>;
  readonly pods: Informer<Pod>;
  readonly claims: Informer<Claim>;
  readonly volumes: Informer<Volume>;
  readonly classes: Informer<StorageClass>;
  readonly attachments: Informer<VolumeAttachment>;
  readonly services: Informer<Service>;
  readonly #events = new Map<string, { name: string; count: number }>();

  constructor(api: Api, dir: string, disks: Disks, kubernetes: string) {
    this.api = api;
    this.dir = dir;
    this.kubernetes = kubernetes;
    this.disks = disks;
    this.nodes = new Informer(api, pathOf('nodes'));
    this.pods = new Informer(api, pathOf('pods'));
    this.claims = new Informer(api, pathOf('persistentvolumeclaims'));
    this.volumes = new Informer(api, pathOf('persistentvolumes'));
    this.classes = new Informer(api, pathOf('storageclasses'));
    this.attachments = new Informer(api, pathOf('volumeattachments'));
    this.services = new Informer(api, pathOf('services'));
    fs.mkdirSync(path.join(dir, 'record'));
  }

  async start(): Promise<this> {
    const informers = [this.nodes, this.pods, this.claims, this.volumes, this.classes, this.attachments, this.services];
    await Promise.all(informers.map((informer) => informer.start()));
    return this;
  }

  record(namespace: string | undefined, entry: WithoutTime<RecordEntry>): void {
    const line = JSON.stringify({ at: Date.now(), ...entry });
    fs.appendFileSync(path.join(this.dir, 'record', `${namespace}.jsonl`), `${line}\n`);
  }

  /** As with the real event recorder, a repeated Event increments its count, and one that can't be sent is dropped. */
  event(kind: string, { metadata }: KubeObject, type: 'Normal' | 'Warning', reason: string, message: string): void {
    const { namespace, name, uid } = metadata;
    const key = `${uid} ${reason} ${message}`;
    const seen = this.#events.get(key) ?? { name: `${name}.${process.hrtime.bigint().toString(16)}`, count: 0 };
    this.#events.set(key, seen);
    const lastTimestamp = new Date().toISOString();
    const sent =
      ++seen.count > 1
        ? this.api.patch(pathOf('events', namespace ?? 'default', seen.name), { count: seen.count, lastTimestamp })
        : this.api.create(pathOf('events', namespace ?? 'default'), {
            metadata: { name: seen.name },
            involvedObject: { apiVersion: 'v1', kind, namespace, name, uid },
            source: { component: kind === 'Pod' ? 'kubelet' : 'disk.lab.test' },
            ...{ type, reason, message, count: 1, firstTimestamp: lastTimestamp, lastTimestamp },
          });
    sent.catch(() => undefined);
  }
}

/** Adds what the simulated kubelets need. */
export class NodeContext extends Context {
  readonly runtime: Runtime;
  readonly names = new ClusterNames(this.services, this.pods);

  constructor(api: Api, dir: string, runtime: Runtime, kubernetes: string) {
    super(api, dir, new Disks(path.join(dir, 'disks')), kubernetes);
    this.runtime = runtime;
  }
}
