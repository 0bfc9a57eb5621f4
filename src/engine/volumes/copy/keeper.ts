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
import { copiedVolumesOf, readTerms } from './lookups.ts';
import { dismiss } from './remove.ts';

/** A ReadWriteOncePod claim would be refused to the replica's next pod. */
async function mayBeKept(run: Run, name: string): Promise<boolean> {
  const [claim, [volume]] = await Promise.all([readClaim(run, name), readVolumesOf(run, [name])]);
  return volume?.spec.csi !== undefined && !claim?.spec.accessModes?.includes('ReadWriteOncePod');
}

/**
 * For the node where the replica starts next: its new disks, and its present ones too if they are there already. When a
 * pod goes, the controller lets go at once only of what its claims name by then, and of the rest within a minute. So the
 * replica's own claims free the new disks in time, if it lands elsewhere after all.
 */
async function keeperFor(run: Run, replica: ReplicaPlan): Promise<Pod | undefined> {
  const pod = await readPod(run, replica.name);
  const node = await readNode(run, replica.to?.node ?? pod?.spec.nodeName);
  if (!pod || !node) return undefined;
  // A disk may have to be detached to grow.
  const growing = replica.volumes.filter(changesInPlace).map(({ claim }) => claim);
  // The keeper would name the claim that takes the old one's place, and so keep the replica from it.
  const exclusive = replica.volumes.filter(({ to }) => to.accessMode === 'ReadWriteOncePod').map(({ claim }) => claim);
  const letGo = [...growing, ...exclusive];
  const names = [
    ...copiedVolumesOf(replica).map(({ claim }) => stagingClaimName(run.operation.id, claim)),
    ...(node.metadata.name === pod.spec.nodeName ? claimNamesOf(pod).filter((name) => !letGo.includes(name)) : []),
  ];
  const verdicts = await Promise.all(names.map((name) => mayBeKept(run, name)));
  const claims = names.filter((_, index) => verdicts[index]);
  if (claims.length === 0) return undefined;
  return keeperPod(operationOf(run), run.settings, { owner: pod, node, claims, terms: await readTerms(run) });
}

/** Resolves to the claims whose disks it keeps attached. The turn can do without it, so a refusal is only noted. */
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
  if (keeper) await dismiss(run, [keeper]);
}
