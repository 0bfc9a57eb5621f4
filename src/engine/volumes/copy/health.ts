import { lastWarningOn } from '../../../kube/read.ts';
import { mountRefusalIn } from '../../../model/driver-errors.ts';
import type { Pod } from '../../../model/objects.ts';
import { isFinished, podProblemOf } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import { IMAGE_FIX } from '../../../mover/spec/failure.ts';
import { LABEL_CHECK, MOVER_CONTAINER, NODE_ANNOTATION } from '../../../mover/spec/names.ts';
import { readMoverReport, type MoverFailure, type MoverReport } from '../../../mover/spec/report.ts';
import type { Run } from '../../context/run.ts';
import type { CopyEndpoints } from '../staging/endpoints.ts';
import type { ErrorTimer } from '../staging/error-timer.ts';
import type { ReadLog } from './logs.ts';
import { deleteMoverPods } from './remove.ts';

export type Health =
  { state: 'starting' } | { state: 'running' | 'done'; report: MoverReport } | { state: 'dead'; failure: MoverFailure };

/** How long the kubelet may keep trying to pull the image. A registry can be down or rate-limited for a moment. */
const PULL_SECONDS: Record<string, number> = {
  ErrImagePull: 60,
  ImagePullBackOff: 60,
  InvalidImageName: 0,
  ErrImageNeverPull: 0,
};
/** The runtime could not start `node`, or `node` could not load the agent, which reports any later failure itself. */
const START_FAILURES = [1, 9, 126, 127, 128];

type ContainerState = NonNullable<NonNullable<NonNullable<Pod['status']>['containerStatuses']>[number]['state']>;

/** Reads the mover's container, not the pod's phase, because an injected sidecar can keep running after it. */
function stateOf({ status }: Pod): ContainerState {
  const failedCheck = status?.initContainerStatuses?.find(
    ({ name, state }) => name === LABEL_CHECK && state?.terminated?.exitCode,
  );
  return (failedCheck ?? status?.containerStatuses?.find(({ name }) => name === MOVER_CONTAINER))?.state ?? {};
}

export async function healthOf(pod: Pod, readLog: ReadLog): Promise<Health> {
  const { running, terminated } = stateOf(pod);
  const text = terminated?.message ?? (running ? await readLog(pod) : '');
  const report = readMoverReport(text);
  if (report?.phase === 'done') return { state: 'done', report };
  if (report?.failure) return { state: 'dead', failure: report.failure };
  if (terminated ?? (isFinished(pod) || pod.metadata.deletionTimestamp)) {
    const ending = terminated && `${terminated.reason ?? 'ended'} with exit code ${terminated.exitCode}`;
    const message = [pod.status?.message, ending, terminated?.message].filter(Boolean).join(': ') || 'It was deleted.';
    const neverStarted = START_FAILURES.includes(terminated?.exitCode ?? 0);
    return { state: 'dead', failure: { cause: neverStarted ? 'tools' : 'ended', message } };
  }
  return report ? { state: 'running', report } : { state: 'starting' };
}

/** Why a mover hasn't reported yet, according to the cluster. Throws if it can never start. */
export async function whyNotStarted(run: Run, pod: Pod, timer: ErrorTimer): Promise<string | undefined> {
  const { name, uid } = pod.metadata;
  const { running } = stateOf(pod);
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  for (const { image, state: { waiting } = {} } of [...initContainerStatuses, ...containerStatuses]) {
    const patience = Math.min(PULL_SECONDS[waiting?.reason ?? ''] ?? NaN, run.settings.timeoutSeconds / 2);
    if (Number.isNaN(patience)) continue;
    if (timer.secondsOf(`pulling ${uid}`) < patience) return waiting?.message ?? waiting?.reason;
    throw new Problem('failed', `The mover's image ${image} can't be pulled on ${pod.spec.nodeName}.`, {
      id: 'mover-image',
      clusterSaid: waiting?.message ?? waiting?.reason,
      fix: IMAGE_FIX,
    });
  }
  const unschedulable = pod.status?.conditions?.find(({ reason }) => reason === 'Unschedulable');
  if (unschedulable && timer.isOverFor(`unschedulable ${uid}`)) {
    throw new Problem('failed', `The mover pod ${name} can't be scheduled.`, {
      id: 'mover-unschedulable',
      clusterSaid: unschedulable.message,
      fix: 'Make room on its node: it needs a pod slot, 50m of CPU, 64Mi of memory and a slot for one more disk. Or lower its requests with --mover-template.',
    });
  }
  if (timer.secondsOf(`starting ${uid}`) < 2) return undefined;
  if (running) return `${name} runs, but its log is empty or the API server can't read it`;
  return (unschedulable ? undefined : await lastWarningOn(run.cluster, pod)) ?? podProblemOf(pod);
}

/** An admission webhook may change a mover's affinity. On another node, the same path could hold other files. */
export async function requireOnItsNode(run: Run, movers: Pod[]): Promise<void> {
  for (const { metadata, spec } of movers) {
    const intended = metadata.annotations?.[NODE_ANNOTATION];
    if (!intended || !spec.nodeName || spec.nodeName === intended || metadata.deletionTimestamp) continue;
    await deleteMoverPods(run, movers);
    throw new Problem(
      'failed',
      `The mover pod ${metadata.name} was scheduled on ${spec.nodeName}, not on ${intended}.`,
      {
        id: 'mover-misplaced',
        fix: 'Exempt pods labelled app.kubernetes.io/managed-by=sts-storage from the policy that changes their affinity.',
      },
    );
  }
}

/** How long to tolerate a mount error that we don't recognize for certain as a refusal. */
const LONGEST_REFUSAL_SECONDS = 10;

/** Throws if the driver won't let the source mover mount the old volume while the replica has it mounted. */
export async function requireSecondMount(
  run: Run,
  { swap, volume }: CopyEndpoints,
  source: Pod,
  timer: ErrorTimer,
): Promise<void> {
  const { uid } = source.metadata;
  if (timer.secondsOf(`starting ${uid}`) < 1) return;
  const clusterSaid = await lastWarningOn(run.cluster, source);
  const refusal = mountRefusalIn(clusterSaid ?? '', swap.oldVolume);
  if (!refusal || (refusal === 'likely' && timer.secondsOf(`refused ${uid}`) < LONGEST_REFUSAL_SECONDS)) return;
  // Otherwise the mover would get the volume as soon as the replica restarts, and the replica couldn't mount it.
  await deleteMoverPods(run, [source]);
  throw new Problem(
    'failed',
    `The driver doesn't let a mover pod mount ${volume.claim} while its replica has it mounted.`,
    {
      id: 'second-mount',
      clusterSaid,
      fix: 'Add --cold, to copy it while the replica is down.',
    },
  );
}
