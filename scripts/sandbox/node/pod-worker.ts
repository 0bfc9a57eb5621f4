import { randomInt } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import type { Pod } from '../../../src/model/objects.ts';
import { pathTo, tolerate } from '../api.ts';
import { persist, workQueue } from '../work-queue.ts';
import { Container } from './container.ts';
import { ConfigError } from './environment.ts';
import type { Kubelet } from './kubelet.ts';
import { podStatus, type Phase } from './pod-status.ts';
import { PodVolumes } from './pod-volumes.ts';

/** A change to anything else, such as finalizers or status, doesn't make a kubelet sync the pod. */
const watchedPart = ({ metadata, spec }: Pod): string => JSON.stringify([metadata.labels, metadata.annotations, spec]);

const readiness = (status: Pod['status']): string | undefined =>
  status?.conditions?.find(({ type }) => type === 'Ready')?.status;

/** Takes one pod from its arrival on a node to its removal. */
export class PodWorker {
  readonly kubelet: Kubelet;
  /** Pods share the machine's loopback, each with an address of its own. */
  readonly podIP = `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;
  readonly dir: string;
  readonly volumes: PodVolumes;
  readonly containers: Container[];
  pod: Pod;
  /** Its main containers have exited and won't be restarted. */
  isDone = false;
  #stage: 'mounting' | 'running' | 'ended' = 'mounting';
  #ending?: Phase;
  #isGone = false;
  #isOverdue = false;
  #toldToStop = false;
  #sent = '';
  readonly #startTime = new Date().toISOString();
  readonly #transitions = new Map<string, { status: string; lastTransitionTime: string }>();
  readonly #sendStatus = workQueue(() => this.#patchStatus());

  readonly sync = workQueue(async () => {
    await this.kubelet.awake();
    if (this.#stage !== 'running' || this.isStopping) return;
    await this.volumes.sync(this.pod, 'running').catch((error: unknown) => {
      if (!(error instanceof ConfigError)) throw error;
    });
  });

  constructor(kubelet: Kubelet, pod: Pod) {
    this.kubelet = kubelet;
    this.pod = pod;
    this.dir = path.join(kubelet.context.dir, 'pods', pod.metadata.uid ?? '');
    this.volumes = new PodVolumes(kubelet, this.dir, this.podIP);
    const { initContainers = [], containers } = pod.spec;
    this.containers = [
      ...initContainers.map((spec) => new Container(this, spec, spec.restartPolicy === 'Always' ? 'sidecar' : 'init')),
      ...containers.map((spec) => new Container(this, spec, 'main')),
    ];
    void this.#live();
  }

  /** A frozen kubelet has not seen the change yet. */
  get isStopping(): boolean {
    const shouldStop = this.#isGone || this.#isOverdue || this.kubelet.isRemoved || this.pod.metadata.deletionTimestamp;
    return (this.#toldToStop ||= Boolean(shouldStop) && this.kubelet.state === 'ready');
  }

  get graceSeconds(): number {
    if (this.kubelet.isRemoved) return 0;
    return this.pod.metadata.deletionGracePeriodSeconds ?? this.pod.spec.terminationGracePeriodSeconds ?? 30;
  }

  update(pod: Pod | undefined): void {
    const before = this.pod;
    if (pod) this.pod = pod;
    else this.#isGone = true;
    if (watchedPart(before) !== watchedPart(this.pod)) void this.sync();
    // Someone else, such as the node lifecycle controller, may have changed what we reported.
    if (readiness(this.pod.status) !== readiness(podStatus(this.pod, this.containers, this.#ending))) this.#sent = '';
    this.report();
  }

  report(): void {
    void this.#sendStatus();
    this.kubelet.changes.announce();
  }

  event(type: 'Normal' | 'Warning', reason: string, message: string): void {
    this.kubelet.context.event('Pod', this.pod, type, reason, message);
  }

  /** The end comes in a real kubelet's order: a terminal phase, then the unmount, then a delete with no grace. */
  async #live(): Promise<void> {
    const { changes, context } = this.kubelet;
    await this.kubelet.awake();
    this.report();
    await this.#mount();
    this.#stage = 'running';
    void this.#syncPeriodically();
    void this.#watchDeadline();
    await this.#runContainers();

    this.#stage = 'ended';
    const succeeded = this.containers.every(
      ({ role, state }) => role === 'sidecar' || state.terminated?.exitCode === 0,
    );
    this.#ending = succeeded && !this.#isOverdue ? 'Succeeded' : 'Failed';
    await this.#sendStatus();
    await this.kubelet.awake();
    await this.volumes.unmount(this.pod);
    await fs.promises.rm(this.dir, { recursive: true, force: true }).catch(console.error);

    await changes.until(() => this.#isGone || this.pod.metadata.deletionTimestamp);
    await this.kubelet.awake();
    if (this.#isGone || this.kubelet.isRemoved) return;
    const options = { gracePeriodSeconds: 0, preconditions: { uid: this.pod.metadata.uid } };
    await persist(() => context.api.delete(pathTo('pods', this.pod), options).catch(tolerate(409)));
  }

  async #mount(): Promise<void> {
    while (!this.isStopping) {
      const mounting = this.pod;
      try {
        await this.volumes.mount(mounting, () => this.isStopping);
        if (watchedPart(mounting) !== watchedPart(this.pod)) await this.volumes.sync(this.pod, 'starting');
        return;
      } catch (error) {
        if (error instanceof ConfigError)
          this.event('Warning', 'FailedMount', `Unable to mount volumes: ${error.message}`);
        else console.error(error);
        await this.kubelet.changes.until(() => this.isStopping, 0.5);
      }
    }
  }

  async #runContainers(): Promise<void> {
    const sidecars: Promise<void>[] = [];
    let initialized = true;
    for (const container of this.containers.filter(({ role }) => role !== 'main')) {
      if (container.role === 'sidecar') {
        sidecars.push(container.run());
        await this.kubelet.changes.until(() => container.logs.length > 0 || this.isStopping);
        continue;
      }
      await container.run();
      initialized = container.ready;
      if (!initialized) break;
    }
    if (initialized) await Promise.all(this.containers.filter(({ role }) => role === 'main').map((main) => main.run()));
    this.isDone = true;
    this.kubelet.changes.announce();
    await Promise.all(sidecars);
  }

  async #syncPeriodically(): Promise<void> {
    while (!(await this.kubelet.changes.until(() => this.isDone, randomInt(60, 90)))) await this.sync();
  }

  async #watchDeadline(): Promise<void> {
    const { activeDeadlineSeconds } = this.pod.spec;
    if (!activeDeadlineSeconds || (await this.kubelet.changes.until(() => this.isDone, activeDeadlineSeconds))) return;
    this.#isOverdue = true;
    this.report();
  }

  async #patchStatus(): Promise<void> {
    await this.kubelet.awake();
    const own = podStatus(this.pod, this.containers, this.#ending);
    if (this.#isGone || this.kubelet.isRemoved || JSON.stringify(own) === this.#sent) return;
    const conditions = own.conditions?.map(({ type, status }) => {
      const former = this.#transitions.get(type);
      const transition = former?.status === status ? former : { status, lastTransitionTime: new Date().toISOString() };
      this.#transitions.set(type, transition);
      return { type, ...transition };
    });
    const hasAddress = this.containers.some(({ logs }) => logs.length > 0);
    const status = {
      ...own,
      ...{ conditions, startTime: this.#startTime, hostIP: '127.0.0.1' },
      ...(hasAddress && { podIP: this.podIP, podIPs: [{ ip: this.podIP }] }),
      ...(this.#isOverdue && { reason: 'DeadlineExceeded' }),
    };
    const patch = { metadata: { uid: this.pod.metadata.uid }, status };
    await this.kubelet.context.api.patchStrategically(`${pathTo('pods', this.pod)}/status`, patch).catch(tolerate(404));
    this.#sent = JSON.stringify(own);
  }
}
