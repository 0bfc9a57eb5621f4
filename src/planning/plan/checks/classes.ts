import { isDeepStrictEqual } from 'node:util';
import { named, volumeBehind } from '../../../model/cluster-state.ts';
import type { VolumeAttributesClass, StorageClass } from '../../../model/objects.ts';
import { getsFreshVolume, isStaged, volumesOf, type VolumePlan } from '../../../model/plan.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { filesystemOf } from '../../../model/storage.ts';
import { listOf } from '../../../model/wording.ts';
import { volumeGoals } from '../selection.ts';
import type { Check, CheckInput } from './check.ts';
import { claimNames, claimsWhere, type PlannedClaim } from './subject.ts';

/** Drivers whose documentation lists VolumeAttributesClass. */
const MODIFY_IN_PLACE = ['ebs.csi.aws.com', 'pd.csi.storage.gke.io', 'disk.csi.azure.com'];

function newVolumesByClass(
  subject: CheckInput,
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
        message: `New volumes for ${listOf(claimNames(claims))} need a StorageClass, and ${name ? `${name} no longer exists` : 'these PVCs have none'}.`,
        fix: 'Name one with migrate --to-class CLASS, which also takes --size and the flags of relocate.',
      })),
};

export const immediateBinding: Check = {
  id: 'immediate-binding',
  judge: (subject) =>
    newVolumesByClass(subject, ({ action }) => action === 'rebuild')
      .filter(([name]) => named(subject.snapshot.classes, name)?.volumeBindingMode === 'Immediate')
      .map(([name]) => ({
        message: `StorageClass ${name} has volumeBindingMode: Immediate, so a new PV may be created where its pod can't run.`,
        fix: 'Use a StorageClass with volumeBindingMode: WaitForFirstConsumer, unless every node can mount its PVs.',
      })),
};

/** The parameters of those drivers that set a disk's type, speed or tags. */
const TYPE_AND_SPEED = /^(type|skuname|storageaccounttype|tags|labels|tagspecification_\w+)$|iops|throughput|mbps/i;

/** What a StorageClass says of a disk that can't be changed in place, such as its encryption, key and filesystem. */
function fixedParameters(
  storageClass: StorageClass,
  attributesClasses: VolumeAttributesClass[],
): Record<string, string> {
  const mutable = attributesClasses.flatMap(({ parameters = {} }) => Object.keys(parameters));
  const fixed = Object.entries(storageClass.parameters ?? {}).filter(
    ([key, value]) => !TYPE_AND_SPEED.test(key) && !mutable.includes(key) && !/fstype$/i.test(key) && value !== 'false',
  );
  return { ...Object.fromEntries(fixed), fstype: filesystemOf(storageClass)?.toLowerCase() ?? 'ext4' };
}

export const copyMayBeNeedless: Check = {
  id: 'copy-may-be-needless',
  judge({ plan, goal, snapshot: { classes, attributesClasses = [] } }) {
    const target = named(classes, volumesOf(plan).find(isStaged)?.to.storageClass);
    if (!target || !goal.volumes) return [];
    const driver = target.provisioner;
    const ofDriver = attributesClasses.filter(({ driverName }) => driverName === driver);
    if (!MODIFY_IN_PLACE.includes(driver) && ofDriver.length === 0) return [];
    const changesOnlyTypeOrSpeed = ({ from, to }: VolumePlan): boolean => {
      const source = named(classes, from.storageClass);
      return (
        source !== target &&
        to.storageClass === target.metadata.name &&
        source?.provisioner === driver &&
        bytesOf(to.size) >= bytesOf(from.size) &&
        to.accessMode === undefined &&
        isDeepStrictEqual(fixedParameters(source, ofDriver), fixedParameters(target, ofDriver))
      );
    };
    const copied = plan.replicas.filter(({ volumes }) => volumes.some(isStaged));
    const isNeedless = copied.every(({ to, volumes }) => !to && volumes.filter(isStaged).every(changesOnlyTypeOrSpeed));
    if (copied.length === 0 || !isNeedless) return [];
    return [
      {
        severity: 'info',
        message: `This copy may be needless: the driver ${driver} can change a disk's type and speed in place.`,
        fix: 'If that is all you need, migrate --to-attributes-class does it with no copy and no restart.',
      },
    ];
  },
};

export const attributesClass: Check = {
  id: 'attributes-class',
  judge({ snapshot, goal, plan }) {
    const fix = 'Use migrate --to-class, which copies the data.';
    const driverAfter = (volume: VolumePlan): string | undefined =>
      getsFreshVolume(volume)
        ? named(snapshot.classes, volume.to.storageClass)?.provisioner
        : volumeBehind(snapshot, volume.claim)?.spec.csi?.driver;
    return [...volumeGoals(snapshot, goal)].flatMap(([name, { attributesClass: className }]) => {
      if (className === undefined) return [];
      const wanted = named(snapshot.attributesClasses ?? [], className);
      if (!wanted)
        return { message: `Kubernetes ${snapshot.serverVersion} here doesn't serve VolumeAttributesClass.`, fix };
      const foreign = volumesOf(plan)
        .filter(
          ({ template, action, claim }) => template === name && action !== 'keep' && volumeBehind(snapshot, claim),
        )
        .filter((volume) => driverAfter(volume) !== wanted.driverName)
        .map(({ claim }) => claim)
        .sort();
      const message = `VolumeAttributesClass ${className} is for the driver ${wanted.driverName}, which is not the driver of ${listOf(foreign)}.`;
      return foreign.length > 0 ? { message, fix } : [];
    });
  },
};
