import { named, volumeBehind } from '../../../model/cluster-state.ts';
import type { Finding } from '../../../model/finding.ts';
import { FORMER_POLICY } from '../../../model/marks.ts';
import type { Claim, PodSpec, Volume } from '../../../model/objects.ts';
import { getsFreshVolume, isStaged, replacesVolume, type VolumePlan } from '../../../model/plan.ts';
import { containersWritingTo } from '../../../model/pods.ts';
import { classOfVolume } from '../../../model/replicas.ts';
import { hasProvisioner } from '../../../model/static-volumes.ts';
import { filesystemOf, isProvisioned } from '../../../model/storage.ts';
import { TRAITS } from '../../../model/volume-methods.ts';
import { listOf } from '../../../model/wording.ts';
import type { Check, CheckInput } from './check.ts';
import { claimNames, claimsWhere, newVolumeOf } from './subject.ts';

// How a replica's new volume would behave differently from its old one.

/** What is known of a PV, or of the one that a StorageClass will provision. */
interface VolumeTraits {
  /** Set only for a disk. A network share or a host directory has no filesystem of its own. */
  filesystem?: string;
  isDirectory: boolean;
  /** Whether the kubelet applies a pod's fsGroup to it. */
  appliesFsGroup?: boolean;
}

interface Replacement {
  plan: VolumePlan;
  pod: PodSpec;
  old: VolumeTraits;
  next: VolumeTraits;
}

function csiTraits(
  { snapshot }: CheckInput,
  driver: string,
  filesystem: string | undefined,
  accessModes: string[] = [],
): VolumeTraits {
  const policy = named(snapshot.csiDrivers ?? [], driver)?.spec.fsGroupPolicy;
  const isForOneNode = accessModes.some((mode) => mode.startsWith('ReadWriteOnce'));
  const appliesFsGroup = policy === 'File' || (policy !== 'None' && !!filesystem && isForOneNode);
  return { filesystem: filesystem?.toLowerCase() || undefined, isDirectory: false, appliesFsGroup };
}

function traitsOf(subject: CheckInput, { spec }: Volume): VolumeTraits {
  if (spec.csi) return csiTraits(subject, spec.csi.driver, spec.csi.fsType, spec.accessModes);
  if (spec.nfs ?? spec.hostPath ?? spec.cephfs ?? spec.azureFile ?? spec.glusterfs)
    return { isDirectory: true, appliesFsGroup: false };
  const disk =
    spec.local ??
    spec.awsElasticBlockStore ??
    spec.gcePersistentDisk ??
    spec.azureDisk ??
    spec.cinder ??
    spec.rbd ??
    spec.iscsi;
  return { filesystem: disk?.fsType?.toLowerCase(), isDirectory: false, appliesFsGroup: true };
}

/** Before the new PV exists, another PV of its StorageClass shows what it will be like, or else the parameters do. */
function expectedTraits(subject: CheckInput, plan: VolumePlan, claim: Claim): VolumeTraits {
  const { classes, volumes } = subject.snapshot;
  const itsClass = named(classes, plan.to.storageClass);
  const sample = volumes.find(
    (volume) =>
      isProvisioned(volume) && classOfVolume(volume) === plan.to.storageClass && volume.spec.volumeMode !== 'Block',
  );
  const accessModes = plan.to.accessMode?.split(',') ?? claim.spec.accessModes;
  const filesystem = itsClass && filesystemOf(itsClass);
  if (itsClass && filesystem) return csiTraits(subject, itsClass.provisioner, filesystem, accessModes);
  return sample ? traitsOf(subject, { ...sample, spec: { ...sample.spec, accessModes } }) : { isDirectory: false };
}

/** Empty for a rollback, which returns to a kind of volume that the replica has already run on. */
function replacementsIn(subject: CheckInput): Replacement[] {
  const { snapshot } = subject;
  const pod = snapshot.set.spec.template.spec;
  return claimsWhere(subject, getsFreshVolume).flatMap(({ plan, claim }) => {
    const [old, next] = [volumeBehind(snapshot, plan.claim), newVolumeOf(subject, plan)];
    if (!pod || !old || subject.plan.undoes || claim.spec.volumeMode === 'Block') return [];
    return {
      plan,
      pod,
      old: traitsOf(subject, old),
      next: next ? traitsOf(subject, next) : expectedTraits(subject, plan, claim),
    };
  });
}

const claimsIn = (replacements: Replacement[]): string => listOf(replacements.map(({ plan }) => plan.claim).sort());

export const fsGroup: Check = {
  id: 'fs-group',
  judge(subject) {
    const group = subject.snapshot.set.spec.template.spec?.securityContext?.fsGroup;
    const affected = replacementsIn(subject).filter(
      ({ plan, old, next }) => isStaged(plan) && old.appliesFsGroup === false && next.appliesFsGroup !== false,
    );
    if (group === undefined || affected.length === 0) return [];
    const isCertain = affected.some(({ next }) => next.appliesFsGroup);
    return [
      {
        severity: isCertain ? 'error' : 'warning',
        message: `fsGroup ${group} is ignored on the present volume of ${claimsIn(affected)}. On the new one, the kubelet ${isCertain ? 'will' : 'may'} give every file that group and make it group-writable at each start. PostgreSQL, for one, then refuses to start.`,
        fix: 'Remove fsGroup from the pod template, or check that the application starts with those permissions.',
      },
    ];
  },
};

export const fsType: Check = {
  id: 'fs-type',
  judge(subject) {
    const changed = replacementsIn(subject).filter(
      // A method that can't change the filesystem refuses that in its own check, which can't be accepted.
      ({ plan, old, next }) =>
        !TRAITS[plan.action].keepsFilesystem && old.filesystem && next.filesystem && old.filesystem !== next.filesystem,
    );
    return [...Map.groupBy(changed, ({ old, next }) => `from ${old.filesystem} to ${next.filesystem}`)].map(
      ([change, same]) => ({
        message: `The filesystem of ${claimsIn(same)} would change ${change}. Some applications need a certain one, as ScyllaDB needs XFS.`,
        fix: 'To keep it, use a StorageClass that sets csi.storage.k8s.io/fstype.',
      }),
    );
  },
};

const mountsRoot = (pod: PodSpec, template: string): boolean =>
  containersWritingTo(pod, template).some(({ volumeMounts = [] }) =>
    volumeMounts.some(({ name, subPath, subPathExpr }) => name === template && !subPath && !subPathExpr),
  );

export const lostFound: Check = {
  id: 'lost-found',
  judge(subject) {
    const isExt = ({ filesystem }: VolumeTraits): boolean => filesystem?.startsWith('ext') ?? false;
    const affected = replacementsIn(subject).filter(
      ({ plan, pod, old, next }) =>
        (old.isDirectory || (old.filesystem && !isExt(old))) && isExt(next) && mountsRoot(pod, plan.template),
    );
    const rebuilt = affected.filter(({ plan }) => !isStaged(plan));
    const effect = 'Kafka, initdb and MySQL refuse a data directory that has one.';
    const fix = 'Keep the data in a subdirectory of the volume, or use a StorageClass with XFS.';
    if (rebuilt.length > 0)
      return [
        {
          message: `${claimsIn(rebuilt)} would have a lost+found directory, which the present volume lacks. ${effect}`,
          fix,
        },
      ];
    if (affected.length === 0 || !subject.plan.template) return [];
    return [
      {
        severity: 'info',
        message: `The copies get no lost+found directory, but a replica that you add later will have one. ${effect}`,
        fix,
      },
    ];
  },
};

export const reclaimPolicy: Check = {
  id: 'reclaim-policy',
  judge(subject) {
    const { snapshot } = subject;
    const retained = claimsWhere(subject, getsFreshVolume).filter(({ plan }) => {
      const [old, itsClass] = [volumeBehind(snapshot, plan.claim), named(snapshot.classes, plan.to.storageClass)];
      const policy = old?.metadata.annotations?.[FORMER_POLICY] ?? old?.spec.persistentVolumeReclaimPolicy;
      return policy === 'Retain' && hasProvisioner(itsClass) && itsClass?.reclaimPolicy !== 'Retain';
    });
    return [...Map.groupBy(retained, ({ plan }) => plan.to.storageClass)].map(([name, claims]) => ({
      severity: 'info',
      message: `The reclaim policy of ${listOf(claimNames(claims))} is Retain, and will be on the new PVs too. StorageClass ${name} says Delete, which a replica that you add later will get.`,
      fix: '',
    }));
  },
};

const STAND_IN_FIX =
  'Deleting a PVC could delete its disk. In a virtual cluster, turn on the syncing of real PersistentVolumes first.';

/** The finding for a PV whose reclaim policy is changed back after we set it to Retain. */
export const retainUndone = ({ metadata }: Volume): Finding => ({
  id: 'stand-in-volume',
  severity: 'error',
  message: `Something in the cluster changes the reclaim policy of PV ${metadata.name} back from Retain.`,
  fix: 'Deleting its PVC would delete its disk. Exempt this PV from that webhook or controller for the run.',
});

export const standInVolume: Check = {
  id: 'stand-in-volume',
  judge(subject) {
    const isStandIn = (volume: Volume | undefined): boolean =>
      volume?.metadata.labels?.['vcluster.loft.sh/fake-pv'] === 'true' || volume?.spec.flexVolume?.driver === 'fake';
    const claims = claimsWhere(subject, replacesVolume).filter(
      ({ plan }) => isStandIn(volumeBehind(subject.snapshot, plan.claim)) || isStandIn(newVolumeOf(subject, plan)),
    );
    if (claims.length === 0) return [];
    const message = `The PV of ${listOf(claimNames(claims))} is only a placeholder in a virtual cluster, so setting it to Retain doesn't protect the real disk.`;
    return [{ message, fix: STAND_IN_FIX }];
  },
};
