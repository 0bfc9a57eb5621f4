import { shapeChange } from '../../model/change-text.ts';
import type { RunResult, SetResult } from '../../model/outcome.ts';
import { hasWork, type Location, type ReplicaPlan, type VolumePlan } from '../../model/plan.ts';
import { describeSetChange } from '../../model/set-fields.ts';
import { count } from '../../model/wording.ts';

// The words for what a plan changes, shared by the plan, the live view and the summary.

export const qualifiedSetName = ({ namespace, name }: SetResult): string => `${namespace}/${name}`;

/** The name of a pod or a PVC. In a fleet, `namespace/name`. */
export const nameIn = (scope: RunResult['scope'], { namespace }: SetResult, name: string): string =>
  scope === 'many' ? `${namespace}/${name}` : name;

/** `prod/postgres`, or `40 StatefulSets`. */
export function subjectOf({ scope, sets }: RunResult): string {
  return scope === 'many' ? count(sets.length, 'StatefulSet') : sets.map(qualifiedSetName).join();
}

/** What the plan does to one PVC. */
export const volumeText = (volume: VolumePlan): string =>
  volume.action === 'keep'
    ? `${volume.from.storageClass ?? 'default StorageClass'}, ${volume.from.size}, left as it is`
    : `${shapeChange(volume)} (${volume.action})`;

/** What the plan changes in the StatefulSet, apart from the sizes and classes of its volumeClaimTemplates. */
export const setChangeTexts = ({ plan }: SetResult): string[] =>
  plan?.template?.set ? describeSetChange(plan.template.set) : [];

export const placeText = ({ node, zone }: Location): string =>
  node === undefined ? 'no node' : zone ? `${node} (${zone})` : node;

export const onlyPrepares = (sets: SetResult[]): boolean => sets.some(({ terms }) => terms?.onlyPrepares);

export const replicaStateIn = (set: SetResult, replica: ReplicaPlan): SetResult['replicas'][number]['state'] =>
  set.replicas.find(({ name }) => name === replica.name)?.state ?? 'pending';

export const remainingOf = (set: SetResult): ReplicaPlan[] =>
  (set.plan?.replicas ?? []).filter((replica) => hasWork(replica) && replicaStateIn(set, replica) !== 'done');

export const finishedOf = (set: SetResult): ReplicaPlan[] =>
  (set.plan?.replicas ?? []).filter((replica) => hasWork(replica) && replicaStateIn(set, replica) === 'done');
