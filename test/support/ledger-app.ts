import { TOOLS_IMAGE } from '../../scripts/sandbox/layout.ts';
import {
  type ClaimTemplate,
  type Deployment,
  type Labels,
  type PodSpec,
  type StatefulSet,
} from '../../src/model/objects.ts';

type Container = PodSpec['containers'][number];

export interface VolumeOptions {
  /** Default `standard`. */
  class?: string;
  /** Default `64Mi`. */
  size?: string;
  subPath?: string;
  /** The pod mounts a claim of this name, in place of a claim template. For one replica only. */
  claimName?: string;
  /** Merged into the claim template's spec: `volumeMode: 'Block'`, `accessModes`, ... */
  claim?: ClaimTemplate['spec'];
}

export interface SetOptions extends VolumeOptions {
  /** Default `db`. */
  name?: string;
  /** Default 3. */
  replicas?: number;
  /** By name. Each is mounted at /NAME, or is the device /dev/NAME. Default: `data`, from the options above. */
  volumes?: Record<string, VolumeOptions>;
  /** Start all replicas at once, which is quicker than the default OrderedReady. */
  parallel?: boolean;
  /** On the StatefulSet and its pods. */
  labels?: Labels;
  /** Shell that runs at each start, before the first write. */
  onStart?: string;
  /** Shell that runs on SIGTERM, before the exit. */
  onStop?: string;
  /** Gives it the readiness probe that `world.setReady` needs. */
  probe?: boolean;
  /** Runs as this user and group, and meets the restricted Pod Security level. */
  user?: number;
  /** Merged into the StatefulSet's spec, the pod's spec and the container. */
  spec?: Partial<StatefulSet['spec']>;
  pod?: Partial<PodSpec>;
  container?: Partial<Container>;
  /** For anything else. */
  edit?: (manifest: StatefulSet) => void;
}

export interface DeploymentOptions extends SetOptions {
  /** Default `Recreate`. Pods that run at the same time need a ledger each: give them a `subPathExpr`. */
  strategy?: 'Recreate' | 'RollingUpdate';
}

export const UNREADY = 'test/unready';
export const LEDGER_CONTAINER = 'ledger';

/** Each entry is 16 bytes, so that a full disk never takes half of one. */
export const entry = (number: number, run: string): string => `${String(number).padStart(6, '0')} ${run}\n`;

/** Appends five numbered entries a second to each volume. Logs what it found at its start, and each write. */
function script(volumes: [string, VolumeOptions][], { onStart = '', onStop = '' }: SetOptions): string {
  const steps = volumes.map(([name, { claim }], index) => {
    const [count, descriptor] = [`count${index}`, 4 + index];
    const isDevice = claim?.volumeMode === 'Block';
    const read = isDevice ? `head -c 1048576 /dev/${name} | tr -d '\\0'` : `cat /${name}/ledger`;
    return {
      open: [
        // Like a database, it can't start on a full disk.
        isDevice
          ? `exec ${descriptor}<>/dev/${name}`
          : `echo >/${name}/lock && rm /${name}/lock && exec ${descriptor}>>/${name}/ledger || exit 1`,
        `${count}=$(${read} | wc -l)`,
        `echo "found ${name} $${count} $run $(${read} | md5sum)"`,
        ...(isDevice ? [`dd bs=16 count=$${count} <&${descriptor} >/dev/null 2>&1`] : []),
      ],
      write: [
        `  ${count}=$((${count} + 1))`,
        `  printf '%06d %s\\n' $${count} $run >&${descriptor} || exit 1`,
        `  echo "ack ${name} $${count}"`,
      ],
    };
  });
  return [
    `stop() { ${onStop || ':'}\n exit 0; }; trap stop TERM`,
    onStart,
    'read -r run </proc/sys/kernel/random/uuid; run=${run%%-*}',
    ...steps.flatMap(({ open }) => open),
    // Waiting on a pipe that stays silent costs no process, as sleep would.
    'mkfifo /scratch/$run; exec 3<>/scratch/$run',
    'while :; do',
    ...steps.flatMap(({ write }) => write),
    '  read -r -t 0.2 _ <&3',
    'done',
  ].join('\n');
}

const volumesIn = (options: SetOptions): [string, VolumeOptions][] =>
  Object.entries(options.volumes ?? { data: {} }).map(([volume, own]) => [volume, { ...options, ...own }]);

export const claimFor = (
  name: string,
  { class: storageClassName = 'standard', size = '64Mi', claim }: VolumeOptions = {},
): ClaimTemplate => ({
  metadata: { name },
  spec: { accessModes: ['ReadWriteOnce'], storageClassName, resources: { requests: { storage: size } }, ...claim },
});

/** The claims that have to be made beside the StatefulSet. */
export const namedClaimsFor = (options: SetOptions): ClaimTemplate[] =>
  volumesIn(options).flatMap(([, volume]) => (volume.claimName ? claimFor(volume.claimName, volume) : []));

export function ledgerStatefulSet(options: SetOptions = {}): StatefulSet {
  const { name = 'db', replicas = 3, user, probe } = options;
  const volumes = volumesIn(options);
  const devices = volumes.filter(([, { claim }]) => claim?.volumeMode === 'Block');
  const filesystems = volumes.filter((volume) => !devices.includes(volume));
  const container: Container = {
    name: LEDGER_CONTAINER,
    image: process.env.STS_TEST_IMAGE ?? TOOLS_IMAGE,
    command: ['sh', '-c', script(volumes, options).replaceAll('$$', () => '$$$$')],
    volumeDevices: devices.map(([volume]) => ({ name: volume, devicePath: `/dev/${volume}` })),
    volumeMounts: [
      ...filesystems.map(([volume, { subPath }]) => ({ name: volume, mountPath: `/${volume}`, subPath })),
      { name: 'scratch', mountPath: '/scratch' },
      ...(probe ? [{ name: 'health', mountPath: '/health' }] : []),
    ],
    readinessProbe: probe
      ? { exec: { command: ['test', '!', '-s', '/health/unready'] }, periodSeconds: 1, failureThreshold: 1 }
      : undefined,
    securityContext: user ? { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } } : undefined,
    ...options.container,
  };
  const health = { items: [{ path: 'unready', fieldRef: { fieldPath: `metadata.annotations['${UNREADY}']` } }] };
  const identity = { runAsNonRoot: true, runAsUser: user, runAsGroup: user, fsGroup: user };
  const labels = { app: name, ...options.labels };
  const manifest: StatefulSet = {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { name, labels },
    spec: {
      replicas,
      serviceName: name,
      podManagementPolicy: options.parallel ? 'Parallel' : 'OrderedReady',
      selector: { matchLabels: { app: name } },
      template: {
        metadata: { labels: { ...labels } },
        spec: {
          containers: [container],
          terminationGracePeriodSeconds: 10,
          securityContext: user ? { ...identity, seccompProfile: { type: 'RuntimeDefault' } } : undefined,
          ...options.pod,
          volumes: [
            { name: 'scratch', emptyDir: {} },
            ...(probe ? [{ name: 'health', downwardAPI: health }] : []),
            ...volumes.flatMap(([volume, { claimName }]) =>
              claimName ? { name: volume, persistentVolumeClaim: { claimName } } : [],
            ),
            ...(options.pod?.volumes ?? []),
          ],
        },
      },
      volumeClaimTemplates: volumes.flatMap(([volume, own]) => (own.claimName ? [] : claimFor(volume, own))),
      ...options.spec,
    },
  };
  options.edit?.(manifest);
  return manifest;
}

/** The same application under a Deployment, `web` by default. Each volume is the PVC `VOLUME-NAME`. */
export function ledgerDeployment({ strategy, ...given }: DeploymentOptions = {}): {
  deployment: Deployment;
  claims: ClaimTemplate[];
} {
  const { name = 'web', replicas = 1 } = given;
  const volumes = volumesIn(given).map(
    ([volume, own]) => [volume, { claimName: `${volume}-${name}`, ...own }] as const,
  );
  const options = { ...given, name, replicas, volumes: Object.fromEntries(volumes) };
  const {
    metadata,
    spec: { selector, template },
  } = ledgerStatefulSet(options);
  return {
    deployment: {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata,
      spec: { replicas, selector, template, strategy: { type: strategy ?? 'Recreate' } },
    },
    claims: namedClaimsFor(options),
  };
}
