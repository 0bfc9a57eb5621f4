import { named, namesOf } from '../../../model/cluster-state.ts';
import type { Volume } from '../../../model/objects.ts';
import { getsFreshVolume, replacesVolume, volumesOf, type VolumePlan } from '../../../model/plan.ts';
import { classOfVolume } from '../../../model/replicas.ts';
import { isFree } from '../../../model/static-volumes.ts';
import { describeOverlap } from '../../../model/storage.ts';
import { listOf } from '../../../model/wording.ts';
import { lostVolumesOf } from '../lost-disks.ts';
import { withHostPathAffinity } from '../placement/host-paths.ts';
import type { Check, CheckInput } from './check.ts';
import { claimsWhere } from './subject.ts';

const everyVolume = ({ snapshot, settings }: CheckInput): Volume[] =>
  withHostPathAffinity(snapshot, settings.accept).volumes;

/** The existing free PVs that a new PVC could be bound to. */
function spareVolumes({ plan, snapshot }: CheckInput, matches: (volume: VolumePlan) => boolean): Volume[] {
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
      fix: 'Give each PV storage of its own. A PV whose reclaim policy is Retain can be deleted without losing its files.',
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
      message: `${overlap}. What is written through the other PV after the final pass would not be in the copy.`,
      fix: 'Stop whatever writes there, and make sure that it does not need the data on the new PV.',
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
        message: `A rebuilt replica may start on the existing PV ${listOf(spare)}, and wipe or use any files that are there.`,
        fix: hasLost
          ? 'Make sure that those PVs are empty.'
          : 'Make sure that those PVs are empty, or use the default --strategy copy, which checks that first.',
      },
    ];
  },
};
