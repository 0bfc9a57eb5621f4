// A rename can take a PV from one namespace to another, and the users of either can edit its journal. They can't edit a
// PV. So each PV carries the digest of the plan that was confirmed, and says in which direction the rename is going.
import { createHash } from 'node:crypto';
import type { Cluster } from '../kube/cluster.ts';
import { CLAIMS, VOLUMES } from '../kube/kinds.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../model/concurrency.ts';
import type { Claim, Volume } from '../model/objects.ts';
import type { RenamePlan, Transfer } from '../model/rename.ts';

/** Annotation on a PV: a `RenameState`, a space, and the digest of the rename's plan. */
export const RENAME_MARK = 'sts-storage/rename';

/** The PVs are marked one by one. While they disagree, the state that is first in this list counts. */
const STATES = ['undoing', 'renaming', 'undone', 'renamed'] as const;

export type RenameState = (typeof STATES)[number];

const digestOf = (rename: RenamePlan): string => createHash('sha256').update(JSON.stringify(rename)).digest('hex');

export const markOf = (rename: RenamePlan, state: RenameState): string => `${state} ${digestOf(rename)}`;

export function stateOn(volume: Volume | undefined, rename: RenamePlan): RenameState | undefined {
  const [state, digest] = volume?.metadata.annotations?.[RENAME_MARK]?.split(' ') ?? [];
  return digest === digestOf(rename) ? STATES.find((each) => each === state) : undefined;
}

/** Undefined unless every PV of the plan exists and carries its digest. */
export async function readRenameState(cluster: Cluster, rename: RenamePlan): Promise<RenameState | undefined> {
  const states = await inParallel(rename.moves, REQUESTS_AT_ONCE, async ({ volume }) =>
    stateOn(await cluster.get(VOLUMES, { name: volume }), rename),
  );
  return states.includes(undefined) ? undefined : STATES.find((state) => states.includes(state));
}

/** Whether the PV is reserved for exactly this PVC, and the PVC can be used. */
export const isGivenTo = (volume: Volume | undefined, claim: Claim | undefined): boolean =>
  claim !== undefined && !claim.metadata.deletionTimestamp && volume?.spec.claimRef?.uid === claim.metadata.uid;

/** Whether every PV belongs to its PVC at the transfer's target. */
export async function hasArrived(cluster: Cluster, { moves }: Transfer): Promise<boolean> {
  const each = await inParallel(moves, REQUESTS_AT_ONCE, async ({ volume, target }) =>
    isGivenTo(...(await Promise.all([cluster.get(VOLUMES, { name: volume }), cluster.get(CLAIMS, target.metadata)]))),
  );
  return each.every(Boolean);
}
