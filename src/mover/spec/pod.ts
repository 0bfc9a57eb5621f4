import type { Settings } from '../../model/goal.ts';
import type { Claim, Node, Pod, PodSpec } from '../../model/objects.ts';
import type { VolumePlan } from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { seLinuxOptionsOf } from '../../model/selinux.ts';
import { blockBytesFor } from './block-size.ts';
import { keysName, SSH_PORT } from './connection.ts';
import { passwdOf, type Identity } from './identity.ts';
import { KEY_FILES } from './keys.ts';
import {
  CLAIM_ANNOTATION,
  MADE_FOR,
  MOVER_CONTAINER,
  REPLICA_ANNOTATION,
  SIGNAL,
  temporaryName,
  type MoverRole,
  type OperationRef,
} from './names.ts';
import { commonSpec, CONFINED, moverAnnotations, moverLabels } from './pod-parts.ts';
import { moverResources, type MoverConstraints } from './resources.ts';
import { SCRIPT_FILES } from './scripts.ts';
import { stagingClaimName } from './staging-claim.ts';

type Container = PodSpec['containers'][number];
type PodVolume = NonNullable<PodSpec['volumes']>[number];

/** What all the movers of one volume have in common. */
export interface MoverSpec {
  operation: OperationRef;
  replica: string;
  volume: VolumePlan;
  claim: Claim;
  settings: Settings;
  application: PodSpec;
  identity: Identity;
  terms: MoverConstraints;
  madeFor: string;
  /** Admission gives the pod an fsGroup, which the kubelet applies to every PVC that isn't itself read-only. */
  getsFsGroup?: boolean;
}

/** `receiver` is the address of the pod that has the new volume. Without it, this pod mounts that volume itself. */
export type MoverPart = { node: Node } & (
  | { role: 'inspector' | 'receiver' | 'wiper' }
  | { role: 'probe'; receiver?: string }
  | { role: 'source'; receiver?: string; signal: string; owner?: Pod }
);

export const ROOT_MAY_DIFFER = 'volume-root-differs';
export const OWNERS_LOST = 'owners-lost';

const PATHS = { SCRIPTS: '/mover', WORK: '/work', KEYS: '/keys', SOURCE: '/source', TARGET: '/target' };
const OWN_MOUNTS = [
  { name: 'scripts', mountPath: PATHS.SCRIPTS, readOnly: true },
  { name: 'work', mountPath: PATHS.WORK },
];
const RESULT = '/dev/termination-log';
const PASSWD = 'sts-storage/passwd';
const scriptAnnotation = (file: string): string => `sts-storage/script.${file}`;

export const moverName = (operationId: string, claimName: string, role: MoverRole): string =>
  temporaryName(operationId, claimName, role);

export const isBlock = (claim: Claim): boolean => claim.spec.volumeMode === 'Block';

export const shrinksTo = ({ from, to }: VolumePlan): string | undefined =>
  bytesOf(to.size) < bytesOf(from.size) ? String(bytesOf(to.size)) : undefined;

const receiverOf = (part: MoverPart): string | undefined => ('receiver' in part ? part.receiver : undefined);

export const readsOthersData = ({ role }: MoverPart): boolean => role === 'source' || role === 'inspector';

/** All within the baseline Pod Security level. */
function capabilitiesOf(part: MoverPart): string[] {
  const writing = ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'MKNOD', 'SETFCAP'];
  if (part.role === 'receiver') return [...writing, 'SETGID', 'SETUID', 'SYS_CHROOT'];
  return part.role !== 'inspector' && !receiverOf(part) ? writing : ['DAC_OVERRIDE'];
}

function podSecurityOf({ identity, application, volume }: MoverSpec, part: MoverPart): PodSpec['securityContext'] {
  const common = {
    seccompProfile: { type: 'RuntimeDefault' },
    seLinuxOptions: seLinuxOptionsOf(application, volume.template),
    // Two pods whose policies differ can't share a volume.
    seLinuxChangePolicy: application.securityContext?.seLinuxChangePolicy,
    fsGroupChangePolicy: 'OnRootMismatch',
  };
  if (identity.kind === 'root') return { ...common, runAsUser: 0, runAsGroup: 0 };
  const { uid, gid, groups, fsGroup } = identity;
  return {
    ...common,
    runAsNonRoot: true,
    runAsUser: uid,
    runAsGroup: gid,
    supplementalGroups: groups,
    // fsGroup makes the new volume's root writable for us, but would change the file modes on a volume with other data.
    fsGroup: readsOthersData(part) ? undefined : fsGroup,
  };
}

function environmentOf({ volume, claim, settings }: MoverSpec, part: MoverPart): Container['env'] {
  const values = {
    ...PATHS,
    RESULT,
    PORT: SSH_PORT,
    RECEIVER: receiverOf(part),
    BLOCK: isBlock(claim) ? 'yes' : undefined,
    BLOCK_BYTES: blockBytesFor(Number(bytesOf(volume.from.size))),
    COLD: volume.action === 'copy' && !volume.warm ? 'yes' : undefined,
    SHRINK_TO: shrinksTo(volume),
    BYTES_PER_SECOND: settings.bytesPerSecond && Math.ceil(settings.bytesPerSecond),
    ROOT_MAY_DIFFER: settings.accept.includes(ROOT_MAY_DIFFER) ? 'yes' : undefined,
    OWNERS_MAY_DIFFER: settings.accept.includes(OWNERS_LOST) ? 'yes' : undefined,
  };
  return [
    ...Object.entries(values).flatMap(([name, value]) => (value ? [{ name, value: String(value) }] : [])),
    { name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
    { name: 'MEMORY_LIMIT', valueFrom: { resourceFieldRef: { resource: 'limits.memory' } } },
  ];
}

function storageOf(
  { operation, claim, getsFsGroup }: MoverSpec,
  part: MoverPart,
): Pick<Container, 'volumeMounts' | 'volumeDevices'> & { volumes: PodVolume[] } {
  const claimName = claim.metadata.name;
  const files = [
    ...Object.keys(SCRIPT_FILES).map((file) => [file, scriptAnnotation(file)] as const),
    ['signal', SIGNAL] as const,
    ['passwd', PASSWD] as const,
  ].map(([path, key]) => ({ path, fieldRef: { fieldPath: `metadata.annotations['${key}']` } }));
  const volumes: PodVolume[] = [
    { name: 'scripts', downwardAPI: { items: files } },
    { name: 'work', emptyDir: {} },
  ];
  const volumeMounts: Container['volumeMounts'] = [...OWN_MOUNTS];
  const volumeDevices: Container['volumeDevices'] = [];
  const attach = (name: string, from: string, path: string, mount: { readOnly?: true } = {}): void => {
    volumes.push({ name, persistentVolumeClaim: { claimName: from, ...((isBlock(claim) || getsFsGroup) && mount) } });
    if (isBlock(claim)) volumeDevices.push({ name, devicePath: path });
    else volumeMounts.push({ name, mountPath: path, ...mount });
  };

  // For a filesystem, only the volumeMount is read-only: a driver may refuse to publish one disk both read-only and
  // read-write on a node.
  if (part.role === 'source') attach('source', claimName, PATHS.SOURCE, { readOnly: true });
  const access = part.role === 'inspector' ? ({ readOnly: true } as const) : {};
  if (!receiverOf(part)) attach('target', stagingClaimName(operation.id, claimName), PATHS.TARGET, access);
  if (part.role === 'receiver' || receiverOf(part)) {
    const items = KEY_FILES[part.role === 'receiver' ? 'server' : 'client'].map((key) => ({ key, path: key }));
    volumes.push({
      name: 'keys',
      secret: { secretName: keysName(operation.id, claimName), items, defaultMode: 0o444 },
    });
    volumeMounts.push(
      { name: 'keys', mountPath: PATHS.KEYS, readOnly: true },
      { name: 'scripts', mountPath: '/etc/passwd', subPath: 'passwd', readOnly: true },
    );
  }
  return { volumes, volumeMounts, volumeDevices };
}

/**
 * The init container that installs Node.js. It mounts no PVC. If it fails, changed files are copied whole. The pod that
 * tests the new volume has it too, so that the image is pulled before the downtime.
 */
function nodeInstallers({ helperImage }: Settings, part: MoverPart, mover: Container): Container[] | undefined {
  if (!helperImage || part.role === 'inspector' || part.role === 'wiper') return undefined;
  return [
    {
      name: 'helper',
      image: helperImage,
      imagePullPolicy: 'IfNotPresent',
      command: ['sh', '-c', 'node "$SCRIPTS/helper.cjs" install || :'],
      workingDir: PATHS.WORK,
      env: mover.env,
      resources: mover.resources,
      securityContext: CONFINED,
      volumeMounts: OWN_MOUNTS,
    },
  ];
}

/** Whether this mover must fit on a node that has no room for a mover's usual requests while the replica runs. */
const hasNoRoom = ({ volume }: MoverSpec, { role }: MoverPart): boolean =>
  volume.action === 'copy' && volume.why === 'no-room' && ['inspector', 'probe', 'wiper'].includes(role);

export function moverPod(spec: MoverSpec, part: MoverPart): Pod {
  const { operation, claim, settings, identity } = spec;
  const { volumes, ...mounts } = storageOf(spec, part);
  const owner = part.role === 'source' ? part.owner?.metadata : undefined;
  const container = {
    name: MOVER_CONTAINER,
    image: settings.moverImage,
    imagePullPolicy: 'IfNotPresent',
    command: ['sh', '-c', `exec sh "$SCRIPTS/${part.role}.sh"`],
    env: environmentOf(spec, part),
    resources: moverResources(spec.terms, hasNoRoom(spec, part) ? 'idle' : 'copying'),
    terminationMessagePath: RESULT,
    securityContext: {
      ...CONFINED,
      capabilities: { drop: ['ALL'], add: identity.kind === 'root' ? capabilitiesOf(part) : undefined },
    },
    ...mounts,
  };
  const onNode = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [part.node.metadata.name] }] };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: moverName(operation.id, claim.metadata.name, part.role),
      namespace: claim.metadata.namespace,
      labels: moverLabels(operation, part.role, settings),
      annotations: {
        ...moverAnnotations(settings, part.node),
        ...Object.fromEntries(Object.entries(SCRIPT_FILES).map(([file, text]) => [scriptAnnotation(file), text])),
        [PASSWD]: passwdOf(identity),
        [REPLICA_ANNOTATION]: spec.replica,
        [CLAIM_ANNOTATION]: claim.metadata.name,
        [MADE_FOR]: spec.madeFor,
        [SIGNAL]: part.role === 'source' ? part.signal : '',
      },
      // The mover is deleted with the replica's pod, so that it can't keep the disk attached here after the replica has
      // moved.
      ownerReferences: owner?.uid ? [{ apiVersion: 'v1', kind: 'Pod', name: owner.name, uid: owner.uid }] : undefined,
    },
    spec: {
      ...commonSpec(settings, part.node),
      terminationGracePeriodSeconds: 5,
      // Not nodeName: only the scheduler gets a WaitForFirstConsumer PVC provisioned.
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [onNode] } } },
      securityContext: podSecurityOf(spec, part),
      volumes,
      initContainers: nodeInstallers(settings, part, container),
      containers: [container],
    },
  };
}
