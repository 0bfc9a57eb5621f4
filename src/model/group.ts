import { named, namesOf } from './cluster-state.ts';
import type { Pod, StatefulSet } from './objects.ts';
import { ordinalAfter, ordinalsOf, podNameOf } from './replicas.ts';

// A group is the StatefulSets of one namespace that run one database. Their pods are its members.

/** What shows that two StatefulSets run one database. */
export interface GroupLink {
  by: 'flag' | 'operation' | 'service' | 'owner' | 'budget' | 'release' | 'selection';
  /** Such as `the Service db`. */
  what: string;
}

export interface GroupMember {
  /** The pod's name, whether or not it exists. */
  name: string;
  set: string;
  pod?: Pod;
}

/** Another StatefulSet of the group. */
export interface Sibling {
  name: string;
  link: GroupLink;
  members: GroupMember[];
}

/** The pods that a StatefulSet should have. One that is being replaced is missing for a moment, while its pods run on. */
export function membersOf(name: string, set: StatefulSet | undefined, pods: Pod[]): GroupMember[] {
  const isReplica = ({ metadata }: Pod): boolean => ordinalAfter(name, metadata.name) !== undefined;
  const names = set ? ordinalsOf(set).map((ordinal) => podNameOf(name, ordinal)) : namesOf(pods.filter(isReplica));
  return names.map((each) => ({ name: each, set: name, pod: named(pods, each) }));
}

export const podsAmong = (members: GroupMember[]): Pod[] => members.flatMap(({ pod }) => pod ?? []);

/** The StatefulSets of a group take their turns from the lowest rank to the highest. */
export function turnRankOf({
  hasOpenTurn,
  hasDown,
  hasLeader,
}: Record<'hasOpenTurn' | 'hasDown' | 'hasLeader', boolean>): number {
  if (hasOpenTurn) return 0;
  return hasDown ? 1 : hasLeader ? 3 : 2;
}
