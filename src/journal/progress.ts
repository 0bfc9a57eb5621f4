import { deployersOf } from '../model/field-managers.ts';
import type { Claim, KubeObject } from '../model/objects.ts';
import { needsTurn, replacesVolume, type ReplicaPlan, type VolumePlan } from '../model/plan.ts';
import { isAtRest, isReleased, mayBeHeld } from './phase.ts';
import type { Journal, Operation, ReplicaRecord, SwapRecord } from './record.ts';

export const recordOf = (operation: Operation, { name }: ReplicaPlan): ReplicaRecord =>
  (operation.replicas[name] ??= { phase: 'pending', swaps: {} });

export interface Swap {
  plan: VolumePlan;
  record: SwapRecord;
}

export function swapsOf(operation: Operation, replica: ReplicaPlan): Swap[] {
  const { swaps } = recordOf(operation, replica);
  return replica.volumes.filter(replacesVolume).flatMap((plan) => {
    const record = swaps[plan.claim];
    return record ? [{ plan, record }] : [];
  });
}

export type ByteCount = 'verifiedBytes' | 'readBytes' | 'writtenBytes';

/** The sum over a replica's volumes, unless none of them has that figure. */
export function totalBytes({ swaps }: ReplicaRecord, key: ByteCount): number | undefined {
  const each = Object.values(swaps).flatMap((swap) => swap[key] ?? []);
  return each.length > 0 ? each.reduce((sum, bytes) => sum + bytes) : undefined;
}

export const foundEmptyIn = ({ newVolume, uninspected }: SwapRecord): string | undefined =>
  uninspected ? undefined : newVolume;

/** Whether the replica has been released to start on its new PVs or node. */
export const hasMoved = ({ phase, onlyMoves }: ReplicaRecord): boolean => isReleased(phase) || onlyMoves === true;

/** The replicas whose record matches, each with only the work that is left for its turn. */
function turnsWhere(operation: Operation, matches: (record: ReplicaRecord) => boolean): ReplicaPlan[] {
  return operation.plan.replicas
    .filter((replica) => matches(recordOf(operation, replica)))
    .map((replica) => (recordOf(operation, replica).onlyMoves ? { ...replica, volumes: [] } : replica));
}

export const pendingIn = (operation: Operation): ReplicaPlan[] =>
  turnsWhere(operation, ({ phase }) => phase === 'pending');

export const awaitingTurn = (operation: Operation): ReplicaPlan[] => pendingIn(operation).filter(needsTurn);

/** Replicas whose turn has begun and not ended. There is at most one. */
export const midTurn = (operation: Operation): ReplicaPlan[] => turnsWhere(operation, ({ phase }) => !isAtRest(phase));

/** Whether a replica may be held, or the StatefulSet may be missing. The checks would misread either as a problem. */
export const isUnsettled = ({ replicas, template, isRebinding }: Operation): boolean =>
  isRebinding === true ||
  template?.stage === 'replacing' ||
  Object.values(replicas).some(({ phase }) => mayBeHeld(phase));

/** Changes a replica's planned destination. The caller must save the journal. */
export function reroute({ plan }: Operation, replica: ReplicaPlan, to: ReplicaPlan['to']): void {
  for (const each of [replica, ...plan.replicas]) if (each.name === replica.name) each.to = to;
}

export function withoutStatus<T extends KubeObject & { status?: unknown }>({ status, ...object }: T): T {
  return object as T;
}

export function claimForJournal(claim: Claim): Claim {
  const { resourceVersion, ...metadata } = claim.metadata;
  return { ...withoutStatus(claim), metadata: { ...metadata, managedFields: deployersOf(claim) } };
}

export const tookBackups = (journal: Journal | undefined): boolean =>
  [journal?.operation, ...(journal?.history ?? [])].some((operation) => operation?.backups !== undefined);
