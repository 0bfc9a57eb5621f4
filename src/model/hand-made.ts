import type { Claim, LabelSelector, StorageClass, Volume } from './objects.ts';
import { bytesOf } from './quantity.ts';
import { capacityOf, classOfVolume, requestOf } from './replicas.ts';
import { matchesSelector } from './selectors.ts';

// Volumes that an administrator has made, for claims to take.

const NO_PROVISIONER = 'kubernetes.io/no-provisioner';
const GIBIBYTE = 1024n ** 3n;

/** Without a provisioner, its claims get only volumes that exist already. */
export const hasProvisioner = (storageClass: StorageClass | undefined): boolean =>
  storageClass !== undefined && storageClass.provisioner !== NO_PROVISIONER;

export const isFree = ({ metadata, spec, status }: Volume): boolean =>
  status?.phase === 'Available' && !spec.claimRef && !metadata.deletionTimestamp;

/** What a claim asks of a volume, besides its class and size. */
export interface Demands {
  accessModes?: string[];
  volumeMode?: string;
  attributesClass?: string;
  selector?: LabelSelector;
}

export interface Need extends Demands {
  className: string;
  bytes: bigint;
}

/** As the binder judges it, topology aside. */
export function satisfies(volume: Volume, need: Need): boolean {
  const { capacity, accessModes = [], volumeMode = 'Filesystem', volumeAttributesClassName } = volume.spec;
  return (
    (classOfVolume(volume) ?? '') === need.className &&
    bytesOf(capacity?.storage) >= need.bytes &&
    volumeMode === (need.volumeMode ?? 'Filesystem') &&
    (need.accessModes ?? []).every((mode) => accessModes.includes(mode)) &&
    (volumeAttributesClassName ?? '') === (need.attributesClass ?? '') &&
    (!need.selector || matchesSelector(need.selector, volume.metadata.labels))
  );
}

/** The free volumes that would do, in the binder's order: smallest first. */
export const freeVolumesFor = (need: Need, volumes: Volume[]): Volume[] =>
  volumes
    .filter((volume) => isFree(volume) && satisfies(volume, need))
    .sort((a, b) => Number(bytesOf(a.spec.capacity?.storage) - bytesOf(b.spec.capacity?.storage)));

/** One claim's choice of volumes. */
export interface Taker {
  choices: Volume[];
}

/** Gives one more claim a volume, moving others to their second choices if that helps. False leaves `taken` as it was. */
export function allot(taker: Taker, taken: Map<Volume, Taker>, tried = new Set<Volume>()): boolean {
  const volume =
    taker.choices.find((each) => !taken.has(each)) ??
    taker.choices.find((each) => {
      const holder = taken.get(each);
      return holder !== undefined && !tried.has(each) && allot(holder, taken, tried.add(each));
    });
  if (volume) taken.set(volume, taker);
  return volume !== undefined;
}

/** More than a provider's rounding explains, as when a volume states the size of its whole share. */
export const isFarLargerThanAsked = (claim: Claim): boolean =>
  capacityOf(claim) >= 2n * requestOf(claim) && capacityOf(claim) - requestOf(claim) >= GIBIBYTE;
