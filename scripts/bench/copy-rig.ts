// Runs the mover's real scripts under busybox, in the sandbox's kind of container, with no cluster.
import { spawn, type ChildProcess } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { passwdOf, ROOT } from '../../src/mover/spec/identity.ts';
import { makeKeys } from '../../src/mover/spec/keys.ts';
import { readMoverReport, type MoverReport } from '../../src/mover/spec/report.ts';
import { programText } from '../build/program-text.ts';
import { WHOLE_MOVER_IMAGE } from '../sandbox/image-recipes.ts';
import { ensureImage } from '../sandbox/image.ts';
import { pullImage } from '../sandbox/images.ts';
import { freePort } from '../sandbox/loopback.ts';
import { buildJail } from '../sandbox/node/jail.ts';
import { ensureTool, execute } from '../sandbox/tools.ts';

export const hasRealUsers = process.getuid?.() === 0;

/** For up to this long after a file changes, the mover doesn't rely on its ctime to show another change. */
export const FRESH_MS = 3100;

const MOVER = path.join(import.meta.dirname, '../../src/mover/agent');
const HELPER = await programText(path.join(MOVER, 'blocks/main.ts'));

export interface RigOptions {
  link?: 'local' | 'ssh';
  /** The old volume, if it exists already. */
  source?: string;
  /** Where the rig's folder is made. */
  parent?: string;
  uid?: number;
  /** The image has no Node, so the copy goes file by file. */
  lacksNode?: boolean;
  env?: Record<string, string>;
}

export type TimedReport = MoverReport & { at: number };

/** A container that runs one of the scripts. */
export class RiggedMover {
  readonly reports: TimedReport[] = [];
  readonly exited: Promise<unknown>;
  readonly pid: Promise<number>;
  readonly #result: string;
  #output = '';
  readonly #news = new EventEmitter();
  #ended = false;

  constructor(child: ChildProcess, result: string) {
    this.pid = text(child.stdio[3] as Readable).then(
      (info) => (JSON.parse(info) as Record<string, number>)['child-pid'] ?? NaN,
    );
    this.#result = result;
    for (const input of [child.stdout, child.stderr].filter((stream) => stream !== null)) {
      createInterface({ input }).on('line', (line) => {
        const report = readMoverReport(line);
        this.#output += `${line}\n`;
        if (report) this.reports.push({ ...report, at: performance.now() });
        this.#news.emit('news');
      });
    }
    this.exited = once(child, 'close').then(() => {
      this.#ended = true;
      this.#news.emit('news');
    });
  }

  get log(): string {
    return this.#output;
  }

  async reported(matches: (report: MoverReport) => boolean): Promise<TimedReport> {
    for (;;) {
      const report = this.reports.find(matches);
      if (report) return report;
      if (this.#ended) throw new Error(`The mover ended:\n${this.#output}`);
      await once(this.#news, 'news');
    }
  }

  /** Its termination message. */
  async result(): Promise<MoverReport | undefined> {
    await this.exited;
    return readMoverReport(fs.readFileSync(this.#result, 'utf8'));
  }

  async kill(): Promise<void> {
    const pid = await this.pid;
    try {
      if (!this.#ended) process.kill(pid, 'SIGKILL');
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
  /** Programs in here are found before the image's. It is /hooks in the containers. */
  readonly hooks: string;
  readonly #options: RigOptions;
  readonly #movers: RiggedMover[] = [];
  #port?: number;
  #requests = 0;

  constructor(options: RigOptions = {}) {
    this.#options = options;
    this.dir = fs.mkdtempSync(path.join(options.parent ?? os.tmpdir(), 'sts-mover-'));
    this.source = options.source ?? this.#folder('source');
    this.target = this.#folder('target');
    this.hooks = this.#folder('hooks', 0o777);
    fs.cpSync(path.join(MOVER, 'scripts'), this.#folder('mover'), { recursive: true });
    fs.writeFileSync(path.join(this.dir, 'mover/helper.cjs'), HELPER);
    const { uid } = options;
    const passwd = passwdOf(uid ? { kind: 'application', uid, gid: uid, groups: [] } : ROOT);
    fs.writeFileSync(path.join(this.dir, 'mover/passwd'), passwd);
    this.signal('');
    this.replaceKeys(makeKeys());
  }

  #folder(name: string, mode = 0o755): string {
    const folder = path.join(this.dir, name);
    fs.mkdirSync(folder, { recursive: true });
    fs.chmodSync(folder, mode);
    return folder;
  }

  replaceKeys(keys: Record<string, string>): void {
    for (const [name, key] of Object.entries(keys)) fs.writeFileSync(path.join(this.#folder('keys'), name), key);
  }

  signal(order: string): void {
    fs.writeFileSync(path.join(this.dir, 'signal'), order);
    fs.renameSync(path.join(this.dir, 'signal'), path.join(this.dir, 'mover/signal'));
  }

  async #run(role: string, folders: Record<string, string>, env: Record<string, string>): Promise<RiggedMover> {
    const name = `${role}-${this.#movers.length}`;
    const { uid = 0 } = this.#options;
    const own = { mover: this.#folder('mover'), keys: this.#folder('keys'), work: this.#folder(`${name}/work`, 0o777) };
    const sources = Object.entries({ ...folders, ...own, hooks: this.hooks });
    const volumeMounts = sources.map(([folder]) => ({ name: folder, mountPath: `/${folder}` }));
    const passwd = { name: 'mover', mountPath: '/etc/passwd', subPath: 'passwd' };
    const spec = { name, volumeMounts: [...volumeMounts, ...(hasRealUsers || uid ? [passwd] : [])] };
    const bwrap = await ensureTool('bwrap');
    const jail = buildJail({
      runtime: { users: hasRealUsers ? 'real' : 'single' },
      image: (!this.#options.lacksNode && (await pullImage(WHOLE_MOVER_IMAGE))) || (await ensureImage()),
      dir: path.join(this.dir, name),
      pod: { metadata: { name }, spec: { containers: [spec], securityContext: { runAsUser: uid, runAsGroup: uid } } },
      spec,
      volumes: new Map(sources.map(([folder, source]) => [folder, { source, readOnly: folder === 'source' }])),
      env: {
        ...{ SCRIPTS: '/mover', WORK: '/work', KEYS: '/keys', SOURCE: '/source', TARGET: '/target' },
        ...{
          RESULT: '/dev/termination-log',
          PATH: '/hooks:/usr/local/bin:/usr/sbin:/usr/bin:/bin',
          PORT: String(this.#port),
        },
        BLOCK_BYTES: String(32 * 1024),
        ...env,
        ...this.#options.env,
      },
    });
    const command = ['--info-fd', '3', ...jail.args, 'sh', `/mover/${role}.sh`];
    const child = spawn(bwrap, command, { env: jail.env, stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
    const mover = new RiggedMover(child, jail.terminationLog);
    this.#movers.push(mover);
    return mover;
  }

  async inspect(): Promise<MoverReport | undefined> {
    return (await this.#run('inspector', { target: this.target }, {})).result();
  }

  async startReceiver(): Promise<RiggedMover> {
    this.#port = await freePort();
    const receiver = await this.#run('receiver', { target: this.target }, { POD_IP: '127.0.0.1' });
    await receiver.reported(({ phase }) => phase === 'listening');
    return receiver;
  }

  async start(): Promise<RiggedMover> {
    const { source, target } = this;
    if (this.#options.link !== 'ssh') return this.#run('source', { source, target }, {});
    if (!this.#port) await this.startReceiver();
    return this.#run('source', { source }, { RECEIVER: '127.0.0.1' });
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
    await Promise.all(this.#movers.map((mover) => mover.kill()));
    if (!hasRealUsers) await execute('chmod', ['-R', 'u+rwX', this.dir]);
    await execute('rm', ['-rf', this.dir]);
  }
}
