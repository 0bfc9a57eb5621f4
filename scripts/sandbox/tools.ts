import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

export const execute = promisify(execFile);

export const SANDBOX_HOME = path.resolve(import.meta.dirname, '../../.sandbox');
export const DEFAULT_KUBERNETES = '1.34.3';
export const kubernetesVersion = (): string => process.env.STS_SANDBOX_KUBERNETES || DEFAULT_KUBERNETES;

interface Source {
  program: string;
  /** Tools with the same folder are installed together. */
  folder: string;
  packages: string[];
  /** A program on PATH serves only if it prints this when given these arguments. */
  version?: { args: string[]; pattern: RegExp };
}

const plain = (program: string, from = program): Source => ({ program, folder: from, packages: [from] });

const helm = (major: number): Source => ({
  program: 'helm',
  folder: `helm-${major}`,
  packages: [`kubernetes-helm=${major}`],
  version: { args: ['version', '--short'], pattern: new RegExp(`^v${major}\\.`) },
});

const signing = (program: string): Source => ({
  program,
  folder: 'sigtool',
  packages: ['sigtool', 'cctools_osx-arm64'],
});

const kubernetes =
  (program: string, args = ['--version']): ((version: string) => Source) =>
  (version) => ({
    program,
    folder: `kubernetes-${version}`,
    packages: [`kubernetes-server=${version}`, `kubernetes-client=${version}`],
    version: { args, pattern: new RegExp(`v${version.replaceAll('.', '\\.')}\\b`) },
  });

const SOURCES = {
  'kube-apiserver': kubernetes('kube-apiserver'),
  'kube-controller-manager': kubernetes('kube-controller-manager'),
  'kube-scheduler': kubernetes('kube-scheduler'),
  kubectl: kubernetes('kubectl', ['version', '--client']),
  etcd: plain('etcd'),
  openssl: plain('openssl'),
  rsync: plain('rsync'),
  ssh: plain('ssh', 'openssh'),
  sshd: plain('sshd', 'openssh'),
  'ssh-keygen': plain('ssh-keygen', 'openssh'),
  bwrap: plain('bwrap', 'bubblewrap'),
  unshare: plain('unshare', 'util-linux'),
  helm3: helm(3),
  helm4: helm(4),
  krew: plain('kubectl-krew'),
  actionlint: plain('actionlint'),
  shellcheck: plain('shellcheck'),
  codesign: signing('sigtool-codesign'),
  codesign_allocate: signing('arm64-apple-darwin20.0.0-codesign_allocate'),
};

export type Tool = keyof typeof SOURCES | 'busybox';

export function onPath(program: string): string | undefined {
  return [...(process.env.PATH ?? '').split(path.delimiter), '/usr/sbin']
    .filter((folder) => path.isAbsolute(folder))
    .map((folder) => path.join(folder, program))
    .find((file) => fs.existsSync(file));
}

/** The absolute path of a program: from PATH if the right version is there, or else installed under .sandbox/. */
export async function ensureTool(tool: Tool, version = kubernetesVersion()): Promise<string> {
  if (tool === 'busybox') return onPath('busybox') ?? ensureBusybox();
  if (!/^\d+\.\d+\.\d+$/.test(version)) {
    throw new Error(`The Kubernetes version must look like ${DEFAULT_KUBERNETES}, not "${version}".`);
  }
  const known = SOURCES[tool];
  const source = typeof known === 'function' ? known(version) : known;
  const found = onPath(source.program);
  if (found && (await hasVersion(found, source))) return found;
  const prefix = await ensureInstalled(source.folder, (folder) => installFromCondaForge(source, folder));
  return locate(source.program, prefix, ['bin', 'sbin']);
}

async function hasVersion(file: string, { version }: Source): Promise<boolean> {
  if (!version) return true;
  const { stdout } = await execute(file, version.args).catch(() => ({ stdout: '' }));
  return version.pattern.test(stdout);
}

function locate(program: string, prefix: string, folders: string[]): string {
  const file = folders.map((folder) => path.join(prefix, folder, program)).find((each) => fs.existsSync(each));
  if (!file) throw new Error(`${program} is missing from ${prefix}. Remove that folder and try again.`);
  return file;
}

async function installFromCondaForge({ program, packages }: Source, prefix: string): Promise<void> {
  const installer = ['micromamba', 'mamba', 'conda'].map(onPath).find(Boolean);
  if (!installer) {
    throw new Error(
      `The sandbox needs ${program}. Put it on PATH, or install micromamba, mamba or conda ` +
        'and it will be fetched for you: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html',
    );
  }
  console.error(`Installing ${packages.join(', ')} from conda-forge into ${prefix}`);
  await execute(installer, [
    'create',
    '-q',
    '-y',
    '-p',
    prefix,
    '--override-channels',
    '-c',
    'conda-forge',
    ...packages,
  ]);
}

async function ensureBusybox(): Promise<string> {
  const prefix = await ensureInstalled('busybox', async (cwd) => {
    fs.mkdirSync(cwd);
    try {
      await execute('apt-get', ['download', 'busybox'], { cwd });
      await execute('dpkg-deb', ['-x', ...fs.readdirSync(cwd), '.'], { cwd });
    } catch (cause) {
      throw new Error('The sandbox needs busybox and could not fetch it. Install your system’s package.', { cause });
    }
  });
  return locate('busybox', prefix, ['bin', 'usr/bin']);
}

/** Several processes may ask at once, and one may have died halfway. */
export async function ensureInstalled(name: string, install: (prefix: string) => Promise<void>): Promise<string> {
  const prefix = path.join(SANDBOX_HOME, 'tools', name);
  const [finished, lock] = [path.join(prefix, '.installed'), `${prefix}.lock`];
  fs.mkdirSync(path.dirname(prefix), { recursive: true });
  // What conda installs has its own path written in, so it is installed again when the checkout has moved.
  const isInstalled = (): boolean =>
    fs.existsSync(finished) && fs.readFileSync(finished, 'utf8') === fs.realpathSync(prefix);
  while (!isInstalled()) {
    if (!tryLock(lock)) {
      await sleep(250);
      continue;
    }
    try {
      if (isInstalled()) break;
      fs.rmSync(prefix, { recursive: true, force: true });
      await install(prefix);
      fs.writeFileSync(finished, fs.realpathSync(prefix));
    } finally {
      fs.rmSync(lock, { force: true });
    }
  }
  return prefix;
}

function tryLock(lock: string): boolean {
  try {
    fs.symlinkSync(String(process.pid), lock);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
  try {
    if (!isAlive(Number(fs.readlinkSync(lock)))) fs.rmSync(lock);
  } catch {
    // Its holder has just let go.
  }
  return false;
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
