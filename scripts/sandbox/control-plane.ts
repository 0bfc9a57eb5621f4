import { spawn, type ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { Api, kubeconfigFor, pathOf, type Connection } from './api.ts';
import { issueCertificate, writePrivateKey, type KeyPair } from './certificates.ts';
import type { Launch } from './layout.ts';
import { freePort } from './loopback.ts';
import { execute } from './tools.ts';
import { until } from './until.ts';

type Program = Exclude<keyof Launch['programs'], 'kubectl'>;

export interface ControlPlane {
  admin: Connection;
  /** Used by the API server and the kubelets, as both server and client. */
  tls: KeyPair;
  restartApiServer(): Promise<void>;
}

const UNUSED_CONTROLLERS = [
  ...['endpoint', 'endpointslice', 'endpointslicemirroring', 'horizontalpodautoscaling', 'cronjob', 'ttl'],
  ...['csrsigning', 'csrapproving', 'csrcleaner', 'replicationcontroller', 'nodeipam'],
];

const toFlags = (settings: Record<string, string | number | boolean>): string[] =>
  Object.entries(settings).map(([name, value]) => `--${name}=${value}`);

/** Unless an old etcd reports its progress often, the API server answers 504 to watches of a quiet resource. */
async function progressFlag(etcd: string): Promise<string> {
  const flag = 'watch-progress-notify-interval';
  const { stdout, stderr } = await execute(etcd, ['--help']);
  return (stdout + stderr).includes(`--${flag}`) ? flag : `experimental-${flag}`;
}

export async function startControlPlane(launch: Launch): Promise<ControlPlane> {
  const file = (name: string): string => path.join(launch.dir, name);
  const authority = await issueCertificate(launch.dir, '/CN=sandbox-ca');
  const tls = await issueCertificate(launch.dir, '/CN=sandbox', authority);
  const [port, storePort, peerPort] = [await freePort(), await freePort(), await freePort()];
  const [store, peer] = [`http://127.0.0.1:${storePort}`, `http://127.0.0.1:${peerPort}`];
  const admin = { server: `https://127.0.0.1:${port}`, ca: authority.cert, token: randomBytes(16).toString('hex') };
  writePrivateKey(file('accounts.key'));
  fs.writeFileSync(file('tokens.csv'), `${admin.token},admin,admin,system:masters\n`);
  fs.writeFileSync(file('kubeconfig'), kubeconfigFor(admin), { mode: 0o600 });

  const running = new Map<Program, ChildProcess>();
  const start = (program: Program, flags: string[]): void => {
    const log = fs.openSync(file(`${program}.log`), 'a');
    const more = program === 'etcd' ? [] : (launch.flags[program] ?? []);
    // Memory is cheaper than processor time here, and idle threads spin.
    const env = { GOGC: '400', GOMAXPROCS: String(Math.max(1, Math.floor(os.availableParallelism() / 2))) };
    running.set(program, spawn(launch.programs[program], [...flags, ...more], { stdio: ['ignore', log, log], env }));
    fs.closeSync(log);
  };
  const api = new Api(admin);
  const served = (url: string): Promise<unknown> =>
    until(`the control plane to serve ${url}`, () => {
      for (const [program, child] of running) {
        if (child.exitCode === null) continue;
        throw new Error(`${program} exited:\n${fs.readFileSync(file(`${program}.log`), 'utf8').slice(-2000)}`);
      }
      return api.text(url).catch(() => undefined);
    });

  start(
    'etcd',
    toFlags({
      'data-dir': launch.etcdDir,
      'listen-client-urls': store,
      'advertise-client-urls': store,
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
      'unsafe-no-fsync': true,
      [await progressFlag(launch.programs.etcd)]: '1s',
      'log-level': 'error',
    }),
  );
  const apiServerFlags = toFlags({
    'etcd-servers': store,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'secure-port': port,
    'endpoint-reconciler-type': 'none',
    'tls-cert-file': tls.certFile,
    'tls-private-key-file': tls.keyFile,
    'client-ca-file': authority.certFile,
    'token-auth-file': file('tokens.csv'),
    'authorization-mode': 'RBAC',
    'kubelet-preferred-address-types': 'InternalIP',
    'kubelet-client-certificate': tls.certFile,
    'kubelet-client-key': tls.keyFile,
    'allow-privileged': true,
    'service-cluster-ip-range': '10.96.0.0/16',
    'service-account-issuer': 'https://sandbox',
    'service-account-key-file': file('accounts.key'),
    'service-account-signing-key-file': file('accounts.key'),
    'enable-priority-and-fairness': false,
    ...(launch.nodes === 'none' && { 'disable-admission-plugins': 'TaintNodesByCondition' }),
  });
  start('kube-apiserver', apiServerFlags);
  await served('/readyz');

  const client = {
    kubeconfig: file('kubeconfig'),
    'secure-port': 0,
    'leader-elect': false,
    'kube-api-qps': 1000,
    'kube-api-burst': 2000,
  };
  const unused = [
    ...UNUSED_CONTROLLERS,
    ...(launch.nodes === 'none' ? ['nodelifecycle', 'podgc', 'root-ca-cert-publisher'] : []),
  ];
  start(
    'kube-controller-manager',
    toFlags({
      ...client,
      controllers: ['*', ...unused.map((name) => `-${name}`)].join(','),
      'service-account-private-key-file': file('accounts.key'),
      'root-ca-file': authority.certFile,
      'flex-volume-plugin-dir': file('flex'),
      // A busy machine must not make healthy nodes look lost.
      'node-monitor-grace-period': '2m',
    }),
  );
  start('kube-scheduler', toFlags(client));
  await served(pathOf('serviceaccounts', 'default', 'default'));

  return {
    admin,
    tls,
    async restartApiServer() {
      const child = running.get('kube-apiserver');
      if (child?.kill('SIGKILL')) await once(child, 'exit');
      start('kube-apiserver', apiServerFlags);
      await served('/readyz');
    },
  };
}
