import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import type { Socket } from 'node:net';
import path from 'node:path';
import { ensureImage } from './image.ts';
import type { Launch, Runtime, SandboxOptions } from './layout.ts';
import { removeSandbox, RUN_HOME, Sandbox } from './sandbox.ts';
import { ensureTool, ensureToolFolder, execute, kubernetesVersion } from './tools.ts';
import { until } from './until.ts';

export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  if (process.platform !== 'linux')
    throw new Error('The sandbox runs only on Linux. See docs/development/testing.md for others.');
  const launch = await prepare(options);
  const { dir } = launch;
  try {
    const logFile = path.join(dir, 'supervisor.log');
    const log = fs.openSync(logFile, 'a');
    const [command = '', ...args] = [
      ...(await ownMounts(launch)),
      ...[process.execPath, path.join(import.meta.dirname, 'supervisor.ts'), dir],
    ];
    const input = launch.lifetime === 'process' ? 'pipe' : 'ignore';
    const PATH = [await ensureToolFolder(['mount', 'umount']), process.env.PATH].join(path.delimiter);
    const supervisor = spawn(command, args, {
      env: { ...process.env, PATH },
      detached: true,
      stdio: [input, log, log],
    });
    fs.closeSync(log);
    fs.writeFileSync(path.join(dir, 'pid'), String(supervisor.pid));
    supervisor.unref();
    (supervisor.stdin as Socket | null)?.unref();
    await until('the sandbox to start', () => {
      if (supervisor.exitCode === null && !supervisor.signalCode) return fs.existsSync(path.join(dir, 'sandbox.json'));
      throw new Error(`The sandbox did not start:\n${fs.readFileSync(logFile, 'utf8')}`);
    });
    return new Sandbox(dir);
  } catch (error) {
    await removeSandbox(dir);
    throw error;
  }
}

/** Disks with a real size are mounted where only the sandbox sees them, and vanish with it. */
async function ownMounts({ runtime }: Pick<Launch, 'runtime'>): Promise<string[]> {
  if (!runtime) return [];
  return [await ensureTool('unshare'), '--mount', ...(runtime.users === 'single' ? ['--map-root-user'] : [])];
}

async function prepare(options: SandboxOptions): Promise<Launch> {
  const { kubernetes = kubernetesVersion(), nodes = 'simulated', lifetime = 'process', flags = {} } = options;
  const { name = randomBytes(3).toString('hex') } = options;
  const dir = sandboxDir(name);
  if (fs.existsSync(dir)) throw new Error(`There is already a sandbox named ${name}.`);
  const programs = {
    etcd: await ensureTool('etcd'),
    kubectl: await ensureTool('kubectl', kubernetes),
    'kube-apiserver': await ensureTool('kube-apiserver', kubernetes),
    'kube-controller-manager': await ensureTool('kube-controller-manager', kubernetes),
    'kube-scheduler': await ensureTool('kube-scheduler', kubernetes),
  };
  // Fetch it here, because the supervisor would show no progress.
  await ensureTool('openssl');
  const runtime = nodes === 'simulated' ? await prepareRuntime() : undefined;
  fs.mkdirSync(RUN_HOME, { recursive: true });
  fs.mkdirSync(dir, { mode: 0o700 });
  fs.mkdirSync(path.join(dir, 'bin'));
  fs.symlinkSync(programs.kubectl, path.join(dir, 'bin/kubectl'));
  const etcdDir = fs.mkdtempSync(path.join(roomInMemory() ?? dir, 'sts-sandbox-etcd-'));
  const launch = { kubernetes, nodes, lifetime, name, flags, dir, etcdDir, programs, runtime };
  fs.writeFileSync(path.join(dir, 'launch.json'), JSON.stringify(launch));
  return launch;
}

export function sandboxDir(name: string): string {
  if (!/^\w[\w-]*$/.test(name)) throw new Error(`A sandbox's name is letters, digits and dashes, not "${name}".`);
  return path.join(RUN_HOME, name);
}

function roomInMemory(): string | undefined {
  try {
    fs.accessSync('/dev/shm', fs.constants.W_OK);
    const { bavail, bsize } = fs.statfsSync('/dev/shm');
    return bavail * bsize > 2 ** 31 ? '/dev/shm' : undefined;
  } catch {
    return undefined;
  }
}

async function prepareRuntime(): Promise<Runtime> {
  const users = process.getuid?.() === 0 ? 'real' : 'single';
  await ensureImage();
  const [bwrap, nsenter, script] = [await ensureTool('bwrap'), await ensureTool('nsenter'), await ensureTool('script')];
  const runtime = { bwrap, nsenter, script, users } as const;
  const [unshare = '', ...flags] = await ownMounts({ runtime });
  try {
    await execute(unshare, [
      ...flags,
      runtime.bwrap,
      '--unshare-pid',
      '--ro-bind',
      '/',
      '/',
      '--proc',
      '/proc',
      'true',
    ]);
  } catch (error) {
    throw new Error(
      `Simulated nodes need user and mount namespaces, which this system refuses:\n${String(error).trim()}\n` +
        'On Ubuntu, allow them with: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0',
      { cause: error },
    );
  }
  return runtime;
}
