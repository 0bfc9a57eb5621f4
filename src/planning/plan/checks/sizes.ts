import { named } from '../../../model/cluster-state.ts';
import { expansionOf, SMALLER_SIZE_NOTE } from '../../../model/expansion.ts';
import { bytesOf, formatSize, toQuantity } from '../../../model/quantity.ts';
import { requestOf } from '../../../model/replicas.ts';
import { listOf } from '../../../model/wording.ts';
import { selectTemplates } from '../selection.ts';
import { diskSizeOf } from '../sizes.ts';
import { allowsExpansion } from '../volumes.ts';
import type { Check, CheckInput } from './check.ts';
import { claimNames, claimsWhere, type PlannedClaim } from './subject.ts';

function chosenClaims(subject: CheckInput): PlannedClaim[] {
  const { plan, goal, snapshot } = subject;
  const templates = selectTemplates(snapshot.set, goal);
  const chosen = plan.replicas.filter(({ ordinal }) => goal.ordinals?.includes(ordinal) ?? true);
  const volumes = new Set(chosen.flatMap((replica) => replica.volumes));
  return claimsWhere(subject, (volume) => volumes.has(volume) && templates.includes(volume.template));
}

export const shrink: Check = {
  id: 'shrink',
  judge(subject) {
    const { plan, settings } = subject;
    if (plan.size === undefined || settings.allowShrink) return [];
    const size = bytesOf(plan.size);
    const claims = chosenClaims(subject);
    const larger = claims.filter(({ claim }) => size < diskSizeOf(claim) && size < requestOf(claim));
    if (larger.length === 0) return [];
    const sizes = listOf(larger.map(({ plan }) => `${plan.claim} (${formatSize(plan.from.size)})`).sort());
    const fix = 'To shrink by copying the data to smaller volumes, add --allow-shrink.';
    if (larger.length === claims.length) return [{ message: `${plan.size} is smaller than ${sizes}.`, fix }];
    return [{ severity: 'info', message: `Already larger than ${plan.size}, and left at that size: ${sizes}.`, fix }];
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
    const { plan, replicas, snapshot } = subject;
    if (plan.size === undefined) return [];
    const mounted = replicas.filter(({ pod }) => pod?.spec.nodeName).flatMap(({ volumes }) => volumes);
    return chosenClaims(subject)
      .filter(({ plan: { action } }) => action === 'expand' || action === 'keep')
      .filter(({ claim }) => requestOf(claim) !== bytesOf(plan.size))
      .flatMap(({ claim }) => {
        const { state, message } = expansionOf(claim, snapshot.claimEvents);
        const waitsForMount = state === 'node' && !mounted.some((volume) => volume.claim === claim);
        if (state === 'done' || state === 'rejected' || waitsForMount) return [];
        const wanted = toQuantity(requestOf(claim));
        return {
          message: `${claim.metadata.name} is still growing to ${wanted}${message ? `: ${message}` : '.'}`,
          fix:
            state === 'exhausted'
              ? `${SMALLER_SIZE_NOTE} Free up quota or space at the storage provider and finish with --size ${wanted}, or copy with migrate --to-class CLASS --size ${plan.size}.`
              : `Finish that first, with --size ${wanted}.`,
        };
      });
  },
};
