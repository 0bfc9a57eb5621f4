import { describeRebinding } from './binding.ts';
import { formatDuration } from './duration.ts';
import type { SetResult } from './outcome.ts';
import type { Plan, ReplicaPlan, VolumePlan, VolumeShape } from './plan.ts';
import { bytesOf, formatBytes, formatSize, toQuantity } from './quantity.ts';
import { describeTransfer, transferIn } from './rename.ts';
import { describeSetChange } from './set-fields.ts';
import { count } from './wording.ts';

// Describes what a plan changes, in the same words for the terminal, for Events and for the stored history.

export const distinct = <T>(values: T[]): T[] => [...new Set(values)];

/** Formats a sum of sizes: exactly if that is short, and otherwise rounded. */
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
    ...distinct(plans.flatMap(({ template }) => (template?.set ? describeSetChange(template.set) : []))),
    ...plans.flatMap((plan) => transferIn(plan) ?? []).map(describeTransfer),
    ...(moving > 0 ? [`move ${count(moving, 'replica')}`] : []),
  ];
}

export const plansOf = (sets: SetResult[]): Plan[] => sets.flatMap(({ plan }) => plan ?? []);

export function volumesTotal(volumes: { size: string }[], noun: string): string {
  const bytes = volumes.reduce((sum, { size }) => sum + bytesOf(size), 0n);
  return `${count(volumes.length, noun)}, ${sizeText(bytes)}`;
}

/** Empty if these delete nothing. */
export function deletionTotals(sets: SetResult[]): string[] {
  const kinds = {
    snapshot: sets.flatMap((set) => set.deletedSnapshots ?? []),
    volume: sets.flatMap((set) => set.deleted ?? []),
  };
  return Object.entries(kinds).flatMap(([noun, all]) => (all.length > 0 ? volumesTotal(all, noun) : []));
}

/** The change that a command plans for one StatefulSet, in one line. */
export const historyText = (set: SetResult): string =>
  [...headlines(plansOf([set])), ...deletionTotals([set]).map((total) => `delete ${total}`)].join('; ');

export const downtimeText = (downtime: Record<string, number>): string =>
  Object.entries(downtime)
    .map(([name, seconds]) => `${name} ${formatDuration(seconds)}`)
    .join(', ');
