// The plan of `rename`: which PVs pass from one workload to another. `apply --rename` is in set-fields.ts.
import type { Claim, Deployment, KubeObject, StatefulSet } from './objects.ts';
import { describeWorkload, kindOf } from './workload.ts';

/** One of the two names of a rename: `db`, `deployment/web` or `pvc/data`. */
export interface RenameTarget {
  namespace: string;
  name: string;
}

export type PodOwner = StatefulSet | Deployment;

export interface RenameEnd extends RenameTarget {
  /** How many pods it runs when it has the PVs. */
  replicas: number;
  /** What to create if it is missing. A PVC has none, and neither has a new workload that existed before the rename. */
  manifest?: PodOwner;
}

/** One PV, and the manifests of its PVC under the old name and under the new one. */
export interface VolumeMove {
  volume: string;
  size: string;
  from: Claim;
  to: Claim;
  /** The PV that the new PVC had before, which is kept. `claim` is the PVC that a rollback binds to it again. */
  replaced?: { volume: string; size: string; claim: Claim };
}

/** It never changes once the user has confirmed it, not even in a rollback, because the PVs carry its digest. */
export interface RenamePlan {
  id: string;
  from: RenameEnd;
  to: RenameEnd;
  /** How many of the old pods were Ready. */
  ready: number;
  moves: VolumeMove[];
}

/** A rename in the direction in which it is carried out: the PVs go from `source` to `target`. */
export interface Transfer {
  source: RenameEnd;
  target: RenameEnd;
  moves: { volume: string; size: string; source: Claim; target: Claim }[];
}

export function transferOf({ from, to, moves }: RenamePlan, isBack: boolean): Transfer {
  const ends = <T>(old: T, next: T): { source: T; target: T } =>
    isBack ? { source: next, target: old } : { source: old, target: next };
  return {
    ...ends(from, to),
    moves: moves.map((move) => ({ volume: move.volume, size: move.size, ...ends(move.from, move.to) })),
  };
}

export const transferIn = ({ rename, undoes }: { rename?: RenamePlan; undoes?: object }): Transfer | undefined =>
  rename && transferOf(rename, undoes !== undefined);

export const hasPods = ({ name }: RenameTarget): boolean => kindOf(name) !== 'pvc';

export const isSameTarget = (one: RenameTarget, other: RenameTarget): boolean =>
  one.namespace === other.namespace && one.name === other.name;

export const otherEndOf = ({ from, to }: RenamePlan, own: RenameTarget): RenameEnd =>
  isSameTarget(from, own) ? to : from;

export const describeTarget = ({ namespace, name }: RenameTarget): string => describeWorkload(name, namespace);

export const describeTransfer = ({ source, target }: Transfer): string =>
  `${describeTarget(source)} → ${describeTarget(target)}`;

/** The namespaces that a plan works in. */
export const namespacesOf = ({ namespace, rename }: { namespace: string; rename?: RenamePlan }): string[] =>
  rename ? [...new Set([rename.from.namespace, rename.to.namespace])] : [namespace];

/** Annotation on a workload that a rename has scaled to zero: JSON, with the other name and its former `whenScaled`. */
export const STOPPED_FOR = 'sts-storage/stopped-for';
/** Annotation on a workload that a rename has created: the rename's id. */
export const CREATED_BY_RENAME = 'sts-storage/created-by-rename';

export const isStoppedForRename = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[STOPPED_FOR] !== undefined;
