import fs from 'node:fs';
import path from 'node:path';
import type { Labels, Pod } from '../../../src/model/objects.ts';
import { SETPRIV } from '../image.ts';
import type { Runtime } from '../layout.ts';
import { ConfigError, expand, type ContainerSpec } from './environment.ts';
import { hostnameOf } from './names.ts';
import { capabilitiesRefused, type Mounted } from './pod-volumes.ts';

/** How to run a command as one container: bubblewrap's arguments, which the command follows. */
export interface Jail {
  args: string[];
  /** nsenter's arguments for a further command in the running container. */
  entryArgs: string[];
  env: Labels;
  terminationLog: string;
  hostsFile: string;
}

export interface JailInput {
  runtime: Pick<Runtime, 'users'>;
  /** The folder that holds the image's files. */
  image: string;
  dir: string;
  pod: Pod;
  spec: ContainerSpec;
  env: Labels;
  volumes: Map<string, Mounted>;
}

const DEFAULT_CAPABILITIES = [
  ...['CHOWN', 'DAC_OVERRIDE', 'FSETID', 'FOWNER', 'MKNOD', 'NET_RAW', 'SETGID', 'SETUID', 'SETFCAP', 'SETPCAP'],
  ...['NET_BIND_SERVICE', 'SYS_CHROOT', 'KILL', 'AUDIT_WRITE'],
];
/** The capabilities that affect only the container's own files. */
const FILE_CAPABILITIES = ['CHOWN', 'DAC_OVERRIDE', 'DAC_READ_SEARCH', 'FOWNER', 'FSETID', 'SETFCAP'];
/**
 * Without root there is only one user id, and sshd as uid 0 would fail to drop privileges. So this uid is named root.
 */
const STAND_IN_ROOT = 60_000;

export function buildJail(input: JailInput): Jail {
  const { runtime, image, dir, pod, spec, env } = input;
  const security = { ...pod.spec.securityContext, ...spec.securityContext };
  if (security.runAsNonRoot && !security.runAsUser) {
    throw new ConfigError('container has runAsNonRoot and image will run as root');
  }
  const hostname = hostnameOf(pod);
  const [root, terminationLog] = [path.join(dir, 'root'), path.join(dir, 'termination-log')];
  makeRoot(root, runtime.users === 'real' ? 0 : STAND_IN_ROOT, image);
  fs.writeFileSync(terminationLog, '');
  fs.chmodSync(terminationLog, 0o666);
  const identity = identityArgs(input);
  const args = [
    ...['--unshare-pid', '--unshare-uts', '--unshare-ipc', '--as-pid-1', '--die-with-parent', '--new-session'],
    ...['--hostname', hostname, '--bind', root, '/', '--proc', '/proc', '--dev', '/dev'],
    ...['--perms', '1777', '--tmpfs', '/dev/shm'],
    // MongoDB's allocator won't start without it.
    ...['--ro-bind-try', '/sys/devices/system/cpu', '/sys/devices/system/cpu'],
    ...['bin', 'usr'].flatMap((folder) => ['--ro-bind', path.join(image, folder), `/${folder}`]),
    ...['--bind', terminationLog, spec.terminationMessagePath ?? '/dev/termination-log'],
    ...mountArgs(input),
    ...(spec.workingDir ? ['--dir', spec.workingDir] : []),
    ...(security.readOnlyRootFilesystem ? ['--remount-ro', '/'] : []),
    ...['--chdir', spec.workingDir ?? '/', ...identity.start],
  ];
  const entryArgs = [
    ...['--mount', '--uts', '--ipc', '--pid', '--root', ...identity.enter],
    ...['/bin/sh', '-c', 'cd "$0" && exec "$@"', spec.workingDir ?? '/'],
  ];
  const defaults = {
    PATH: '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/bin',
    HOSTNAME: hostname,
    HOME: security.runAsUser ? '/' : '/root',
  };
  return { args, entryArgs, env: { ...defaults, ...env }, terminationLog, hostsFile: path.join(root, 'etc/hosts') };
}

function makeRoot(root: string, rootId: number, image: string): void {
  for (const folder of ['etc', 'root', 'tmp', 'run/sshd', 'var/empty']) {
    fs.mkdirSync(path.join(root, folder), { recursive: true });
  }
  fs.chmodSync(path.join(root, 'tmp'), 0o1777);
  for (const link of ['lib', 'lib64']) fs.symlinkSync('usr/lib', path.join(root, link));
  const files = {
    passwd: `root:*:${rootId}:${rootId}::/root:/bin/sh\nsshd:*:22:22::/:/bin/false\nnobody:*:65534:65534::/:/bin/false\n`,
    group: `root:x:${rootId}:\nnobody:x:65534:\n`,
    hosts: '127.0.0.1 localhost\n',
    'host.conf': 'multi on\n',
    'nsswitch.conf': 'hosts: files\n',
  };
  for (const [name, text] of Object.entries(files)) {
    const additions = path.join(image, 'etc', name);
    const more = fs.existsSync(additions) ? fs.readFileSync(additions, 'utf8') : '';
    fs.writeFileSync(path.join(root, 'etc', name), text + more);
  }
}

function mountArgs({ spec, env, volumes }: JailInput): string[] {
  const devices = (spec.volumeDevices ?? []).map(({ name, devicePath }) => ({ name, mountPath: devicePath }));
  const mounts: NonNullable<ContainerSpec['volumeMounts']> = [...(spec.volumeMounts ?? []), ...devices];
  return mounts
    .toSorted((a, b) => a.mountPath.length - b.mountPath.length)
    .flatMap(({ name, mountPath, readOnly, subPath, subPathExpr = '' }) => {
      const volume = volumes.get(name);
      if (!volume) throw new ConfigError(`cannot find volume "${name}" to mount into container "${spec.name}"`);
      const source = path.join(volume.source, subPath ?? expand(subPathExpr, env));
      if (!fs.existsSync(source) && !volume.readOnly) {
        fs.mkdirSync(source, { recursive: true });
        fs.chmodSync(source, fs.statSync(volume.source).mode);
      }
      if (!fs.existsSync(source) || !fs.realpathSync(source).startsWith(fs.realpathSync(volume.source))) {
        throw new ConfigError(`failed to prepare subPath for volumeMount "${name}" of container "${spec.name}"`);
      }
      // Left to itself, bubblewrap makes the folders above a mount private to root.
      return [
        '--dir',
        path.dirname(mountPath),
        readOnly || volume.readOnly ? '--ro-bind' : '--bind',
        source,
        mountPath,
      ];
    });
}

/** The last arguments of bubblewrap, and of nsenter. */
function identityArgs({ runtime, pod, spec, volumes }: JailInput): { start: string[]; enter: string[] } {
  const security = { ...pod.spec.securityContext, ...spec.securityContext };
  const { runAsUser = 0, runAsGroup = 0, fsGroup = [], supplementalGroups = [] } = security;
  const { add = [], drop = [] } = security.capabilities ?? {};
  const kept = drop.includes('ALL') ? [] : DEFAULT_CAPABILITIES.filter((name) => !drop.includes(name));
  const asked = [...kept, ...add.filter((name) => [...DEFAULT_CAPABILITIES, ...FILE_CAPABILITIES].includes(name))];
  const granted = asked.filter((name) => !capabilitiesRefused(spec, volumes).includes(name));
  if (runtime.users === 'single') {
    const usable = runAsUser ? [] : granted.filter((name) => FILE_CAPABILITIES.includes(name));
    const start = [
      ...['--unshare-user', '--uid', String(runAsUser || STAND_IN_ROOT), '--gid', String(runAsGroup || STAND_IN_ROOT)],
      ...['--cap-drop', 'ALL', ...usable.flatMap((name) => ['--cap-add', `CAP_${name}`]), '--'],
    ];
    return { start, enter: ['--user', '--preserve-credentials', '--', SETPRIV, '--pdeathsig=KILL', '--'] };
  }
  const asUser = [
    ...[SETPRIV, `--reuid=${runAsUser}`, `--regid=${runAsGroup}`],
    `--groups=${[runAsGroup, fsGroup, supplementalGroups].flat().join(',')}`,
    `--bounding-set=${['-all', ...granted.map((name) => `+${name.toLowerCase()}`)].join(',')}`,
    ...['--inh-caps=-all', '--pdeathsig=KILL', '--'],
  ];
  return { start: ['--cap-add', 'ALL', ...asUser], enter: ['--', ...asUser] };
}
