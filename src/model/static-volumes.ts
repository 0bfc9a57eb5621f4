import type { Claim, LabelSelector, StorageClass, Volume } from './objects.ts';
import { bytesOf } from './quantity.ts';
import { capacityOf, classOfVolume, requestOf } from './replicas.ts';
import { matchesSelector } from './selectors.ts';
import { isProvisioned } from './storage.ts';

// Statically provisioned PVs: those that an administrator has created for PVCs to bind to.

const NO_PROVISIONER = 'kubernetes.io/no-provisioner';
const GIBIBYTE = 1024n ** 3n;

/** Without a provisioner, the PVCs of a StorageClass can only bind to PVs that already exist. */
export const hasProvisioner = (storageClass: StorageClass | undefined): boolean =>
  storageClass !== undefined && storageClass.provisioner !== NO_PROVISIONER;

export const isFree = ({ metadata, spec, status }: Volume): boolean =>
  status?.phase === 'Available' && !spec.claimRef && !metadata.deletionTimestamp;

/** Whether this is a statically provisioned PV whose claimRef names this PVC, which may be gone by now. */
export const isStaticVolumeOf = (volume: Volume, namespace: string | undefined, claim: string): boolean =>
  !isProvisioned(volume) && volume.spec.claimRef?.name === claim && volume.spec.claimRef.namespace === namespace;

/** What a PVC requires of a PV, besides its StorageClass and size. */
export interface VolumeRequirements {
  accessModes?: string[];
  volumeMode?: string;
  attributesClass?: string;
  selector?: LabelSelector;
}

export interface VolumeRequest extends VolumeRequirements {
  className: string;
  bytes: bigint;
}

/** Whether Kubernetes would bind such a PVC to this PV, ignoring topology. */
export function satisfies(volume: Volume, need: VolumeRequest): boolean {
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

/** The available PVs that match, in the order that Kubernetes prefers: smallest first. */
export const freeVolumesFor = (need: VolumeRequest, volumes: Volume[]): Volume[] =>
  volumes
    .filter((volume) => isFree(volume) && satisfies(volume, need))
    .sort((a, b) => Number(bytesOf(a.spec.capacity?.storage) - bytesOf(b.spec.capacity?.storage)));

/** The PVs that one PVC could bind to. */
export interface VolumeCandidates {
  choices: Volume[];
}

/** Assigns a PV to one more PVC, and reassigns others if that helps. If it returns false, `taken` is unchanged. */
export function assignVolume(
  taker: VolumeCandidates,
  taken: Map<Volume, VolumeCandidates>,
  tried = new Set<Volume>(),
): boolean {
  const volume =
    taker.choices.find((each) => !taken.has(each)) ??
    taker.choices.find((each) => {
      const holder = taken.get(each);
      return holder !== undefined && !tried.has(each) && assignVolume(holder, taken, tried.add(each));
    });
  if (volume) taken.set(volume, taker);
  return volume !== undefined;
}

/**
 * Whether the capacity exceeds the request by more than rounding explains, as when a PV reports a whole share's size.
 */
export const isFarLargerThanAsked = (claim: Claim): boolean =>
  capacityOf(claim) >= 2n * requestOf(claim) && capacityOf(claim) - requestOf(claim) >= GIBIBYTE;
