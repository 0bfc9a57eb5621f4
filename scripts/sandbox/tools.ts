import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { shellWord } from '../../src/model/command-line.ts';
import { installFromCondaForge } from './packages/conda-forge.ts';
import { librariesIn, unpackFromDebian } from './packages/debian.ts';

export const execute = promisify(execFile);

export const SANDBOX_HOME = path.resolve(import.meta.dirname, '../../.sandbox');
const TOOLS_HOME = path.join(SANDBOX_HOME, 'tools');
export const DEFAULT_KUBERNETES = '1.34.3';
export const kubernetesVersion = (): string => process.env.STS_SANDBOX_KUBERNETES || DEFAULT_KUBERNETES;

interface Source {
  program: string;
  /** Tools with the same folder are installed together. */
  folder: string;
  from?: 'conda-forge' | 'debian';
  packages: string[];
  /** A program is usable only if it prints all of these when given these arguments. */
  proof?: { args: string[]; patterns: RegExp[] };
}

const plain = (program: string, from = program): Source => ({ program, folder: from, packages: [from] });

/** conda-forge has no busybox and no ACL tools, and builds rsync without ACLs. */
const fileTool = (program: string): Source => ({
  program,
  folder: 'file-tools',
  from: 'debian',
  packages: ['rsync', 'busybox', 'attr', 'acl'],
});

const proven = (source: Source, args: string[], ...patterns: RegExp[]): Source => ({
  ...source,
  proof: { args, patterns },
});

const RSYNC_ABILITIES = ['hardlinks', 'ACLs', 'xattrs', 'inplace'].map((each) => new RegExp(`(?<!no )\\b${each}\\b`));
const APPLETS = [
  ...['sh', 'awk', 'blockdev', 'cut', 'date', 'dd', 'df', 'find', 'grep', 'md5sum', 'mkfifo', 'nc', 'ps', 'sed'],
  ...['setsid', 'sha256sum', 'stat', 'sync', 'tar', 'tee', 'tr', 'truncate', 'xargs'],
].map((applet) => new RegExp(`^${applet}$`, 'm'));

const helm = (major: number): Source => ({
  program: 'helm',
  folder: `helm-${major}`,
  packages: [`kubernetes-helm=${major}`],
  proof: { args: ['version', '--short'], patterns: [new RegExp(`^v${major}\\.`)] },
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
    proof: { args, patterns: [new RegExp(`v${version.replaceAll('.', '\\.')}\\b`)] },
  });

const SOURCES = {
  'kube-apiserver': kubernetes('kube-apiserver'),
  'kube-controller-manager': kubernetes('kube-controller-manager'),
  'kube-scheduler': kubernetes('kube-scheduler'),
  kubectl: kubernetes('kubectl', ['version', '--client']),
  etcd: plain('etcd'),
  openssl: proven(plain('openssl'), ['req', '-help'], /-CAkey/),
  rsync: proven(fileTool('rsync'), ['--version'], ...RSYNC_ABILITIES),
  busybox: proven(fileTool('busybox'), ['--list'], ...APPLETS),
  getfattr: proven(fileTool('getfattr'), ['--help'], /--recursive/, /--encoding/),
  setfattr: proven(fileTool('setfattr'), ['--help'], /--name/),
  getfacl: proven(fileTool('getfacl'), ['--help'], /--numeric/),
  setfacl: proven(fileTool('setfacl'), ['--help'], /--default/),
  ssh: plain('ssh', 'openssh'),
  sshd: plain('sshd', 'openssh'),
  'ssh-keygen': plain('ssh-keygen', 'openssh'),
  bwrap: proven(plain('bwrap', 'bubblewrap'), ['--help'], /--as-pid-1/, /--cap-add/, /--info-fd/, /--perms/),
  unshare: proven(plain('unshare', 'util-linux'), ['--help'], /--map-root-user/),
  nsenter: proven(plain('nsenter', 'util-linux'), ['--help'], /--preserve-credentials/, /--root/),
  script: proven(plain('script', 'util-linux'), ['--help'], /--return/),
  mount: plain('mount', 'util-linux'),
  umount: plain('umount', 'util-linux'),
  setpriv: proven(
    { program: 'setpriv', folder: 'setpriv', from: 'debian', packages: ['util-linux'] },
    ['--help'],
    /--pdeathsig/,
    /--bounding-set/,
  ),
  tmux: proven(plain('tmux'), ['-V'], /^tmux \D*([3-9]|\d\d)/),
  python3: proven(plain('python3', 'python'), ['-c', 'import mmap; print(able := "able")'], /^able/),
  helm3: helm(3),
  helm4: helm(4),
  krew: plain('kubectl-krew'),
  actionlint: plain('actionlint'),
  shellcheck: plain('shellcheck'),
  codesign: signing('sigtool-codesign'),
  codesign_allocate: signing('arm64-apple-darwin20.0.0-codesign_allocate'),
};

export type Tool = keyof typeof SOURCES;

export interface Program {
  file: string;
  /** Its LD_LIBRARY_PATH, if it needs one. */
  libraries?: string;
}

export const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 10);

const searchPath = (): string[] =>
  [...(process.env.PATH ?? '').split(path.delimiter), '/usr/sbin'].filter((folder) => path.isAbsolute(folder));

const firstIn = (folders: string[], program: string): string | undefined =>
  folders.map((folder) => path.join(folder, program)).find((file) => fs.existsSync(file));

export const onPath = (program: string): string | undefined => firstIn(searchPath(), program);

/** The machine's own program if it can do what is needed, or else one that is fetched into .sandbox/tools. */
export async function ensureProgram(tool: Tool, version = kubernetesVersion()): Promise<Program> {
  if (!/^\d+\.\d+\.\d+$/.test(version)) {
    throw new Error(`The Kubernetes version must look like ${DEFAULT_KUBERNETES}, not "${version}".`);
  }
  const known = SOURCES[tool];
  const source = typeof known === 'function' ? known(version) : known;
  for (const folder of searchPath().filter((each) => !each.includes('/.sandbox/tools/'))) {
    const file = path.join(folder, source.program);
    if (fs.existsSync(file) && !(await unmetNeed({ file }, source))) return { file };
  }
  const fetched = await fetchProgram(source);
  const unmet = await unmetNeed(fetched, source);
  if (unmet) throw new Error(`${fetched.file} can't serve the sandbox: ${unmet}. Put one that can on PATH.`);
  return fetched;
}

/** The absolute path to run a tool by. */
export async function ensureTool(tool: Tool, version = kubernetesVersion()): Promise<string> {
  const program = await ensureProgram(tool, version);
  return program.libraries ? path.join(await ensureLaunchers([program]), path.basename(program.file)) : program.file;
}

/** A folder for PATH, with these tools in it. */
export async function ensureToolFolder(tools: Tool[]): Promise<string> {
  const programs: Program[] = [];
  for (const tool of tools) programs.push(await ensureProgram(tool));
  return ensureLaunchers(programs);
}

function ensureLaunchers(programs: Program[]): Promise<string> {
  return ensureInstalled(`bin-${digest(JSON.stringify(programs))}`, async (folder) => {
    await fs.promises.mkdir(folder);
    for (const { file, libraries } of programs) {
      const setting = libraries ? `LD_LIBRARY_PATH=${shellWord(libraries)} ` : '';
      const launcher = `#!/bin/sh\n${setting}exec ${shellWord(file)} "$@"\n`;
      await fs.promises.writeFile(path.join(folder, path.basename(file)), launcher, { mode: 0o755 });
    }
  });
}

async function unmetNeed({ file, libraries }: Program, { proof }: Source): Promise<string | undefined> {
  if (!proof) return undefined;
  const env = { ...process.env, ...(libraries && { LD_LIBRARY_PATH: libraries }) };
  const { stdout, stderr } = await execute(file, proof.args, { env }).catch(() => ({ stdout: '', stderr: '' }));
  const missing = proof.patterns.find((pattern) => !pattern.test(stdout + stderr));
  return missing && `"${proof.args.join(' ')}" prints nothing like ${missing}`;
}

async function fetchProgram({ program, folder, from = 'conda-forge', packages }: Source): Promise<Program> {
  const install = { 'conda-forge': installFromCondaForge, debian: unpackFromDebian }[from];
  const prefix = await ensureInstalled(folder, (into) => install(packages, into));
  const folders = ['bin', 'sbin', 'usr/bin'].map((each) => path.join(prefix, each));
  const file = firstIn(folders, program);
  if (!file) throw new Error(`${program} is missing from ${prefix}. Remove that folder and try again.`);
  return from === 'debian' ? { file, libraries: librariesIn(prefix) } : { file };
}

/** Several processes may ask at once, and one may have died halfway. */
export async function ensureInstalled(name: string, install: (prefix: string) => Promise<void>): Promise<string> {
  fs.mkdirSync(TOOLS_HOME, { recursive: true });
  const prefix = path.join(fs.realpathSync(TOOLS_HOME), name);
  const [finished, lock] = [path.join(prefix, '.installed'), `${prefix}.lock`];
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
    // The process that held the lock has just released it.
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
