import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import type { Pod } from '../../../src/model/objects.ts';
import { pullImage } from '../images.ts';
import { contentsOf } from '../storage/disks.ts';
import { ConfigError, environmentOf, expand, type ContainerSpec } from './environment.ts';
import { buildJail, type Jail } from './jail.ts';
import { Log } from './log.ts';
import type { PodWorker } from './pod-worker.ts';
import { startProcess, succeedsIn, type ContainerProcess } from './process.ts';

export type ContainerStatus = NonNullable<NonNullable<Pod['status']>['containerStatuses']>[number];
type State = NonNullable<ContainerStatus['state']>;

const now = (): string => new Date().toISOString();

/** One container of a pod, through all of its restarts. */
export class Container {
  readonly spec: ContainerSpec;
  readonly role: 'init' | 'sidecar' | 'main';
  /** One log for each start of the container. */
  readonly logs: Log[] = [];
  state: State = { waiting: { reason: 'ContainerCreating' } };
  lastState: State = {};
  ready = false;
  /** Of its latest run. */
  process?: ContainerProcess;
  readonly #worker: PodWorker;
  #attempts = 0;

  constructor(worker: PodWorker, spec: ContainerSpec, role: Container['role']) {
    this.#worker = worker;
    this.spec = spec;
    this.role = role;
  }

  /** Returns when the container has exited and won't be restarted. */
  async run(): Promise<void> {
    const worker = this.#worker;
    for (let pause = 0; !this.#mustStop(); pause = Math.min(300, Math.max(10, pause * 2))) {
      await worker.kubelet.awake();
      const code = await this.#runOnce();
      if (code === undefined) continue;
      if (this.#mustStop() || !this.#restartsAfter(code)) return;
      this.lastState = this.state;
      this.#wait('CrashLoopBackOff', `back-off ${pause}s restarting failed container=${this.spec.name}`);
      if (pause) worker.event('Warning', 'BackOff', `Back-off restarting failed container ${this.spec.name}`);
      await this.#pause(pause);
      if (this.#mustStop()) this.state = this.lastState;
      else void worker.sync();
    }
  }

  #mustStop(): boolean {
    const { containers, isStopping, isDone } = this.#worker;
    if (this.role !== 'sidecar') return isStopping;
    return (isStopping || isDone) && !containers.some(({ role, state }) => role === 'main' && state.running);
  }

  #restartsAfter(code: number): boolean {
    const { restartPolicy } = this.#worker.pod.spec;
    if (this.role === 'sidecar') return true;
    return code === 0 ? this.role === 'main' && restartPolicy === 'Always' : restartPolicy !== 'Never';
  }

  #pause(seconds: number): Promise<boolean> {
    return this.#worker.kubelet.changes.until(() => this.#mustStop(), seconds);
  }

  #wait(reason: string, message: string): void {
    this.state = { waiting: { reason, message } };
    this.#worker.report();
  }

  async #failToPull(why: string): Promise<undefined> {
    const { image } = this.spec;
    const cause = `failed to pull and unpack image "${image}": ${why}`;
    this.#worker.event('Warning', 'Failed', `Failed to pull image "${image}": ${cause}`);
    this.#wait('ErrImagePull', cause);
    if (await this.#pause(2)) return;
    this.#wait('ImagePullBackOff', `Back-off pulling image "${image}"`);
    await this.#pause(60);
  }

  /** The exit code, or undefined if it could not be started. */
  async #runOnce(): Promise<number | undefined> {
    const { spec } = this;
    const { pod, podIP, dir, volumes, kubelet } = this.#worker;
    const { api, runtime, names } = kubelet.context;
    const image = await pullImage(spec.image ?? '').catch((error: Error) => error);
    if (!image) return this.#failToPull(`failed to resolve reference "${spec.image}": not found`);
    if (image instanceof Error) return this.#failToPull(image.message);
    try {
      const env = await environmentOf(api, pod, podIP, spec);
      const own = path.join(dir, `${spec.name}.${this.#attempts++}`);
      const jail = buildJail({ runtime, image, dir: own, pod, spec, env, volumes: volumes.mounted });
      using _names = names.keepCurrent(jail.hostsFile, { pod, podIP });
      const command = [...(spec.command ?? []), ...(spec.args ?? [])].map((word) => expand(word, env));
      return this.#mustStop() ? undefined : await this.#execute(jail, command.length > 0 ? command : ['sh']);
    } catch (error) {
      if (!(error instanceof ConfigError)) console.error(error);
      this.#worker.event('Warning', 'Failed', `Error: ${(error as Error).message}`);
      this.#wait('CreateContainerConfigError', (error as Error).message);
      await this.#pause(5);
      return undefined;
    }
  }

  async #execute(jail: Jail, command: string[]): Promise<number> {
    const { context } = this.#worker.kubelet;
    const { namespace = '', name: pod, uid = '' } = this.#worker.pod.metadata;
    const container = this.spec.name;
    const log = new Log(
      path.join(context.dir, 'logs', namespace, `${pod}_${uid}`, `${container}.${this.logs.length}.log`),
    );
    this.#recordStart(log);
    const running = await startProcess(context.runtime, jail, command, log);
    this.process = running;
    const startedAt = now();
    this.logs.push(log);
    this.state = { running: { startedAt } };
    this.ready = this.role !== 'init' && !this.spec.readinessProbe;
    this.#worker.report();
    void this.#probe(running, log);
    void this.#stopWhenTold(running, log);

    const exitCode = await running.exited;
    context.record(namespace, { type: 'exited', pod, uid, container, code: exitCode });
    const fallsBack = exitCode !== 0 && this.spec.terminationMessagePolicy === 'FallbackToLogsOnError';
    const tail = (): string => fs.readFileSync(log.file, 'utf8').split('\n').slice(-81).join('\n').slice(-2048);
    const message = fs.readFileSync(jail.terminationLog, 'utf8').slice(-4096) || (fallsBack ? tail() : undefined);
    const reason = exitCode === 0 ? 'Completed' : 'Error';
    this.state = { terminated: { exitCode, reason, message, startedAt, finishedAt: now() } };
    this.ready = this.role === 'init' && exitCode === 0;
    this.#worker.report();
    return exitCode;
  }

  #recordStart(log: Log): void {
    const { pod, volumes, kubelet } = this.#worker;
    const { namespace, name, uid = '', labels = {}, ownerReferences } = pod.metadata;
    const uses: { name: string; readOnly?: boolean }[] = [
      ...(this.spec.volumeMounts ?? []),
      ...(this.spec.volumeDevices ?? []),
    ];
    const mounts = uses.flatMap((use) => {
      const { disk, readOnly, source: place = '' } = volumes.mounted.get(use.name) ?? {};
      if (!disk) return [];
      const access = { readOnly: Boolean(readOnly || use.readOnly), place, held: contentsOf(place) };
      return { claim: disk.claim, volume: disk.volume.metadata.name, ...access };
    });
    const replicaOf = ownerReferences?.find(({ kind }) => kind === 'StatefulSet')?.name;
    const where = { pod: name, uid, node: kubelet.name, container: this.spec.name };
    kubelet.context.record(namespace, { type: 'started', ...where, labels, replicaOf, logFile: log.file, mounts });
  }

  async #stopWhenTold(running: ContainerProcess, log: Log): Promise<void> {
    const worker = this.#worker;
    const { changes } = worker.kubelet;
    await changes.until(() => log.ended || this.#mustStop());
    if (log.ended) return;
    const [began, grace] = [Date.now(), worker.graceSeconds];
    const { exec, sleep } = this.spec.lifecycle?.preStop ?? {};
    if (exec?.command) await succeedsIn(running, exec.command, Math.max(1, grace));
    if (sleep) await changes.until(() => log.ended, sleep.seconds);
    running.signal('SIGTERM');
    const left = Math.max(2, grace - (Date.now() - began) / 1000);
    const shortened = await changes.until(() => log.ended || worker.graceSeconds < grace, left);
    if (shortened) await changes.until(() => log.ended, Math.max(2, worker.graceSeconds));
    running.signal('SIGKILL');
  }

  async #probe(running: ContainerProcess, log: Log): Promise<void> {
    const probe = this.spec.readinessProbe;
    if (!probe) return;
    const { initialDelaySeconds = 0, periodSeconds = 10, successThreshold = 1, failureThreshold = 3 } = probe;
    const { changes } = this.#worker.kubelet;
    // A real kubelet first looks at a new container a moment after it starts.
    let pause = Math.max(0.2, initialDelaySeconds);
    for (let streak = 0; !(await changes.until(() => log.ended, pause)); pause = periodSeconds) {
      const passed = await this.#passes(running, probe);
      streak = passed === this.ready ? 0 : streak + 1;
      if (log.ended || streak < (passed ? successThreshold : failureThreshold)) continue;
      [this.ready, streak] = [passed, 0];
      this.#worker.report();
    }
  }

  /** An HTTP or gRPC probe passes if its port is open. */
  async #passes(running: ContainerProcess, probe: NonNullable<ContainerSpec['readinessProbe']>): Promise<boolean> {
    const { podIP } = this.#worker;
    const seconds = Math.max(10, probe.timeoutSeconds ?? 1);
    if (probe.exec?.command) return succeedsIn(running, probe.exec.command, seconds);
    const { port } = probe.tcpSocket ?? probe.httpGet ?? probe.grpc ?? {};
    const number = typeof port === 'string' ? this.spec.ports?.find(({ name }) => name === port)?.containerPort : port;
    if (!number) return false;
    const socket = net.connect(number, podIP);
    const opened = await once(socket, 'connect').catch(() => undefined);
    socket.destroy();
    return Boolean(opened);
  }
}
