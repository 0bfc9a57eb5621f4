import { describeRebinding } from '../../model/binding.ts';
import type { RunResult, SetResult } from '../../model/outcome.ts';
import {
  hasWork,
  type Location,
  type Plan,
  type ReplicaPlan,
  type VolumePlan,
  type VolumeShape,
} from '../../model/plan.ts';
import { bytesOf, formatBytes, formatSize, toQuantity } from '../../model/quantity.ts';
import { count } from '../../model/wording.ts';

// The words for what a plan changes, shared by the plan, the live view and the summary.

export const distinct = <T>(values: T[]): T[] => [...new Set(values)];

export const keyOf = ({ namespace, name }: SetResult): string => `${namespace}/${name}`;

/** The name of a pod or a PVC. In a fleet, `namespace/name`. */
export const nameIn = (scope: RunResult['scope'], { namespace }: SetResult, name: string): string =>
  scope === 'many' ? `${namespace}/${name}` : name;

/** `prod/postgres`, or `40 StatefulSets`. */
export function subjectOf({ scope, sets }: RunResult): string {
  return scope === 'many' ? count(sets.length, 'StatefulSet') : sets.map(keyOf).join();
}

/** A sum of sizes: exact where that is short. */
export function sizeText(bytes: bigint): string {
  const exact = toQuantity(bytes);
  return exact.length <= 6 ? exact : formatBytes(bytes);
}

export const classText = (name: string | undefined): string =>
  name === undefined ? 'default StorageClass' : name || 'no StorageClass';

interface Change {
  template: string;
  from: VolumeShape;
  to: VolumeShape;
  action?: VolumePlan['action'];
}

/** `data: standard → fast, 100Gi`: what differs comes first, and the size is always there. */
export const changeText = (change: Change): string => `${change.template}: ${shapeChange(change)}`;

/** What the plan does to one PVC. */
export const volumeText = (volume: VolumePlan): string =>
  volume.action === 'keep'
    ? `${volume.from.storageClass ?? 'default StorageClass'}, ${volume.from.size}, left as it is`
    : `${shapeChange(volume)} (${volume.action})`;

export function shapeChange({ from, to, action }: Change): string {
  const arrow = (label: string, before = 'none', after = 'none'): string[] =>
    before === after ? [] : [`${label}${before} → ${after}`];
  const size = formatSize(to.size);
  const parts = [
    ...arrow('', classText(from.storageClass), classText(to.storageClass)),
    ...arrow('attributes ', from.attributesClass, to.attributesClass),
    ...arrow('', from.accessMode, to.accessMode),
    ...describeRebinding(from.binding, to.binding),
  ];
  if (bytesOf(from.size) !== bytesOf(to.size)) return [...parts, `${formatSize(from.size)} → ${size}`].join(', ');
  if (parts.length > 0) return [...parts, size].join(', ');
  return action === 'expand' ? `finish growing to ${size}` : `another ${size} volume`;
}

const volumeChanges = (replicas: ReplicaPlan[]): string[] =>
  distinct(replicas.flatMap(({ volumes }) => volumes.filter(({ action }) => action !== 'keep').map(changeText)));

export const placeText = ({ node, zone }: Location): string =>
  node === undefined ? 'no node' : zone ? `${node} (${zone})` : node;

/** A replica that restarts can have a target node that is its current node. That is not a move. */
export const moves = ({ from, to }: ReplicaPlan): boolean => to !== undefined && to.node !== from.node;

/** The whole change, in a few words each. */
export function headlines(plans: Plan[]): string[] {
  const replicas = plans.flatMap((plan) => plan.replicas);
  const moving = replicas.filter(moves).length;
  const volumes = volumeChanges(replicas);
  const templates = distinct(plans.flatMap(({ template }) => template?.claims.map(changeText) ?? []));
  return [
    ...(volumes.length > 0 ? volumes : templates.map((change) => `template ${change}`)),
    ...(moving > 0 ? [`move ${count(moving, 'replica')}`] : []),
  ];
}

export const onlyPrepares = (sets: SetResult[]): boolean => sets.some(({ terms }) => terms?.onlyPrepares);

export const plansOf = (sets: SetResult[]): Plan[] => sets.flatMap(({ plan }) => plan ?? []);

export const stateOf = (set: SetResult, replica: ReplicaPlan): SetResult['replicas'][number]['state'] =>
  set.replicas.find(({ name }) => name === replica.name)?.state ?? 'pending';

export const remainingOf = (set: SetResult): ReplicaPlan[] =>
  (set.plan?.replicas ?? []).filter((replica) => hasWork(replica) && stateOf(set, replica) !== 'done');

export const finishedOf = (set: SetResult): ReplicaPlan[] =>
  (set.plan?.replicas ?? []).filter((replica) => hasWork(replica) && stateOf(set, replica) === 'done');
