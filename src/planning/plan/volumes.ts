import { bindingDifferences } from '../../model/binding.ts';
import { named, type ClusterState } from '../../model/cluster-state.ts';
import type { Goal, Settings, VolumeGoal } from '../../model/goal.ts';
import type { Claim, ClaimTemplate, StorageClass } from '../../model/objects.ts';
import type { VolumeAction, VolumePlan, VolumeShape } from '../../model/plan.ts';
import { bytesOf, toQuantity } from '../../model/quantity.ts';
import { accessModeOf, classOf, requestOf, type ReplicaVolume } from '../../model/replicas.ts';
import { isFarLargerThanAsked } from '../../model/static-volumes.ts';
import { isProvisioned } from '../../model/storage.ts';
import { diskSizeOf } from './sizes.ts';

export type ClaimedVolume = ReplicaVolume & { claim: Claim };

export const isClaimed = (volume: ReplicaVolume): volume is ClaimedVolume => volume.claim !== undefined;

// These two are stored in the journal, and appear in JSON output.
const LARGER_THAN_ASKED = 'larger than the size asked for';
const NOT_BOUND = 'not bound to a volume yet';

export function requestedShapeOf(claim: ClaimTemplate): VolumeShape {
  return {
    size: claim.spec?.resources?.requests?.storage ?? '0',
    storageClass: classOf(claim),
    attributesClass: claim.spec?.volumeAttributesClassName || undefined,
  };
}

/** A PVC's size, StorageClass and VolumeAttributesClass, with the size that its disk really has. */
export function actualShapeOf(claim: Claim): VolumeShape {
  const asked = requestedShapeOf(claim);
  return diskSizeOf(claim) === requestOf(claim) ? asked : { ...asked, size: toQuantity(diskSizeOf(claim)) };
}

export const sameShape = (a: VolumeShape, b: VolumeShape): boolean =>
  bytesOf(a.size) === bytesOf(b.size) &&
  a.storageClass === b.storageClass &&
  a.attributesClass === b.attributesClass &&
  a.accessMode === b.accessMode &&
  bindingDifferences(a.binding, b.binding).length === 0;

type Shapes = Pick<VolumePlan, 'from' | 'to'>;

/** Adds the old and the new access mode to the change of a PVC or a volumeClaimTemplate, if they differ. */
export function withAccessMode<T extends Shapes>(change: T, claim: ClaimTemplate, accessMode: string | undefined): T {
  const present = accessModeOf(claim);
  if (accessMode === undefined || accessMode === present) return change;
  return { ...change, from: { ...change.from, accessMode: present }, to: { ...change.to, accessMode } };
}

/** The default. The planner may later turn it into a cold copy, or a restore from a VolumeSnapshot. */
export const COPY: VolumeAction = { action: 'copy', warm: true };

export function keep({ template, claimName, claim }: ClaimedVolume, reason?: string): VolumePlan {
  const from = actualShapeOf(claim);
  return { action: 'keep', reason, template, claim: claimName, from, to: from };
}

/** A VolumeAttributesClass belongs to one driver, so it is dropped if the new StorageClass has another. */
export function withClass(shape: VolumeShape, storageClass: string | undefined, classes: StorageClass[]): VolumeShape {
  if (storageClass === undefined || storageClass === shape.storageClass) return shape;
  const sameDriver = named(classes, storageClass)?.provisioner === named(classes, shape.storageClass)?.provisioner;
  return { ...shape, storageClass, attributesClass: sameDriver ? shape.attributesClass : undefined };
}

/** If the user may not list StorageClasses, this assumes yes, and the API server's dry run decides. */
export const allowsExpansion = (claim: Claim, { classes, unreadable }: ClusterState): boolean =>
  unreadable.includes('storageclasses') || named(classes, classOf(claim))?.allowVolumeExpansion === true;

/** A volume's goal, with an absolute size. */
export type VolumeTarget = Omit<VolumeGoal, 'size'> & { size?: string };

interface VolumeRequest {
  snapshot: ClusterState;
  goal: Goal;
  settings: Settings;
}

function sizeChange(claim: Claim, size: string | undefined): 'none' | 'grow' | 'shrink' {
  if (size === undefined) return 'none';
  if (bytesOf(size) > diskSizeOf(claim)) return 'grow';
  // A size between the PVC's request and what the provider rounded that up to is not a shrink.
  return bytesOf(size) < diskSizeOf(claim) && bytesOf(size) < requestOf(claim) ? 'shrink' : 'none';
}

/** Whether to copy to a new PV of the given size, when that lies between the PVC's request and the old PV's capacity. */
function overridesCapacity(
  { claim, volume }: ClaimedVolume,
  { size, storageClass }: VolumeTarget,
  settings: Settings,
): boolean {
  if (size === undefined || bytesOf(size) >= diskSizeOf(claim) || bytesOf(size) < requestOf(claim)) return false;
  // Nothing enforces the capacity of a statically provisioned PV, so going below it doesn't need --allow-shrink.
  const isOverstated = volume !== undefined && !isProvisioned(volume) && isFarLargerThanAsked(claim);
  if ((storageClass ?? classOf(claim)) !== classOf(claim)) return isOverstated || settings.allowShrink;
  // A PVC that already requests this size is left alone: the next PV that it gets may be just as oversized.
  return isOverstated && settings.allowShrink && bytesOf(size) !== requestOf(claim);
}

/** The cheapest way to bring one volume to the goal. Whether it is allowed is for the checks to say. */
export function planVolume(volume: ClaimedVolume, target: VolumeTarget, request: VolumeRequest): VolumePlan {
  const { snapshot, goal, settings } = request;
  const { size, fromClass } = target;
  const { claim } = volume;
  if (fromClass !== undefined && classOf(claim) !== fromClass) return keep(volume);
  if (claim.status?.phase !== 'Bound') return keep(volume, NOT_BOUND);

  const kept = keep(volume);
  const { from } = kept;
  const change = sizeChange(claim, size);
  const shrinks = (change === 'shrink' && settings.allowShrink) || overridesCapacity(volume, target, settings);
  const to = {
    ...withClass(from, target.storageClass, snapshot.classes),
    ...(size !== undefined && (change === 'grow' || shrinks) && { size }),
    ...(target.attributesClass !== undefined && { attributesClass: target.attributesClass }),
  };
  const by = (action: VolumeAction, shape = to): VolumePlan => ({
    ...action,
    template: kept.template,
    claim: kept.claim,
    from,
    to: shape,
  });

  const mayReplace =
    settings.allowCopy || goal.command === 'apply' || target.storageClass !== undefined || goal.strategy !== 'copy';
  const mustReplace = change === 'grow' && !allowsExpansion(claim, snapshot) && mayReplace;
  const replaced = withAccessMode(
    by(goal.strategy === 'rebuild' ? { action: 'rebuild' } : COPY),
    claim,
    target.accessMode,
  );
  if (to.storageClass !== from.storageClass || shrinks || mustReplace || replaced.to.accessMode) return replaced;
  if (change === 'grow') return by({ action: 'expand' });
  if (size !== undefined && change === 'none' && allowsExpansion(claim, snapshot)) {
    // The disk is big enough, but the PVC still requests less, or the filesystem has not grown yet.
    const lags = requestOf(claim) < bytesOf(size) || bytesOf(claim.status.capacity?.storage) < bytesOf(size);
    if (lags) return by({ action: 'expand' }, { ...to, size });
  }
  const applied = claim.status.currentVolumeAttributesClassName;
  if (
    target.attributesClass !== undefined &&
    (from.attributesClass !== to.attributesClass || applied !== to.attributesClass)
  ) {
    return { ...by({ action: 'modify' }), from: { ...from, attributesClass: applied } };
  }
  return keep(volume, change === 'shrink' ? LARGER_THAN_ASKED : undefined);
}
