import agentCode from '../agent/main.ts?bundle';
import type { Settings } from '../../model/goal.ts';
import type { Claim, Node, Pod, PodSpec } from '../../model/objects.ts';
import type { VolumePlan } from '../../model/plan.ts';
import { isHeld } from '../../model/pods.ts';
import { bytesOf } from '../../model/quantity.ts';
import { seLinuxOptionsOf } from '../../model/selinux.ts';
import {
  AGENT_COMMAND,
  CODE_VARIABLE,
  CONFIG_VARIABLE,
  WRITING_CAPABILITIES,
  type AgentConfig,
} from './agent-config.ts';
import { blockBytesFor } from './block-size.ts';
import { KEY_ENTRY, keysName, MOVER_PORT } from './connection.ts';
import type { Identity } from './identity.ts';
import {
  CLAIM_ANNOTATION,
  digestOf,
  LABEL_CHECK,
  MADE_FOR,
  MOVER_CONTAINER,
  REPLICA_ANNOTATION,
  SIGNAL,
  temporaryName,
  TRACKER,
  type MoverRole,
  type OperationRef,
} from './names.ts';
import { commonSpec, CONFINED, moverAnnotations, moverLabels, SAFE_TO_EVICT } from './pod-parts.ts';
import { moverResources, type MoverConstraints } from './resources.ts';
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
  /** Admission would change the affinity of a pod that asks not to be evicted. */
  isEvictable?: boolean;
}

/** `receiver` is the address of the pod that has the new volume. Without it, this pod mounts that volume itself. */
export type MoverPart = { node: Node } & (
  | { role: 'inspector' | 'receiver' | 'wiper' }
  | { role: 'probe'; receiver?: string }
  | { role: 'source'; receiver?: string; signal: string; owner?: Pod; hasTracker?: boolean }
);

export const ROOT_MAY_DIFFER = 'volume-root-differs';
export const OWNERS_LOST = 'owners-lost';
export const ATTRIBUTES_LOST = 'attributes-lost';
export const MOVER_RELABELS = 'mover-relabels';

/** A mover with other code may report in another form, so it is replaced. */
export const AGENT_DIGEST = digestOf(agentCode);

const CODE_ANNOTATION = 'sts-storage/agent';
const [SIGNAL_FOLDER, KEY_FOLDER, TRACKER_FOLDER] = ['/signal', '/key', '/tracker'];
const PATHS: AgentConfig['paths'] = {
  source: '/source',
  target: '/target',
  scratch: '/scratch',
  signal: `${SIGNAL_FOLDER}/signal`,
  key: `${KEY_FOLDER}/${KEY_ENTRY}`,
  result: '/dev/termination-log',
  tracing: '/tracing',
};

export const moverName = (operationId: string, claimName: string, role: MoverRole): string =>
  temporaryName(operationId, claimName, role);

export const isBlock = (claim: Claim): boolean => claim.spec.volumeMode === 'Block';

export const shrinksTo = ({ from, to }: VolumePlan): number | undefined =>
  bytesOf(to.size) < bytesOf(from.size) ? Number(bytesOf(to.size)) : undefined;

const receiverOf = (part: MoverPart): string | undefined => ('receiver' in part ? part.receiver : undefined);

const hasTracker = (part: MoverPart): boolean => part.role === 'source' && part.hasTracker === true;

/** A trace shows only this node's writes, and other nodes can write to a ReadWriteMany volume. */
export const isTrackable = ({ settings, volume, claim }: Pick<MoverSpec, 'settings' | 'volume' | 'claim'>): boolean =>
  settings.trackWrites === true &&
  volume.action === 'copy' &&
  volume.warm &&
  !claim.spec.accessModes?.includes('ReadWriteMany');

export const readsOthersData = ({ role }: MoverPart): boolean => role === 'source' || role === 'inspector';

const capabilitiesOf = (part: MoverPart): string[] =>
  part.role !== 'inspector' && !receiverOf(part) ? WRITING_CAPABILITIES : ['DAC_OVERRIDE'];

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

function environmentOf(
  { volume, claim, settings }: MoverSpec,
  role: AgentConfig['role'],
  { receiver, hasTracker }: { receiver?: string; hasTracker?: boolean } = {},
): Container['env'] {
  const accepts = (id: Settings['accept'][number]): boolean => settings.accept.includes(id);
  const config: AgentConfig = {
    ...{ role, receiver, port: MOVER_PORT },
    paths: { ...PATHS, tracker: hasTracker ? `${TRACKER_FOLDER}/socket` : undefined },
    isBlock: isBlock(claim),
    isCold: volume.action === 'copy' && !volume.warm,
    blockBytes: blockBytesFor(Number(bytesOf(volume.from.size))),
    shrinksTo: shrinksTo(volume),
    bytesPerSecond: settings.bytesPerSecond,
    accepts: { root: accepts(ROOT_MAY_DIFFER), owners: accepts(OWNERS_LOST), attributes: accepts(ATTRIBUTES_LOST) },
  };
  return [
    { name: CONFIG_VARIABLE, value: JSON.stringify(config) },
    { name: CODE_VARIABLE, valueFrom: { fieldRef: { fieldPath: `metadata.annotations['${CODE_ANNOTATION}']` } } },
    { name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
    { name: 'MEMORY_LIMIT', valueFrom: { resourceFieldRef: { resource: 'limits.memory' } } },
    { name: 'STORAGE_LIMIT', valueFrom: { resourceFieldRef: { resource: 'limits.ephemeral-storage' } } },
  ];
}

function storageOf(
  { operation, claim, getsFsGroup }: MoverSpec,
  part: MoverPart,
): Pick<Container, 'volumeMounts' | 'volumeDevices'> & { volumes: PodVolume[] } {
  const claimName = claim.metadata.name;
  const signal = { path: 'signal', fieldRef: { fieldPath: `metadata.annotations['${SIGNAL}']` } };
  const volumes: PodVolume[] = [
    { name: 'signal', downwardAPI: { items: [signal] } },
    { name: 'scratch', emptyDir: {} },
  ];
  const volumeMounts: Container['volumeMounts'] = [
    { name: 'signal', mountPath: SIGNAL_FOLDER, readOnly: true },
    { name: 'scratch', mountPath: PATHS.scratch },
  ];
  const volumeDevices: Container['volumeDevices'] = [];
  const attach = (name: string, from: string, path: string, mount: { readOnly?: true } = {}): void => {
    volumes.push({ name, persistentVolumeClaim: { claimName: from, ...((isBlock(claim) || getsFsGroup) && mount) } });
    if (isBlock(claim)) volumeDevices.push({ name, devicePath: path });
    else volumeMounts.push({ name, mountPath: path, ...mount });
  };

  // For a filesystem, only the volumeMount is read-only: a driver may refuse to publish one disk both read-only and
  // read-write on a node.
  if (part.role === 'source') attach('source', claimName, PATHS.source, { readOnly: true });
  const access = part.role === 'inspector' ? ({ readOnly: true } as const) : {};
  if (!receiverOf(part)) attach('target', stagingClaimName(operation.id, claimName), PATHS.target, access);
  if (part.role === 'receiver' || receiverOf(part)) {
    volumes.push({ name: 'key', secret: { secretName: keysName(operation.id, claimName), defaultMode: 0o444 } });
    volumeMounts.push({ name: 'key', mountPath: KEY_FOLDER, readOnly: true });
  }
  if (hasTracker(part)) {
    volumes.push(
      { name: TRACKER, emptyDir: {} },
      { name: 'tracing', hostPath: { path: '/sys/kernel/tracing/instances' } },
    );
    volumeMounts.push({ name: TRACKER, mountPath: TRACKER_FOLDER });
  }
  return { volumes, volumeMounts, volumeDevices };
}

/** Whether mounting the old volume would change its SELinux label under a running replica, if the node has SELinux. */
export const mayRelabel = ({ application, volume, claim, settings }: MoverSpec, part: MoverPart): boolean =>
  part.role === 'source' &&
  !!part.owner &&
  !isHeld(part.owner) &&
  !isBlock(claim) &&
  !seLinuxOptionsOf(application, volume.template)?.level &&
  !settings.accept.includes(MOVER_RELABELS);

/** It mounts nothing, and fails if the pod has an SELinux label of its own. The mover's container is then never created. */
const labelCheck = (spec: MoverSpec, { image, imagePullPolicy, command, resources }: Container): Container => ({
  ...{ name: LABEL_CHECK, image, imagePullPolicy, command, resources },
  env: environmentOf(spec, 'label-check'),
  securityContext: CONFINED,
});

/**
 * It has neither volume and no capability. It is root only because root owns tracefs. As a sidecar, it is restarted if it
 * is killed, and then removes the tracefs instance that it left.
 */
const tracker = (spec: MoverSpec, { image, imagePullPolicy, command }: Container): Container => ({
  ...{ name: TRACKER, image, imagePullPolicy, command, restartPolicy: 'Always' },
  env: environmentOf(spec, 'tracker', { hasTracker: true }),
  resources: moverResources(spec.terms, 'idle'),
  securityContext: { ...CONFINED, runAsUser: 0, runAsNonRoot: false },
  volumeMounts: [
    { name: TRACKER, mountPath: TRACKER_FOLDER },
    { name: 'tracing', mountPath: PATHS.tracing },
  ],
});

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
    command: AGENT_COMMAND,
    env: environmentOf(spec, part.role, { receiver: receiverOf(part), hasTracker: hasTracker(part) }),
    resources: moverResources(spec.terms, hasNoRoom(spec, part) ? 'idle' : 'copying'),
    terminationMessagePath: PATHS.result,
    securityContext: {
      ...CONFINED,
      capabilities: { drop: ['ALL'], add: identity.kind === 'root' ? capabilitiesOf(part) : undefined },
    },
    ...mounts,
  };
  const annotations = moverAnnotations(settings, part.node);
  if (spec.isEvictable) delete annotations[SAFE_TO_EVICT];
  const initContainers = [
    ...(mayRelabel(spec, part) ? [labelCheck(spec, container)] : []),
    ...(hasTracker(part) ? [tracker(spec, container)] : []),
  ];
  const onNode = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [part.node.metadata.name] }] };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: moverName(operation.id, claim.metadata.name, part.role),
      namespace: claim.metadata.namespace,
      labels: moverLabels(operation, part.role, settings),
      annotations: {
        ...annotations,
        [CODE_ANNOTATION]: agentCode,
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
      initContainers: initContainers.length > 0 ? initContainers : undefined,
      containers: [container],
    },
  };
}
