import { readClaim, readSet } from '../../kube/read.ts';
import type { StatefulSet } from '../../model/objects.ts';
import type { ReplicaPlan } from '../../model/plan.ts';
import { Problem } from '../../model/problem.ts';
import { isRemovedWithClaims, ordinalsOf } from '../../model/replicas.ts';
import type { Run } from '../context/run.ts';

/** Whether a scale-down has removed the replica together with its PVCs. Such a replica is skipped. */
export async function isUnwanted(run: Run, replica: ReplicaPlan, set: StatefulSet | undefined): Promise<boolean> {
  if (!set || ordinalsOf(set).includes(replica.ordinal)) return false;
  const claims = await Promise.all(replica.volumes.map(({ claim }) => readClaim(run, claim)));
  return isRemovedWithClaims(set, replica.ordinal, claims);
}

/** Waits for work on a replica that hasn't been stopped. It is no failure if a scale-down deletes its PVCs meanwhile. */
export async function unlessUnwanted(run: Run, replica: ReplicaPlan, work: Promise<unknown>): Promise<void> {
  try {
    await work;
  } catch (error) {
    const hasFailed = error instanceof Problem && error.kind === 'failed';
    if (!hasFailed || !(await isUnwanted(run, replica, await readSet(run)))) throw error;
  }
}
