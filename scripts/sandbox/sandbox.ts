import fs from 'node:fs';
import path from 'node:path';
import { Api, type Connection } from './api.ts';
import { issueCertificate, type KeyPair } from './certificates.ts';
import type { Launch, RecordEntry, Running } from './layout.ts';
import { containerProcesses, groupProcesses, killAll } from './processes.ts';
import { execute, SANDBOX_HOME } from './tools.ts';
import { until } from './until.ts';

export const RUN_HOME = path.join(SANDBOX_HOME, 'run');

const readJson = <T>(dir: string, name: string): T => JSON.parse(fs.readFileSync(path.join(dir, name), 'utf8')) as T;
export const launchOf = (dir: string): Launch => readJson(dir, 'launch.json');

/** A running sandbox. Any process can open one by its folder. */
export class Sandbox {
  readonly dir: string;
  readonly launch: Launch;
  /** The administrator's. */
  readonly kubeconfig: string;
  readonly admin: Connection;
  readonly api: Api;
  /** Signs the server's certificate, and is trusted for clients'. */
  readonly authority: Pick<KeyPair, 'certFile' | 'keyFile'>;
  /** For PATH: holds kubectl. */
  readonly bin: string;
  readonly #running: Running;

  constructor(dir: string) {
    this.dir = dir;
    this.launch = launchOf(dir);
    this.#running = readJson(dir, 'sandbox.json');
    this.kubeconfig = path.join(dir, 'kubeconfig');
    this.admin = this.#running.admin;
    this.api = new Api(this.admin);
    this.authority = { certFile: path.join(dir, 'ca.crt'), keyFile: path.join(dir, 'ca.key') };
    this.bin = path.join(dir, 'bin');
  }

  /** `subject` is like `/CN=alice/O=team`. */
  clientCertificate(subject: string): Promise<KeyPair> {
    return issueCertificate(this.dir, subject, this.authority);
  }

  /** Kills the API server, starts it again on the same port, and waits until it is ready. */
  async restartApiServer(): Promise<void> {
    const url = `http://127.0.0.1:${this.#running.controlPort}/restart-api-server`;
    const reply = await fetch(url, { method: 'POST', headers: { authorization: this.admin.token ?? '' } });
    if (!reply.ok) throw new Error(await reply.text());
  }

  /** A volume's directory, or a block volume's file. Those with a real size are mounted only for the supervisor. */
  volumePath(location: string): string {
    return `/proc/${this.#running.pid}/root${path.join(fs.realpathSync(this.dir), 'disks', location)}`;
  }

  /** What ran on which volume in a namespace, oldest first. */
  record(namespace: string): RecordEntry[] {
    const file = path.join(this.dir, 'record', `${namespace}.jsonl`);
    const lines = fs.existsSync(file) ? fs.readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line) as RecordEntry);
  }

  async stop(): Promise<void> {
    this.api.close();
    await removeSandbox(this.dir);
  }
}

/** Also removes a sandbox that is half started or has crashed. */
export async function removeSandbox(dir: string): Promise<void> {
  const launch = launchOf(dir);
  const pidFile = path.join(dir, 'pid');
  const group = fs.existsSync(pidFile) ? parseInt(fs.readFileSync(pidFile, 'utf8')) : NaN;
  await until('the sandbox to stop', () => {
    const running = [
      ...(groupProcesses(group, [dir, launch.etcdDir]).length > 0 ? [-group] : []),
      ...containerProcesses(dir),
    ];
    killAll(running);
    return running.length === 0;
  });
  // Pods may have left folders that their owner can't enter.
  if (process.getuid?.() !== 0) await execute('chmod', ['-R', 'u+rwX', dir]).catch(() => undefined);
  for (const folder of [launch.etcdDir, dir])
    await fs.promises.rm(folder, { recursive: true, force: true, maxRetries: 10 });
}
