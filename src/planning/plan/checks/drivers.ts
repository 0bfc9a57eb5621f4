import { named, volumeBehind } from '../../../model/cluster-state.ts';
import { quirksOf } from '../../../model/drivers.ts';
import type { StorageClass } from '../../../model/objects.ts';
import { isStaged, volumesOf, type VolumePlan } from '../../../model/plan.ts';
import { listOf } from '../../../model/wording.ts';
import { OWNERS_LOST } from '../../../mover/spec/pod.ts';
import type { Check, CheckInput, Verdict } from './check.ts';

function targetClasses({ plan, snapshot }: CheckInput, matches: (volume: VolumePlan) => boolean): StorageClass[] {
  const names = new Set(volumesOf(plan).flatMap((volume) => (matches(volume) ? volume.to.storageClass : [])));
  return [...names].flatMap((name) => named(snapshot.classes, name) ?? []);
}

export const ownersLost: Check = {
  id: OWNERS_LOST,
  judge: (subject) =>
    targetClasses(subject, ({ action }) => action === 'copy')
      .filter(({ provisioner, parameters = {} }) => quirksOf(provisioner).forcesOwner?.(parameters))
      .map(({ metadata }) => ({
        severity: 'warning',
        message: `StorageClass ${metadata.name} gives every file the same owner. The copy will fail at the first file that has another owner.`,
        fix: `If the application doesn't depend on who owns its files, add --accept ${OWNERS_LOST}.`,
      })),
};

export const mountChangesRoot: Check = {
  id: 'mount-changes-root',
  judge({ plan, snapshot }) {
    const warm = volumesOf(plan).filter((volume) => volume.action === 'copy' && volume.warm);
    const byMode = Map.groupBy(warm, ({ claim }) => quirksOf(volumeBehind(snapshot, claim)?.spec.csi?.driver).rootMode);
    return [...byMode].flatMap(([mode, volumes]): Verdict[] => {
      const claims = listOf(volumes.map(({ claim }) => claim));
      const message = `The driver gives the root directory of ${claims} the mode ${mode} when a mover pod mounts it, while the replica runs.`;
      return mode ? [{ severity: 'warning', message, fix: 'If that would disturb the application, add --cold.' }] : [];
    });
  },
};

const CLAIM_NAME = /\$\{(\.PVC|pvc)\.(metadata\.)?name\}|\{\{[^}]*\.PVC\.?Name\b/i;

export const stagingName: Check = {
  id: 'staging-name',
  judge: (subject) =>
    targetClasses(subject, isStaged).flatMap(({ metadata, parameters = {} }): Verdict[] => {
      const keys = Object.keys(parameters).filter((key) => CLAIM_NAME.test(parameters[key] ?? ''));
      if (keys.length === 0) return [];
      const message = `StorageClass ${metadata.name} builds ${listOf(keys)} from the PVC's name. For a new PV, that will be the name of a temporary staging PVC, such as data-db-0-1a2b3c4d5e-new.`;
      if (!keys.some((key) => /secret/i.test(key))) return [{ severity: 'info', message, fix: '' }];
      return [
        {
          message,
          fix: "No Secret with that name exists. Use a StorageClass that takes the Secret's name from an annotation of the PVC.",
        },
      ];
    }),
};
