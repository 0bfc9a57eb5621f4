import { named } from '../../../model/cluster-state.ts';
import { quirksOf } from '../../../model/drivers.ts';
import { WRITABLE_MODES } from '../../../model/goal.ts';
import { getsFreshVolume } from '../../../model/plan.ts';
import { accessModeOf } from '../../../model/replicas.ts';
import { hasProvisioner } from '../../../model/static-volumes.ts';
import { listOf } from '../../../model/wording.ts';
import type { Check, CheckInput, Verdict } from './check.ts';
import { claimNames, claimsWhere, type PlannedClaim } from './subject.ts';

const MANY = 'ReadWriteMany';

const modesOf = ({ plan, claim }: PlannedClaim): string[] =>
  (plan.to.accessMode ?? accessModeOf(claim))?.split(',') ?? [];

function doubtAbout({ snapshot }: CheckInput, { plan, claim }: PlannedClaim, modes: string[]): Verdict | undefined {
  const { classes, volumes } = snapshot;
  const { storageClass } = plan.to;
  const driver = named(classes, storageClass)?.provisioner;
  const forOneNode = 'If only one pod at a time mounts each PVC, run migrate with --access-mode ReadWriteOnce.';
  if (plan.action === 'copy' && !modes.some((mode) => WRITABLE_MODES.includes(mode))) {
    return { message: 'no copy can be written in that mode', fix: forOneNode };
  }
  const offering = volumes.filter(({ spec }) => modes.every((mode) => spec.accessModes?.includes(mode)));
  const isOffered = offering.some(({ spec }) => spec.storageClassName === storageClass);
  if (isOffered || !driver) return undefined;
  if (!hasProvisioner(named(classes, storageClass))) {
    const others = volumes.filter(({ spec }) => spec.storageClassName === storageClass);
    const offered = [...new Set(others.flatMap(({ spec }) => spec.accessModes ?? []))];
    const message = `the PVs of StorageClass ${storageClass} offer only ${listOf(offered)}`;
    return offered.length > 0 ? { message, fix: 'Run migrate with --access-mode set to one of those.' } : undefined;
  }
  if (!modes.includes(MANY)) return undefined;
  if (quirksOf(driver).filesystemOnOneNode && claim.spec.volumeMode !== 'Block') {
    return { message: `the driver ${driver} gives a filesystem to one node only`, fix: forOneNode };
  }
  const message = `no PV of StorageClass ${storageClass} has that access mode, and a StorageClass of block disks doesn't support it`;
  return { severity: 'warning', message, fix: forOneNode };
}

export const accessMode: Check = {
  id: 'access-mode',
  judge(subject) {
    const alike = Map.groupBy(claimsWhere(subject, getsFreshVolume), (each) =>
      JSON.stringify([each.plan.to.storageClass, modesOf(each), each.claim.spec.volumeMode]),
    );
    return [...alike.values()].flatMap((claims) => {
      const [first] = claims;
      const modes = first ? modesOf(first) : [];
      const doubt = first && modes.length > 0 && doubtAbout(subject, first, modes);
      if (!doubt) return [];
      const asked = `New volumes for ${listOf(claimNames(claims))} would be ${listOf(modes)}`;
      return { ...doubt, message: `${asked}, but ${doubt.message}.` };
    });
  },
};
