import { isApiError } from '../../../kube/cluster.ts';
import { PODS } from '../../../kube/kinds.ts';
import { readClaim, readNode, readPod, readVolumesOf } from '../../../kube/read.ts';
import type { Pod } from '../../../model/objects.ts';
import { changesInPlace, type ReplicaPlan } from '../../../model/plan.ts';
import { claimNamesOf } from '../../../model/pods.ts';
import { keeperName, keeperPod } from '../../../mover/spec/keeper.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import type { Run } from '../../context/run.ts';
import { operationOf } from '../staging/temporaries.ts';
import { copiedVolumesOf, readMoverConstraints } from './lookups.ts';
import { deleteMoverPods } from './remove.ts';

/** If the keeper pod used a ReadWriteOncePod PVC, the replica's new pod couldn't. */
async function mayBeKept(run: Run, name: string): Promise<boolean> {
  const [claim, [volume]] = await Promise.all([readClaim(run, name), readVolumesOf(run, [name])]);
  return volume?.spec.csi !== undefined && !claim?.spec.accessModes?.includes('ReadWriteOncePod');
}

/**
 * Builds the pod that keeps disks attached to the replica's next node: the new disks, and also the current ones if the
 * node stays the same. When a pod is deleted, the attach/detach controller at once releases only the PVs that its PVCs
 * are bound to by then, and the rest within a minute. So listing the replica's own PVCs frees the new disks in time, if
 * the replica is scheduled elsewhere after all.
 */
async function keeperFor(run: Run, replica: ReplicaPlan): Promise<Pod | undefined> {
  const pod = await readPod(run, replica.name);
  const node = await readNode(run, replica.to?.node ?? pod?.spec.nodeName);
  if (!pod || !node) return undefined;
  // A disk may have to be detached to grow.
  const growing = replica.volumes.filter(changesInPlace).map(({ claim }) => claim);
  // The new PVC has the old one's name, so the keeper pod would count as its one allowed user and block the replica.
  const exclusive = replica.volumes.filter(({ to }) => to.accessMode === 'ReadWriteOncePod').map(({ claim }) => claim);
  const notKept = [...growing, ...exclusive];
  const names = [
    ...copiedVolumesOf(replica).map(({ claim }) => stagingClaimName(run.operation.id, claim)),
    ...(node.metadata.name === pod.spec.nodeName ? claimNamesOf(pod).filter((name) => !notKept.includes(name)) : []),
  ];
  const verdicts = await Promise.all(names.map((name) => mayBeKept(run, name)));
  const claims = names.filter((_, index) => verdicts[index]);
  if (claims.length === 0) return undefined;
  return keeperPod(operationOf(run), run.settings, {
    owner: pod,
    replica: replica.name,
    node,
    claims,
    terms: await readMoverConstraints(run),
  });
}

/** Resolves to the PVCs whose disks the keeper pod keeps attached. It only saves time, so a refusal is not an error. */
export async function ensureKeeper(run: Run, replica: ReplicaPlan, options?: { dryRun: true }): Promise<string[]> {
  const keeper = await keeperFor(run, replica);
  if (!keeper) return [];
  try {
    await run.cluster.create(PODS, keeper, options);
  } catch (error) {
    if (!isApiError(error, 400, 403, 409, 422)) throw error;
    if (error.code === 409) return claimNamesOf(keeper);
    const message = `${replica.name}'s new disk can't be kept attached through its restart: ${error.message}`;
    if (!options) run.emit({ type: 'note', message });
    return [];
  }
  return claimNamesOf(keeper);
}

export async function removeKeeper(run: Run, replica: ReplicaPlan): Promise<void> {
  const keeper = await readPod(run, keeperName(run.operation.id, replica.name));
  if (keeper) await deleteMoverPods(run, [keeper]);
}
