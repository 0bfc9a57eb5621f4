import { isFree } from '../../../model/hand-made.ts';
import type { Volume } from '../../../model/objects.ts';
import { getsFreshVolume, replacesVolume, volumesOf, type VolumePlan } from '../../../model/plan.ts';
import { classOfVolume } from '../../../model/replicas.ts';
import { named, namesOf } from '../../../model/snapshot.ts';
import { describeOverlap } from '../../../model/storage.ts';
import { listOf } from '../../../model/wording.ts';
import { lostVolumesOf } from '../lost-disks.ts';
import { withHostPathsTied } from '../placement/host-paths.ts';
import type { Check, Subject } from './check.ts';
import { claimsWhere } from './subject.ts';

const everyVolume = ({ snapshot, settings }: Subject): Volume[] => withHostPathsTied(snapshot, settings.accept).volumes;

/** The volumes that exist already, and that a new claim may be given. */
function spareVolumes({ plan, snapshot }: Subject, matches: (volume: VolumePlan) => boolean): Volume[] {
  const classes = volumesOf(plan).flatMap((volume) => (matches(volume) ? (volume.to.storageClass ?? []) : []));
  return snapshot.volumes.filter((volume) => isFree(volume) && classes.includes(classOfVolume(volume) ?? ''));
}

const overlaps = (volumes: Volume[], among: Volume[]): string[] =>
  volumes.flatMap((volume) => describeOverlap(volume, among) ?? []);

export const volumeOverlap: Check = {
  id: 'volume-overlap',
  judge(subject) {
    const all = everyVolume(subject);
    const kept = volumesOf(subject.plan).flatMap((plan) => ('volume' in plan && named(all, plan.volume)) || []);
    return overlaps([...spareVolumes(subject, getsFreshVolume), ...kept], all).map((overlap) => ({
      message: `${overlap}, and a replica may be put on it.`,
      fix: 'Give each PersistentVolume storage of its own. One that is set to Retain can be deleted with no loss of files.',
    }));
  },
};

export const storageShared: Check = {
  id: 'storage-shared',
  judge(subject) {
    const all = everyVolume(subject);
    const old = claimsWhere(subject, replacesVolume).flatMap(({ claim }) => named(all, claim.spec.volumeName) ?? []);
    const inUse = all.filter(({ status }) => status?.phase === 'Bound');
    return overlaps(old, inUse).map((overlap) => ({
      message: `${overlap}. What is written through that one after the final pass would not be in the copy.`,
      fix: 'Stop whatever writes there, and see that it need not follow the data.',
    }));
  },
};

export const rebuildUninspected: Check = {
  id: 'rebuild-uninspected',
  judge(subject) {
    const spare = namesOf(spareVolumes(subject, ({ action }) => action === 'rebuild'));
    if (spare.length === 0) return [];
    const hasLost = subject.replicas.some((replica) => lostVolumesOf(replica, subject.snapshot.nodes).length > 0);
    return [
      {
        message: `A rebuilt replica may start on ${listOf(spare)}, and wipe or adopt any files that are there.`,
        fix: hasLost
          ? 'See that they are empty.'
          : 'See that they are empty, or use the default --strategy copy, which looks first.',
      },
    ];
  },
};
