import { HOLD } from './marks.ts';
import type { Node, Pod, PodSpec } from './objects.ts';

export const isReady = (pod: Pod | undefined): boolean =>
  pod !== undefined &&
  !pod.metadata.deletionTimestamp &&
  (pod.status?.conditions ?? []).some(({ type, status }) => type === 'Ready' && status === 'True');

export const isFinished = (pod: Pod): boolean => pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';

export const isHeld = (pod: Pod): boolean => pod.metadata.finalizers?.includes(HOLD) ?? false;

export const revisionOf = (pod: Pod): string | undefined => pod.metadata.labels?.['controller-revision-hash'];

export const claimNamesOf = (pod: Pod): string[] =>
  (pod.spec.volumes ?? []).flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);

/** The containers that write to a volumeClaimTemplate's volume, init containers last. If none does, all containers. */
export function containersWritingTo(
  { containers, initContainers = [] }: PodSpec,
  template: string,
): PodSpec['containers'] {
  const users = [...containers, ...initContainers].filter(({ volumeMounts = [], volumeDevices = [] }) =>
    [...volumeMounts.filter(({ readOnly }) => !readOnly), ...volumeDevices].some(({ name }) => name === template),
  );
  return users.length > 0 ? users : containers;
}

type PodVolume = NonNullable<PodSpec['volumes']>[number];

export const outlivesPod = ({ persistentVolumeClaim, nfs, iscsi, rbd, cephfs, azureFile }: PodVolume): boolean =>
  [persistentVolumeClaim, nfs, iscsi, rbd, cephfs, azureFile].some((source) => source && !source.readOnly);

/** Whether a pod's volume can hold files that a new pod on another node won't find. */
export const staysBehind = ({ emptyDir, ephemeral, hostPath }: PodVolume): boolean =>
  (emptyDir ?? ephemeral) !== undefined || (hostPath !== undefined && !/Socket|Device/.test(hostPath.type ?? ''));

export const isNodeReady = (node: Node | undefined): boolean =>
  (node?.status?.conditions ?? []).some(({ type, status }) => type === 'Ready' && status === 'True');

/** Why a pod isn't Ready, in the cluster's words. */
export function podProblemOf(pod: Pod): string | undefined {
  const { conditions = [], initContainerStatuses = [], containerStatuses = [], message } = pod.status ?? {};
  const unscheduled = conditions.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  if (unscheduled) return unscheduled.message ?? unscheduled.reason;
  for (const { name, state } of [...initContainerStatuses, ...containerStatuses]) {
    const { waiting, terminated } = state ?? {};
    if (waiting?.reason) return [`${name}: ${waiting.reason}`, waiting.message].filter(Boolean).join(': ');
    if (terminated?.exitCode) return `${name} exited with ${terminated.exitCode}`;
  }
  const isTrue = (wanted: string): boolean =>
    conditions.some(({ type, status }) => type === wanted && status === 'True');
  const closed = (pod.spec.readinessGates ?? [])
    .map(({ conditionType }) => conditionType)
    .filter((gate) => !isTrue(gate));
  const areContainersReady = containerStatuses.length > 0 && containerStatuses.every(({ ready }) => ready);
  if (areContainersReady && closed.length > 0) return `its readiness gate ${closed.join(', ')} is not True`;
  return message ?? conditions.find(({ type, status }) => type === 'Ready' && status !== 'True')?.message;
}

/** Why a pod isn't Ready, as a clause for a message. It returns one even if the cluster gives no reason. */
export function whyNotReady(pod: Pod | undefined): string {
  if (!pod) return 'it has no pod';
  if (pod.metadata.deletionTimestamp) return 'it is terminating';
  const unready = (pod.status?.containerStatuses ?? []).filter(({ ready }) => !ready).map(({ name }) => name);
  const fallback = unready.length > 0 ? `container ${unready.join(', ')} is not ready` : 'Kubernetes gives no reason';
  return podProblemOf(pod) ?? fallback;
}

type ContainerStatus = NonNullable<NonNullable<Pod['status']>['containerStatuses']>[number];

/** The containers that aren't ready, and last exited with an error. */
export const crashedContainers = ({ status }: Pod): ContainerStatus[] =>
  [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].filter(
    ({ ready, state, lastState }) => !ready && (state?.terminated ?? lastState?.terminated)?.exitCode,
  );

export const isCrashing = (pod: Pod | undefined): boolean =>
  pod !== undefined && !isReady(pod) && !pod.metadata.deletionTimestamp && crashedContainers(pod).length > 0;
