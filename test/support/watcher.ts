import fs from 'node:fs';
import { pathOf, type Api } from '../../scripts/sandbox/api.ts';
import { Informer } from '../../scripts/sandbox/informer.ts';
import type { RecordEntry } from '../../scripts/sandbox/layout.ts';
import type { Sandbox } from '../../scripts/sandbox/sandbox.ts';
import { until } from '../../scripts/sandbox/until.ts';
import type { Claim, KubeObject, Pod, StatefulSet, Volume } from '../../src/model/objects.ts';
import { LEDGER_CONTAINER } from './ledger-app.ts';
import { auditLedgers, type LedgerRun } from './ledger-audit.ts';
import { NodeWatcher } from './node-watcher.ts';
import {
  deploymentOf,
  isMover,
  isReplicaOfOtherKind,
  moversWriting,
  replay,
  successesUndone,
  targetsInUse,
  type Change,
  type Command,
  type Resource,
  type Rule,
  type Use,
  type Violation,
} from './rules.ts';
import { StuckReplicas } from './stuck-replicas.ts';

type Start = Extract<RecordEntry, { type: 'started' }>;

/** Keeps every change to a namespace's pods, claims, volumes and StatefulSets, and judges them by the rules. */
export class Watcher {
  readonly pods: Informer<Pod>;
  readonly claims: Informer<Claim>;
  readonly sets: Informer<StatefulSet>;
  /** The whole cluster's. */
  readonly volumes: Informer<Volume>;
  readonly nodes: NodeWatcher;
  readonly stuck: StuckReplicas;
  readonly changes: Change[] = [];
  /** The UIDs of pods that the test took down itself. */
  readonly excused = new Set<string>();
  /** How many `cleanup` commands are running. Only they may delete a volume. */
  cleanups = 0;
  command?: Command;
  readonly #api: Api;
  readonly #namespace: string;
  readonly #sandbox?: Sandbox;
  readonly #waived = new Set<Rule>();
  readonly #ownVolumes = new Set<string>();
  /** On another cluster, logs have to be followed while their pods exist. */
  readonly #followed = new Map<string, LedgerRun>();

  constructor(api: Api, namespace: string, sandbox?: Sandbox) {
    this.#api = api;
    this.#namespace = namespace;
    this.#sandbox = sandbox;
    this.pods = this.#watch('pods', namespace);
    this.claims = this.#watch('persistentvolumeclaims', namespace);
    this.sets = this.#watch('statefulsets', namespace);
    this.volumes = this.#watch('persistentvolumes');
    this.nodes = new NodeWatcher(api, namespace);
    this.stuck = new StuckReplicas(api, namespace, this.pods);
    if (!sandbox) this.pods.onChange((pod) => pod && this.#followLog(pod));
  }

  async start(): Promise<void> {
    await Promise.all(
      [this.pods, this.claims, this.sets, this.volumes, this.nodes].map((informer) => informer.start()),
    );
  }

  stop(): void {
    for (const informer of [this.pods, this.claims, this.sets, this.volumes, this.nodes]) informer.stop();
  }

  /** For a test that breaks a rule itself, or asks the program to: `rebuild` and `--discard-writes` drop writes. */
  waive(...rules: Rule[]): void {
    for (const rule of rules) this.#waived.add(rule);
  }

  /** The volumes that exist, and are or were bound in this namespace. */
  ownVolumes(): Volume[] {
    return this.volumes.all().filter(({ metadata }) => this.#ownVolumes.has(metadata.name));
  }

  /** Returns once the watches have brought everything that happened before the call. */
  async catchUp(): Promise<void> {
    const watches = {
      pods: this.pods,
      persistentvolumeclaims: this.claims,
      statefulsets: this.sets,
      persistentvolumes: this.volumes,
    };
    const waits = Object.entries(watches).map(async ([resource, informer]) => {
      const path = pathOf(resource, informer === this.volumes ? undefined : this.#namespace);
      const { items, metadata } = await this.#api.get<{ items: KubeObject[] } & KubeObject>(path);
      const newest = Math.max(0, ...items.map((item) => Number(item.metadata.resourceVersion)));
      const listed = new Set(items.map((item) => item.metadata.uid));
      const isCurrent = ({ metadata: own }: KubeObject): boolean =>
        listed.has(own.uid) || Number(own.resourceVersion) > Number(metadata.resourceVersion);
      await until(
        `the watch on ${resource}`,
        () => Number(informer.version) >= newest && informer.all().every(isCurrent),
      );
    });
    await Promise.all(waits);
  }

  /** Containers that the simulated nodes started, oldest first. */
  starts(): Start[] {
    return this.#sandbox?.record(this.#namespace).filter((each) => each.type === 'started') ?? [];
  }

  ledgerRuns(): LedgerRun[] {
    const runs = this.starts().filter(({ container }) => container === LEDGER_CONTAINER);
    return [
      ...this.#followed.values(),
      ...runs.map(({ pod, labels, logFile }) => ({
        pod,
        deployment: deploymentOf({ name: pod, labels }),
        log: fs.readFileSync(logFile, 'utf8'),
      })),
    ];
  }

  /** Those so far, except for rules that are waived. */
  async violations(): Promise<Violation[]> {
    await this.catchUp();
    const { violations, uses } = replay(this.changes, this.excused);
    const recorded = this.starts().map(({ pod, labels, replicaOf, mounts }): Use => {
      return {
        pod,
        mounts,
        role: isMover(labels)
          ? 'mover'
          : replicaOf || isReplicaOfOtherKind({ name: pod, labels })
            ? 'replica'
            : 'other',
      };
    });
    const losses = auditLedgers(this.ledgerRuns()).losses.map((message): Violation => ({
      rule: 'writes-kept',
      message,
    }));
    const all = [
      ...violations,
      ...moversWriting(this.#sandbox ? recorded : uses),
      ...targetsInUse(recorded),
      ...successesUndone(this.changes),
      ...losses,
      ...(await this.nodes.violations()),
      // A program that was killed may have left a swap half done.
      ...(typeof this.command?.code === 'number' ? await this.stuck.violations() : []),
    ];
    return all.filter(({ rule }) => !this.#waived.has(rule));
  }

  #watch<T extends KubeObject>(resource: Resource, namespace?: string): Informer<T> {
    const informer = new Informer<T>(this.#api, pathOf(resource, namespace));
    informer.onChange((object, before) => {
      const name = (object ?? before)?.metadata.name ?? '';
      if (resource === 'persistentvolumes') {
        if ((object as Volume | undefined)?.spec.claimRef?.namespace === this.#namespace) this.#ownVolumes.add(name);
        if (!this.#ownVolumes.has(name)) return;
      }
      const version = Number(object?.metadata.resourceVersion ?? informer.version);
      this.changes.push({
        resource,
        name,
        object,
        version,
        duringCleanup: this.cleanups > 0,
        command: this.command,
      } as Change);
    });
    return informer;
  }

  #followLog({ metadata, status }: Pod): void {
    const container = status?.containerStatuses?.find(({ name }) => name === LEDGER_CONTAINER);
    const key = `${metadata.uid} ${container?.restartCount}`;
    if (!container?.state?.running || this.#followed.has(key)) return;
    const run = { pod: metadata.name, deployment: deploymentOf(metadata), log: '' };
    this.#followed.set(key, run);
    const path = `${pathOf('pods', this.#namespace, metadata.name)}/log?follow=true&container=${LEDGER_CONTAINER}`;
    this.#api.open('GET', path).then(
      (reply) => reply.on('data', (text) => (run.log += text)).on('error', () => undefined),
      () => this.#followed.delete(key),
    );
  }
}
