import { isApiError } from '../../../kube/cluster.ts';
import { PODS } from '../../../kube/kinds.ts';
import { readPod, refOf } from '../../../kube/read.ts';
import { isOnlySlow } from '../../../model/driver-errors.ts';
import type { Node, Pod } from '../../../model/objects.ts';
import { isFinished } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import { keeperPod } from '../../../mover/spec/keeper.ts';
import { temporaryName } from '../../../mover/spec/names.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import { notVerified } from '../../../planning/preflight/rehearsal/dry-run.ts';
import { waitFor, type Run, type WaitResult } from '../../context/run.ts';
import { readAttachment } from '../attachments.ts';
import { readMoverConstraints } from '../copy/lookups.ts';
import { ErrorTimer } from '../staging/error-timer.ts';
import { operationOf } from '../staging/temporaries.ts';
import type { WaitOptions } from './take.ts';

// Some drivers, such as Longhorn's, bind a restored PVC at once and copy its data afterwards. They refuse to attach the
// volume until then, and nothing else in the Kubernetes API shows that the restore is unfinished. So we attach it.

const podNameFor = (run: Run, claim: string): string => temporaryName(run.operation.id, claim, 'attach');

/** The pod mounts nothing, so it is force-deleted. */
export async function removeAttachingPod(run: Run, claim: string): Promise<void> {
  const pod = await readPod(run, podNameFor(run, claim));
  if (pod) await run.cluster.remove(PODS, pod.metadata, { uid: pod.metadata.uid, gracePeriodSeconds: 0 });
}

/** Resolves to the reason if the cluster refuses the pod. */
async function createAttachingPod(run: Run, owner: Pod, claim: string, node: Node): Promise<string | undefined> {
  const claims = [stagingClaimName(run.operation.id, claim)];
  const terms = await readMoverConstraints(run);
  const pod = keeperPod(operationOf(run), run.settings, { owner, node, claims, terms });
  try {
    await run.cluster.create(PODS, { ...pod, metadata: { ...pod.metadata, ...refOf(run, podNameFor(run, claim)) } });
    return undefined;
  } catch (error) {
    if (!isApiError(error, 400, 403, 409, 422)) throw error;
    return error.code === 409 ? undefined : error.message;
  }
}

/** False if the replica has no pod, and so no downtime, or if its driver attaches no volumes. */
export async function isOldVolumeAttached(run: Run, replica: string, claim: string): Promise<boolean> {
  const pod = await readPod(run, replica);
  return (await readAttachment(run, claim, pod?.spec.nodeName)) !== undefined;
}

interface AttachRequest {
  claim: string;
  node: Node;
  pace: WaitOptions;
}

/**
 * Waits until the node can attach the volume that was restored for this PVC, and then lets it detach again. Resolves to
 * whether the driver refused at first.
 */
export async function awaitAttachable(
  run: Run,
  replica: string,
  { claim, node, pace }: AttachRequest,
): Promise<boolean> {
  const { name } = node.metadata;
  const timer = new ErrorTimer(run, pace.troubleSeconds);
  let wasRefused = false;

  async function look(): Promise<WaitResult<boolean>> {
    const [pod, attachment] = await Promise.all([
      readPod(run, podNameFor(run, claim)),
      readAttachment(run, stagingClaimName(run.operation.id, claim), name),
    ]);
    if (attachment?.status?.attached) return { done: wasRefused };
    const error = attachment?.status?.attachError?.message;
    wasRefused ||= error !== undefined;
    if (error && !isOnlySlow(error) && timer.isOverFor('error')) {
      throw new Problem('failed', `The new volume for ${claim} can't be attached to node ${name}.`, {
        id: 'restore-unusable',
        clusterSaid: error,
        fix: 'Fix the error that the driver reports, or roll back and use --strategy copy.',
      });
    }
    // Our pod is deleted with the replica's, so it is created again if the replica restarts.
    const current = pod ? undefined : await readPod(run, replica);
    const refusal = current && (await createAttachingPod(run, current, claim, node));
    const obstacle = pod && isFinished(pod) ? (pod.status?.message ?? `Pod ${pod.metadata.name} has ended.`) : refusal;
    if (obstacle) {
      const finding = notVerified(`the volume restored for ${claim} can be attached at once`, obstacle);
      run.emit({ type: 'finding', finding: { ...finding, severity: 'warning' } });
      return { done: wasRefused };
    }
    const progress = Math.floor(Math.min(timer.secondsOf('attach'), pace.uploadSeconds));
    return { ...waitFor(`the new volume for ${claim} to attach`, error), progress };
  }

  try {
    return await run.until(replica, look, pace);
  } finally {
    await removeAttachingPod(run, claim);
  }
}
