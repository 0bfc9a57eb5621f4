import { getsFreshVolume, isStaged, type VolumePlan } from '../../../model/plan.ts';
import { named } from '../../../model/snapshot.ts';
import { listOf } from '../../../model/wording.ts';
import type { Check, Subject } from './check.ts';
import { claimNames, claimsWhere, type PlannedClaim } from './subject.ts';

/** Drivers whose documentation lists VolumeAttributesClass. */
const MODIFY_IN_PLACE = ['ebs.csi.aws.com', 'pd.csi.storage.gke.io', 'disk.csi.azure.com'];

function newVolumesByClass(
  subject: Subject,
  matches: (volume: VolumePlan) => boolean,
): [string | undefined, PlannedClaim[]][] {
  const fresh = claimsWhere(subject, matches);
  return [...Map.groupBy(fresh, ({ plan }) => plan.to.storageClass)];
}

export const classMissing: Check = {
  id: 'class-missing',
  judge: (subject) =>
    newVolumesByClass(subject, getsFreshVolume)
      .filter(([name]) => !named(subject.snapshot.classes, name))
      .map(([name, claims]) => ({
        message: `New volumes for ${listOf(claimNames(claims))} need a class, and ${name ? `${name} no longer exists` : 'these have none'}.`,
        fix: 'Name one with migrate --to-class CLASS, which also takes --size and the flags of relocate.',
      })),
};

export const immediateBinding: Check = {
  id: 'immediate-binding',
  judge: (subject) =>
    newVolumesByClass(subject, ({ action }) => action === 'rebuild')
      .filter(([name]) => named(subject.snapshot.classes, name)?.volumeBindingMode === 'Immediate')
      .map(([name]) => ({
        message: `Class ${name} binds at once, so an empty volume may land where its pod can't run.`,
        fix: 'Use a class with volumeBindingMode: WaitForFirstConsumer, unless every node reaches these volumes.',
      })),
};

export const copyMayBeNeedless: Check = {
  id: 'copy-may-be-needless',
  judge(subject) {
    const { classes, attributesClasses = [] } = subject.snapshot;
    const driver = named(classes, subject.goal.storageClass)?.provisioner;
    const staysWithDriver = claimsWhere(subject, isStaged).some(
      ({ plan: { from, to } }) =>
        from.storageClass !== to.storageClass && named(classes, from.storageClass)?.provisioner === driver,
    );
    const isKnown = driver && MODIFY_IN_PLACE.includes(driver);
    if (!staysWithDriver || !(isKnown || attributesClasses.some(({ driverName }) => driverName === driver))) return [];
    return [
      {
        severity: 'info',
        message: `This copy may be needless: ${driver} can change a disk's type and speed in place.`,
        fix: 'If that is all that differs, migrate --to-attributes-class does it with no copy and no restart.',
      },
    ];
  },
};

export const attributesClass: Check = {
  id: 'attributes-class',
  judge({ snapshot, goal, replicas, plan }) {
    if (goal.attributesClass === undefined) return [];
    const fix = 'Use migrate --to-class, which copies the data.';
    const wanted = named(snapshot.attributesClasses ?? [], goal.attributesClass);
    if (!wanted) {
      return [{ message: `Kubernetes ${snapshot.serverVersion} here doesn't serve VolumeAttributesClass.`, fix }];
    }
    const changed = plan.replicas.flatMap(({ volumes }) => volumes).filter(({ action }) => action !== 'keep');
    const foreign = replicas
      .flatMap(({ volumes }) => volumes)
      .filter(({ claimName }) => changed.some(({ claim }) => claim === claimName))
      .filter(({ volume }) => volume && volume.spec.csi?.driver !== wanted.driverName)
      .map(({ claimName }) => claimName);
    if (foreign.length === 0) return [];
    return [
      { message: `${goal.attributesClass} is for ${wanted.driverName}, which doesn't serve ${listOf(foreign)}.`, fix },
    ];
  },
};
