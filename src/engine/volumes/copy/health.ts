import { lastWarningOn } from '../../../kube/read.ts';
import { mountRefusalIn } from '../../../model/driver-errors.ts';
import type { Pod } from '../../../model/objects.ts';
import { isFinished, troubleOf } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import { IMAGE_FIX } from '../../../mover/spec/failure.ts';
import { MOVER_CONTAINER, NODE_ANNOTATION } from '../../../mover/spec/names.ts';
import { readReport, type MoverReport } from '../../../mover/spec/report.ts';
import type { Run } from '../../context/run.ts';
import type { Ends } from '../staging/ends.ts';
import type { Patience } from '../staging/patience.ts';
import type { ReadLog } from './logs.ts';
import { dismiss } from './remove.ts';

export type Health =
  | { state: 'starting' }
  | { state: 'running' | 'done'; report: MoverReport }
  | { state: 'dead'; failure: NonNullable<MoverReport['failure']> };

const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
/** The runtime could not start `sh`, or `sh` could not run a script. */
const START_FAILURES = [126, 127, 128];

type ContainerState = NonNullable<NonNullable<NonNullable<Pod['status']>['containerStatuses']>[number]['state']>;

/** By its own container, not the pod's phase: an injected sidecar can outlive it. */
const stateOf = (pod: Pod): ContainerState =>
  pod.status?.containerStatuses?.find(({ name }) => name === MOVER_CONTAINER)?.state ?? {};

export async function healthOf(pod: Pod, readLog: ReadLog): Promise<Health> {
  const { running, terminated } = stateOf(pod);
  const text = terminated?.message ?? (running ? await readLog(pod) : '');
  const report = readReport(text);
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

/** What the cluster says of a mover that hasn't reported yet. Throws if it never will. */
export async function startingTrouble(run: Run, pod: Pod, patience: Patience): Promise<string | undefined> {
  const { name, uid } = pod.metadata;
  const { running } = stateOf(pod);
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  for (const { image, state: { waiting } = {} } of [...initContainerStatuses, ...containerStatuses]) {
    if (!PULL_FAILURES.includes(waiting?.reason ?? '')) continue;
    throw new Problem('failed', `The mover's image ${image} can't be pulled on ${pod.spec.nodeName}.`, {
      id: 'mover-image',
      clusterSaid: waiting?.message ?? waiting?.reason,
      fix: IMAGE_FIX,
    });
  }
  const unschedulable = pod.status?.conditions?.find(({ reason }) => reason === 'Unschedulable');
  if (unschedulable && patience.isOverFor(`unschedulable ${uid}`)) {
    throw new Problem('failed', `The mover ${name} can't be scheduled.`, {
      id: 'mover-unschedulable',
      clusterSaid: unschedulable.message,
      fix: 'Make room on its node: it needs a pod slot, 50m of CPU, 64Mi of memory and a slot for one more disk. Or lower its requests with --mover-template.',
    });
  }
  if (patience.secondsOf(`starting ${uid}`) < 2) return undefined;
  if (running) return `${name} runs, but its log is empty or out of the API server's reach`;
  return (unschedulable ? undefined : await lastWarningOn(run.cluster, pod)) ?? troubleOf(pod);
}

/** Admission may change a mover's affinity. On another node, a path could name other files. */
export async function requireOnItsNode(run: Run, movers: Pod[]): Promise<void> {
  for (const { metadata, spec } of movers) {
    const intended = metadata.annotations?.[NODE_ANNOTATION];
    if (!intended || !spec.nodeName || spec.nodeName === intended || metadata.deletionTimestamp) continue;
    await dismiss(run, movers);
    throw new Problem('failed', `The mover ${metadata.name} landed on ${spec.nodeName}, not on ${intended}.`, {
      id: 'mover-misplaced',
      fix: 'Exempt pods labelled app.kubernetes.io/managed-by=sts-storage from the policy that changes their affinity.',
    });
  }
}

/** For a refusal in words that we don't know. */
const LONGEST_REFUSAL_SECONDS = 10;

/** Throws if the driver won't let a source mount the old volume beside its replica. */
export async function requireSecondMount(
  run: Run,
  { swap, volume }: Ends,
  source: Pod,
  patience: Patience,
): Promise<void> {
  const { uid } = source.metadata;
  if (patience.secondsOf(`starting ${uid}`) < 1) return;
  const clusterSaid = await lastWarningOn(run.cluster, source);
  const refusal = mountRefusalIn(clusterSaid ?? '', swap.oldVolume);
  if (!refusal || (refusal === 'likely' && patience.secondsOf(`refused ${uid}`) < LONGEST_REFUSAL_SECONDS)) return;
  // It would get the volume the moment that the replica restarts, and keep it from its own.
  await dismiss(run, [source]);
  throw new Problem('failed', `The driver doesn't let a mover mount ${volume.claim} while its replica has it.`, {
    id: 'second-mount',
    clusterSaid,
    fix: 'Add --cold, to copy it while the replica is down.',
  });
}
