import { PODS } from '../../../kube/kinds.ts';
import { readNode, readPod, readPodsOfReplica } from '../../../kube/read.ts';
import { OPERATION_LABEL, SET_LABEL } from '../../../model/marks.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { claimNamesOf } from '../../../model/pods.ts';
import { kindOf, storedName } from '../../../model/workload.ts';
import { placeholderPod } from '../../../mover/spec/steering-pod.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { pendingDetach } from '../attachments.ts';
import { readMoverConstraints } from '../copy/lookups.ts';
import { deleteMoverPods } from '../copy/remove.ts';
import { createTemporary, operationOf } from '../staging/temporaries.ts';
import { growingOf, growthModeOf, requestGrowth, type Growing, type ObservedGrowth } from './request.ts';
import { wakeResizer } from './wake.ts';

const FIRST_WAKE_MS = 2000;
const LATEST_WAKE_MS = 30_000;

async function awaitDetached(run: Run, { replica, volume: plan }: Growing): Promise<void> {
  const node = (await readPod(run, replica.name))?.spec.nodeName;
  await run.until(replica.name, async () => (await pendingDetach(run, plan.claim, node)) ?? DONE, { everyMs: 250 });
}

export async function awaitState(
  run: Run,
  batch: Growing[],
  states: ObservedGrowth['state'][],
  reason: string,
  meanwhile?: () => Promise<unknown>,
): Promise<void> {
  if (batch.length === 0) return;
  const observe = await requestGrowth(run, batch);
  let wake = { at: performance.now(), after: FIRST_WAKE_MS };
  await run.until(batch[0]?.replica.name, async () => {
    await meanwhile?.();
    const open = (await observe()).filter(({ state }) => !states.includes(state));
    // The provider may see the detach later than we do and refuse. The replica would then be down for the resizer's
    // whole back-off.
    const refused = open.filter(({ state }) => state === 'needs-detach');
    if (refused.length > 0 && performance.now() - wake.at > wake.after) {
      for (const { volume } of refused) await wakeResizer(run, volume.claim);
      wake = { at: performance.now(), after: Math.min(LATEST_WAKE_MS, wake.after * 2) };
    }
    const [first] = open;
    return first ? waitFor(`${reason} ${first.volume.claim}`, first.message) : DONE;
  });
}

/** The movers of a prepared operation keep the disks attached. They would be deleted with the replica's pod anyway. */
export async function ensureParkedMoversGone(run: Run, replica: ReplicaPlan): Promise<void> {
  const claims = growingOf(replica).map(({ volume }) => volume.claim);
  if (claims.length === 0) return;
  const labelSelector = `${SET_LABEL}=${storedName(run.name)},${OPERATION_LABEL},${OPERATION_LABEL}!=${run.operation.id}`;
  await run.until(replica.name, async () => {
    const pods = await run.cluster.list(PODS, { namespace: run.namespace, labelSelector });
    const movers = pods.filter((pod) => claimNamesOf(pod).some((claim) => claims.includes(claim)));
    await deleteMoverPods(run, movers);
    return movers.length > 0 ? waitFor('the mover pods of the prepared operation to stop') : DONE;
  });
}

/**
 * Once a driver has refused a volume that is in use, the CSI resizer leaves it alone while any pod refers to its PVC. A
 * held Deployment's Pending pods do. The placeholders are deleted with the hold.
 */
async function displacePendingPods(run: Run, { name }: ReplicaPlan): Promise<void> {
  if (kindOf(name) !== 'deployment') return;
  const pods = await readPodsOfReplica(run, name);
  const waiting = pods.filter(
    (pod) => !pod.spec.nodeName && !pod.metadata.deletionTimestamp && claimNamesOf(pod).length > 0,
  );
  const node = waiting.length > 0 && (await readNode(run, pods[0]?.spec.nodeName));
  if (!node) return;
  const terms = await readMoverConstraints(run);
  for (const pending of waiting)
    await createTemporary(run, PODS, placeholderPod(operationOf(run), run.settings, { pending, node, terms }));
}

/** While the replica is held, grows the disks that can grow only while detached. */
export async function ensureGrownDetached(run: Run, replica: ReplicaPlan): Promise<void> {
  const batch = growingOf(replica).filter(({ volume }) => growthModeOf(run, volume) === 'detached');
  if (batch.length === 0) return;
  run.emit({ type: 'step', replica: replica.name, step: 'expanding' });
  await displacePendingPods(run, replica);
  for (const growing of batch) await awaitDetached(run, growing);
  await awaitState(run, batch, ['node', 'done'], 'the provider to grow', () => displacePendingPods(run, replica));
}

/** After the replica has started again, waits until its filesystems have grown. */
export const awaitGrownAtMount = (run: Run, batch: Growing[]): Promise<void> =>
  awaitState(run, batch, ['done'], 'the kubelet to grow the filesystem of');
