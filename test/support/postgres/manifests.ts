import path from 'node:path';
import type { Pod, PodSpec, Service, StatefulSet } from '../../../src/model/objects.ts';
import { scriptCommand } from '../database.ts';

type Container = PodSpec['containers'][number];

export interface PostgresOptions {
  /** Of the StatefulSet and its Service. */
  name: string;
  replicas: number;
  class: string;
  size: string;
  /** pgbench's scale factor: about 15 MiB of tables each, to give a copy something to do. */
  scale: number;
  /** The most that the writer attempts. */
  writesPerSecond: number;
  /** For the servers, such as `{ shared_buffers: '1GB' }`. */
  settings: Record<string, string>;
  /** Merged into the replicas' pod spec. */
  pod: Partial<PodSpec>;
  password: string;
}

export const IMAGE = 'lab.test/postgres:1';
const USER = 999;
/** Pods of the sandbox share the machine's ports, where 5432 may be taken. */
const PORT = 15_432;

const securityContext = {
  ...{ runAsNonRoot: true, runAsUser: USER, runAsGroup: USER, fsGroup: USER },
  seccompProfile: { type: 'RuntimeDefault' },
};

export const replicasOf = ({ name, replicas }: PostgresOptions): string[] =>
  Array.from({ length: replicas }, (_, index) => `${name}-${index}`);

const script = (name: string): string[] => scriptCommand(path.join(import.meta.dirname, name));

function container(options: PostgresOptions, fields: Partial<Container>): Container {
  const hosts = replicasOf(options).map((pod) => `${pod}.${options.name}`);
  const env = {
    ...{ PGDATA: '/data/pgdata', PGHOST: '/tmp', PGPORT: PORT, PGUSER: 'postgres', PGPASSWORD: options.password },
    PRIMARY: `host=${hosts.join()} port=${PORT} target_session_attrs=read-write connect_timeout=5`,
    SYNCHRONOUS: options.replicas > 1 ? 'ANY 1 (*)' : '',
    PAUSE: 1 / options.writesPerSecond,
  };
  return {
    name: 'postgres',
    image: IMAGE,
    env: [
      ...Object.entries(env).map(([name, value]) => ({ name, value: String(value) })),
      { name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
    ],
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
    ...fields,
  };
}

export const service = ({ name }: PostgresOptions): Service => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name },
  spec: { clusterIP: 'None', publishNotReadyAddresses: true, selector: { app: name }, ports: [{ port: PORT }] },
});

export function statefulSet(options: PostgresOptions): StatefulSet {
  const { name, replicas, size, settings } = options;
  const server = container(options, {
    command: script('server.sh'),
    args: Object.entries(settings).flatMap(([setting, value]) => ['-c', `${setting}=${value}`]),
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
    readinessProbe: { exec: { command: ['pg_isready', '--quiet'] }, periodSeconds: 1, timeoutSeconds: 5 },
    // A fast shutdown, as the official image's stop signal gives. TERM would wait for the clients to leave.
    lifecycle: { preStop: { exec: { command: ['kill', '-INT', '1'] } } },
  });
  const claim = {
    accessModes: ['ReadWriteOnce'],
    storageClassName: options.class,
    resources: { requests: { storage: size } },
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { name, labels: { app: name } },
    spec: {
      replicas,
      serviceName: name,
      selector: { matchLabels: { app: name } },
      template: {
        metadata: { labels: { app: name } },
        spec: { containers: [server], securityContext, terminationGracePeriodSeconds: 120, ...options.pod },
      },
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }],
    },
  };
}

export const writer = (options: PostgresOptions): Pod => ({
  metadata: { name: `${options.name}-writer` },
  spec: {
    restartPolicy: 'Never',
    securityContext,
    containers: [container(options, { command: script('writer.sh') })],
  },
});

/** Updates rows all over the tables, and connects again after each restart. */
export const pgbench = (options: PostgresOptions, rate: number): Pod => ({
  metadata: { name: `${options.name}-pgbench` },
  spec: {
    terminationGracePeriodSeconds: 0,
    securityContext,
    containers: [
      container(options, {
        command: ['bash', '-c', `while :; do pgbench -n -R ${rate} -T 86400 "$PRIMARY" || sleep 0.5; done`],
      }),
    ],
  },
});

/** Reads every page of a stopped replica's volume. Fails if one is damaged, or the server did not stop cleanly. */
export const pageChecker = (options: PostgresOptions, replica: string): Partial<PodSpec> => ({
  securityContext,
  volumes: [{ name: 'data', persistentVolumeClaim: { claimName: `data-${replica}`, readOnly: true } }],
  containers: [
    container(options, { command: ['pg_checksums', '--check'], volumeMounts: [{ name: 'data', mountPath: '/data' }] }),
  ],
});
