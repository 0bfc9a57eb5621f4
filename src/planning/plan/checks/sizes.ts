import { named } from '../../../model/cluster-state.ts';
import { expansionOf, SMALLER_SIZE_NOTE } from '../../../model/expansion.ts';
import { requestedSizeOf } from '../../../model/plan.ts';
import { bytesOf, formatSize, toQuantity } from '../../../model/quantity.ts';
import { requestOf, templatesOf } from '../../../model/replicas.ts';
import { listOf } from '../../../model/wording.ts';
import { volumeGoals } from '../selection.ts';
import { diskSizeOf } from '../sizes.ts';
import { allowsExpansion } from '../volumes.ts';
import type { Check, CheckInput, Verdict } from './check.ts';
import { claimNames, claimsWhere, type PlannedClaim } from './subject.ts';

/** Each volume that the goal gives a size, with its PVCs in the chosen replicas. */
function sizedVolumes(subject: CheckInput): { name: string; size: string; claims: PlannedClaim[] }[] {
  const { plan, goal, snapshot } = subject;
  const chosen = plan.replicas.filter(({ ordinal }) => goal.ordinals?.includes(ordinal) ?? true);
  const volumes = new Set(chosen.flatMap((replica) => replica.volumes));
  return [...volumeGoals(snapshot, goal).keys()].flatMap((name) => {
    const size = requestedSizeOf(plan, name);
    const claims = claimsWhere(subject, (volume) => volumes.has(volume) && volume.template === name);
    return size === undefined ? [] : { name, size, claims };
  });
}

export const shrink: Check = {
  id: 'shrink',
  judge(subject) {
    const { goal, settings, snapshot } = subject;
    return (settings.allowShrink ? [] : sizedVolumes(subject)).flatMap(({ name, size, claims }): Verdict[] => {
      const larger = claims.filter(
        ({ claim }) => bytesOf(size) < diskSizeOf(claim) && bytesOf(size) < requestOf(claim),
      );
      if (larger.length === 0) return [];
      const sizes = listOf(larger.map(({ plan }) => `${plan.claim} (${formatSize(plan.from.size)})`).sort());
      const fix = 'To shrink by copying the data to smaller volumes, add --allow-shrink.';
      // PVCs are often expanded beyond their template. A manifest asks for a shrink only if it lowers the template's size.
      const template = goal.set && templatesOf(snapshot.set).find(({ metadata }) => metadata?.name === name);
      const isShrink = larger.length === claims.length && (!template || bytesOf(size) < requestOf(template));
      if (isShrink) return [{ message: `${size} is smaller than ${sizes}.`, fix }];
      return [{ severity: 'info', message: `Already larger than ${size}, and left at that size: ${sizes}.`, fix }];
    });
  },
};

export const classCannotExpand: Check = {
  id: 'class-cannot-expand',
  judge(subject) {
    const { snapshot } = subject;
    const stuck = claimsWhere(subject, ({ action }) => action === 'expand').filter(
      ({ claim }) => !allowsExpansion(claim, snapshot),
    );
    return [...Map.groupBy(stuck, ({ plan }) => plan.from.storageClass)].map(([name, claims]) => {
      const cannot = `${listOf(claimNames(claims))} can't grow in place`;
      if (name && named(snapshot.classes, name)) {
        return {
          message: `${cannot}: StorageClass ${name} doesn't allow expansion.`,
          fix: 'Add --allow-copy to copy the data to larger volumes, or set allowVolumeExpansion if the driver can do it.',
        };
      }
      return {
        message: `${cannot}: ${name ? `StorageClass ${name} no longer exists` : 'there is no StorageClass'}.`,
        fix: '--allow-copy needs a StorageClass to provision the larger PVs: use migrate --to-class CLASS --size SIZE.',
      };
    });
  },
};

export const resizeInProgress: Check = {
  id: 'resize-in-progress',
  judge(subject) {
    const { replicas, snapshot } = subject;
    const mounted = replicas.filter(({ pod }) => pod?.spec.nodeName).flatMap(({ volumes }) => volumes);
    return sizedVolumes(subject)
      .flatMap(({ size, claims }) => claims.map((each) => ({ ...each, size })))
      .filter(({ plan: { action } }) => action === 'expand' || action === 'keep')
      .filter(({ claim, size }) => requestOf(claim) !== bytesOf(size))
      .flatMap(({ claim, size }) => {
        const { state, message } = expansionOf(claim, snapshot.claimEvents);
        const waitsForMount = state === 'node' && !mounted.some((volume) => volume.claim === claim);
        if (state === 'done' || state === 'rejected' || waitsForMount) return [];
        const wanted = toQuantity(requestOf(claim));
        return {
          message: `${claim.metadata.name} is still growing to ${wanted}${message ? `: ${message}` : '.'}`,
          fix:
            state === 'exhausted'
              ? `${SMALLER_SIZE_NOTE} Free up quota or space at the storage provider and finish with --size ${wanted}, or copy with migrate --to-class CLASS --size ${size}.`
              : `Finish that first, with --size ${wanted}.`,
        };
      });
  },
};
