// Runs the mover's real agent in the sandbox's kind of container, with no cluster.
import { spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { AGENT_COMMAND, CODE_VARIABLE, CONFIG_VARIABLE, type AgentConfig } from '../../src/mover/spec/agent-config.ts';
import { readMoverReport, type MoverReport } from '../../src/mover/spec/report.ts';
import { programText } from '../build/program-text.ts';
import { ensureMoverImage } from '../sandbox/mover-image.ts';
import { freePort } from '../sandbox/loopback.ts';
import { buildJail } from '../sandbox/node/jail.ts';
import { ensureTool, execute } from '../sandbox/tools.ts';
import { ReportLog, type TimedReport } from './report-log.ts';

export const hasRealUsers = process.getuid?.() === 0;

/** For up to this long after a file changes, the mover doesn't rely on its ctime to show another change. */
export const FRESH_MS = 2100;

export const AGENT = await programText(path.join(import.meta.dirname, '../../src/mover/agent/main.ts'));

export function configFor(role: AgentConfig['role'], options: Partial<AgentConfig> = {}): AgentConfig {
  const device = options.isBlock ? '/disk' : '';
  return {
    ...{ role, port: 0, isBlock: false, isCold: false, blockBytes: 32 * 1024 },
    paths: {
      ...{ source: `/source${device}`, target: `/target${device}`, scratch: '/scratch' },
      ...{ signal: '/mover/signal', key: '/mover/key', tracing: '/tracing', result: '/dev/termination-log' },
    },
    accepts: { root: false, owners: false, attributes: false },
    ...options,
  };
}

export interface RigOptions {
  link?: 'local' | 'tls';
  /** The old volume, if it exists already. */
  source?: string;
  /** Where the rig's folder is made. */
  parent?: string;
  uid?: number;
  /** The folder with the image's files, if not the mover image. */
  image?: string;
  config?: Partial<AgentConfig>;
  env?: Record<string, string>;
}

/** A container that runs the agent. */
export class RiggedMover extends ReportLog {
  readonly pid: Promise<number>;
  readonly #result: string;

  constructor(child: ChildProcess, result: string) {
    super(
      [child.stdout, child.stderr].filter((stream) => stream !== null),
      once(child, 'close'),
    );
    this.pid = text(child.stdio[3] as Readable).then(
      (info) => (JSON.parse(info) as Record<string, number>)['child-pid'] ?? NaN,
    );
    this.#result = result;
  }

  /** Its termination message. */
  async result(): Promise<MoverReport | undefined> {
    await this.exited;
    return readMoverReport(fs.readFileSync(this.#result, 'utf8'));
  }

  async kill(): Promise<void> {
    const pid = await this.pid;
    try {
      if (!this.hasEnded) process.kill(pid, 'SIGKILL');
    } catch {
      // The process has just exited.
    }
    await this.exited;
  }
}

export class Rig {
  readonly dir: string;
  readonly source: string;
  readonly target: string;
  /** It is /hooks in the containers. */
  readonly hooks: string;
  readonly #options: RigOptions;
  readonly movers: RiggedMover[] = [];
  port?: number;
  #requests = 0;

  constructor(options: RigOptions = {}) {
    this.#options = options;
    this.dir = fs.mkdtempSync(path.join(options.parent ?? os.tmpdir(), 'sts-mover-'));
    this.source = options.source ?? this.#folder('source');
    this.target = this.#folder('target');
    this.hooks = this.#folder('hooks', 0o777);
    this.#folder('mover');
    this.signal('');
    this.replaceKey();
  }

  #folder(name: string, mode = 0o755): string {
    const folder = path.join(this.dir, name);
    fs.mkdirSync(folder, { recursive: true });
    fs.chmodSync(folder, mode);
    return folder;
  }

  replaceKey(): void {
    fs.writeFileSync(path.join(this.dir, 'mover/key'), randomUUID());
  }

  signal(order: string): void {
    fs.writeFileSync(path.join(this.dir, 'signal'), order);
    fs.renameSync(path.join(this.dir, 'signal'), path.join(this.dir, 'mover/signal'));
  }

  async run(role: AgentConfig['role'], folders: Record<string, string>, receiver?: string): Promise<RiggedMover> {
    const name = `${role}-${this.movers.length}`;
    const { uid = 0, image = await ensureMoverImage() } = this.#options;
    const own = { mover: this.#folder('mover'), scratch: this.#folder(`${name}/scratch`, 0o777), hooks: this.hooks };
    const sources = Object.entries({ ...folders, ...own });
    const spec = { name, volumeMounts: sources.map(([folder]) => ({ name: folder, mountPath: `/${folder}` })) };
    const config = configFor(role, { receiver, port: this.port ?? 0, ...this.#options.config });
    const bwrap = await ensureTool('bwrap');
    const jail = buildJail({
      runtime: { users: hasRealUsers ? 'real' : 'single' },
      image,
      dir: path.join(this.dir, name),
      pod: { metadata: { name }, spec: { containers: [spec], securityContext: { runAsUser: uid, runAsGroup: uid } } },
      spec,
      volumes: new Map(sources.map(([folder, source]) => [folder, { source, readOnly: folder === 'source' }])),
      env: {
        [CODE_VARIABLE]: AGENT,
        [CONFIG_VARIABLE]: JSON.stringify(config),
        POD_IP: '127.0.0.1',
        ...this.#options.env,
      },
    });
    const command = ['--info-fd', '3', ...jail.args, ...AGENT_COMMAND];
    const child = spawn(bwrap, command, { env: jail.env, stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
    const mover = new RiggedMover(child, jail.terminationLog);
    this.movers.push(mover);
    return mover;
  }

  async inspect(): Promise<MoverReport | undefined> {
    return (await this.run('inspector', { target: this.target })).result();
  }

  async startReceiver(): Promise<RiggedMover> {
    this.port = await freePort();
    const receiver = await this.run('receiver', { target: this.target });
    await receiver.reported(({ phase }) => phase === 'listening');
    return receiver;
  }

  async start(): Promise<RiggedMover> {
    const { source, target } = this;
    if (this.#options.link !== 'tls') return this.run('source', { source, target });
    if (!this.port) await this.startReceiver();
    return this.run('source', { source }, '127.0.0.1');
  }

  /** Starts a source that is asked to catch up, and waits until it has. */
  async prepared(): Promise<RiggedMover> {
    const token = this.ask();
    const mover = await this.start();
    await mover.reported(({ answered }) => answered === token);
    return mover;
  }

  ask(): string {
    const token = `request-${++this.#requests}`;
    this.signal(`catch-up ${token}`);
    return token;
  }

  catchUp(mover: RiggedMover): Promise<TimedReport> {
    const token = this.ask();
    return mover.reported(({ answered }) => answered === token);
  }

  finish(mover: RiggedMover, verify: 'changed' | 'full' = 'changed'): Promise<TimedReport> {
    this.signal(`final the-hold ${verify}`);
    return mover.reported(({ phase }) => phase === 'done');
  }

  async close(): Promise<void> {
    await Promise.all(this.movers.map((mover) => mover.kill()));
    if (!hasRealUsers) await execute('chmod', ['-R', 'u+rwX', this.dir]);
    await execute('rm', ['-rf', this.dir]);
  }
}
