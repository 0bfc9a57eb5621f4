// The parts of a summary that say what the cluster had when the command ended.

import { changeText, classText } from '../../model/change-text.ts';
import {
  downIn,
  observedIn,
  readyIn,
  type ObservedClaim,
  type RunResult,
  type SetResult,
} from '../../model/outcome.ts';
import type { TemplatePlan, VolumePlan } from '../../model/plan.ts';
import { bytesOf, formatSize } from '../../model/quantity.ts';
import { TRAITS } from '../../model/volume-methods.ts';
import { count, listOf } from '../../model/wording.ts';
import { qualifiedSetName, nameIn } from './changes.ts';

const isGrowing = ({ size, requested }: ObservedClaim): boolean => bytesOf(size) < bytesOf(requested);

/** Completes "3 volumes ...". Nothing, if its PVC isn't Bound. */
export function volumeOutcome(set: SetResult, volume: VolumePlan): string[] {
  if (volume.action === 'keep') return [];
  const { done } = TRAITS[volume.action];
  const claim = observedIn(set)?.claims.find(({ name }) => name === volume.claim);
  if (!claim) return [`${done} (${changeText(volume)})`];
  if (claim.phase !== 'Bound') return [];
  const size = (isGrowing(claim) ? claim.requested : claim.size) ?? volume.to.size;
  const change = changeText({ ...volume, to: { ...volume.to, size, storageClass: claim.storageClass } });
  const growth = volume.action === 'expand' ? 'set to grow at the next mount' : `${done}, but not yet expanded`;
  return [`${isGrowing(claim) ? growth : done} (${change})`];
}

export function templateOutcome(set: SetResult, change: TemplatePlan['claims'][number]): string {
  const found = observedIn(set)?.templates.find(({ name }) => name === change.template);
  return changeText(
    found ? { ...change, to: { ...change.to, size: found.size, storageClass: found.storageClass } } : change,
  );
}

export function stateTexts(result: RunResult): string[] {
  const { sets } = result;
  const seen = sets.flatMap((set) => observedIn(set) ?? []);
  const desired = seen.reduce((sum, each) => sum + each.desired, 0);
  const claims = sets.flatMap((set) =>
    (observedIn(set)?.claims ?? []).map((claim) => ({ ...claim, name: nameIn(result.scope, set, claim.name) })),
  );
  const bound = Map.groupBy(
    claims.filter(({ phase }) => phase === 'Bound'),
    ({ storageClass, size = '0' }) => `${classText(storageClass)}, ${formatSize(size)}`,
  );
  const unreadable = sets.filter(({ observed }) => observed === 'unreadable').map(qualifiedSetName);
  return [
    ...(seen.length > 0
      ? [`${seen.reduce((sum, each) => sum + readyIn(each), 0)} of ${count(desired, 'pod')} Ready`]
      : []),
    ...[...bound].map(([shape, group]) => `${count(group.length, 'PVC')} Bound: ${shape}`),
    ...claims.filter(({ phase }) => phase !== 'Bound').map(({ name, phase }) => `PVC ${name} is ${phase}`),
    ...(unreadable.length > 0 ? [`not verified: ${listOf(unreadable)} could not be read at the end`] : []),
  ];
}

export const downNames = (result: RunResult): string[] =>
  result.sets.flatMap((set) => downIn(set).map(({ name }) => nameIn(result.scope, set, name)));

export const downTexts = (result: RunResult): string[] =>
  result.sets.flatMap((set) =>
    downIn(set).map(
      ({ name, why, wasReady }) =>
        `${nameIn(result.scope, set, name)}${wasReady ? '' : ', as before this operation'}: ${why}`,
    ),
  );

export const leaderTexts = (result: RunResult): string[] =>
  result.sets.flatMap((set) => {
    const [before, after] = [set.plan?.leaders, observedIn(set)?.leaders].map(
      (names) => names && (listOf(names.toSorted()) || 'none'),
    );
    return before && after && before !== after
      ? `${result.scope === 'many' ? `${qualifiedSetName(set)}: ` : ''}${after}, was ${before}`
      : [];
  });
