import { named } from '../../../model/cluster-state.ts';
import { getsFreshVolume, requestedSizeOf } from '../../../model/plan.ts';
import { bytesOf, formatSize } from '../../../model/quantity.ts';
import { capacityOf, classOfVolume, requestOf } from '../../../model/replicas.ts';
import { formatSelector, requirementsOf } from '../../../model/selectors.ts';
import { isFarLargerThanAsked, isFree, type VolumeRequest } from '../../../model/static-volumes.ts';
import { count, listOf } from '../../../model/wording.ts';
import { unserved, staticPvRequestsOf, withNoWayBack } from '../free-volumes.ts';
import type { Check } from './check.ts';
import { claimsWhere } from './subject.ts';

const describeNeed = ({ bytes, accessModes = [], volumeMode, attributesClass, selector }: VolumeRequest): string =>
  [
    `at least ${formatSize(bytes)}`,
    ...accessModes,
    ...(volumeMode === 'Block' ? ['volumeMode Block'] : []),
    ...(attributesClass ? [`VolumeAttributesClass ${attributesClass}`] : []),
    ...(selector ? [`labelled ${formatSelector(requirementsOf(selector))}`] : []),
  ].join(', ');

export const freeVolumes: Check = {
  id: 'free-volumes',
  judge({ plan, snapshot }) {
    // The check class-missing reports a StorageClass that doesn't exist.
    const wanted = staticPvRequestsOf(plan, snapshot).filter(({ need }) => named(snapshot.classes, need.className));
    return [...Map.groupBy(wanted, ({ need }) => need.className)].flatMap(([name, claims]) => {
      const lacking = unserved(claims);
      if (lacking.length === 0) return [];
      const free = snapshot.volumes.filter((volume) => isFree(volume) && classOfVolume(volume) === name).length;
      const fitting = claims.length - lacking.length;
      const misfits = free > fitting ? ` (of ${free} that are free)` : '';
      const needs = [...new Set(lacking.map(({ need }) => describeNeed(need)))].join('; ');
      return {
        message: `StorageClass ${name} has no provisioner. This needs ${count(claims.length, 'free PV')}, and it has ${fitting} that would fit${misfits}.`,
        fix: `Create ${count(lacking.length, 'more PV')} of that StorageClass (${needs}), or select fewer replicas with --replica.`,
      };
    });
  },
};

export const onlyDiscardUndoes: Check = {
  id: 'no-copy-back',
  judge({ plan, snapshot }) {
    if (plan.undo !== 'discard-writes') return [];
    const lacking = withNoWayBack(plan, snapshot);
    const hasClass = lacking.every(({ need }) => named(snapshot.classes, need.className));
    const why = hasClass
      ? 'the old StorageClass has no provisioner and too few free PVs'
      : 'there is no StorageClass to provision one';
    return [
      {
        severity: 'warning',
        message: `Only rollback --discard-writes can undo this. To keep the writes, ${listOf(lacking.map(({ claim }) => claim).sort())} would need another PV like the old one, and ${why}.`,
        fix: hasClass
          ? 'A plain rollback works once each PVC has a free PV of that StorageClass where its replica runs now.'
          : '',
      },
    ];
  },
};

export const volumeOversized: Check = {
  id: 'volume-oversized',
  judge(subject) {
    const oversized = claimsWhere(subject, getsFreshVolume).filter(
      ({ plan, claim }) =>
        isFarLargerThanAsked(claim) &&
        bytesOf(plan.to.size) === capacityOf(claim) &&
        plan.to.size !== requestedSizeOf(subject.plan, plan.template),
    );
    if (oversized.length === 0) return [];
    const gaps = oversized.map(
      ({ plan, claim }) =>
        `${plan.claim} asks for ${formatSize(requestOf(claim))} and would get ${formatSize(plan.to.size)}`,
    );
    const { command } = subject.goal;
    const how =
      command === 'rollback'
        ? 'add --size SIZE'
        : `${command === 'migrate' || command === 'resize' ? 'give' : 'use migrate with'} --size SIZE --allow-shrink`;
    return [
      {
        severity: 'warning',
        message: `Each new PV gets the capacity of the old PV, which is far more than its PVC requests: ${listOf(gaps.sort())}.`,
        fix: `To choose the size, ${how}. Whether the data fits is measured before the replica is put on it.`,
      },
    ];
  },
};
