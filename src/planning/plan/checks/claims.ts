import { HOLD, isTemporary } from '../../../model/marks.ts';
import type { KubeObject } from '../../../model/objects.ts';
import { replacesVolume } from '../../../model/plan.ts';
import { claimNamesOf } from '../../../model/pods.ts';
import { PVC_PROTECTION } from '../../../model/replicas.ts';
import { listOf } from '../../../model/wording.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import type { Check } from './check.ts';
import { sharingOf } from './named-claims.ts';
import { claimNames, claimsWhere, willBeSkipped } from './subject.ts';

export const claimNotBound: Check = {
  id: 'claim-not-bound',
  judge(subject) {
    const unbound = claimsWhere(subject, (volume) => volume.action === 'keep' && volume.reason !== undefined).filter(
      ({ claim }) => claim.status?.phase !== 'Bound',
    );
    const renamed = Object.values(subject.plan.template?.set?.renames ?? {});
    const byNaming = Map.groupBy(
      unbound.filter(({ plan }) => !renamed.includes(plan.template)),
      ({ claim }) => !!claim.spec.volumeName,
    );
    return [...byNaming].map(([namesVolume, claims]) => ({
      severity: 'warning',
      message: `These PVCs are not bound to a PV, and are left unchanged: ${listOf(claimNames(claims))}.`,
      fix: !isStatefulSet(subject.plan.name)
        ? 'A Pending PVC holds no data. Delete it, and create it again as you want it.'
        : namesVolume
          ? "Each waits for the PV that it names. Don't delete it, or its replica gets an empty volume. If a rename is unfinished, finish that first."
          : 'A Pending PVC holds no data. Once the volumeClaimTemplate has changed, delete the PVC and its pod, and the StatefulSet creates them again.',
    }));
  },
};

export const claimTerminating: Check = {
  id: 'claim-terminating',
  judge({ plan, replicas, snapshot }) {
    const touched = plan.replicas
      .filter(({ restart, volumes }) => restart || volumes.some(replacesVolume))
      .filter((replica) => !willBeSkipped(snapshot, replica));
    const objects = replicas
      .filter(({ name }) => touched.some((replica) => replica.name === name))
      .flatMap(({ volumes }) => volumes.flatMap(({ claim, volume }) => [claim, volume]));
    return [snapshot.set, ...objects]
      .filter((object) => object?.metadata.deletionTimestamp)
      .map((object) => ({
        message: `${object?.kind} ${object?.metadata.name} is being deleted; stopping its pod would let that finish.`,
        fix: "If that isn't intended, set the PV's persistentVolumeReclaimPolicy to Retain before anything else.",
      }));
  },
};

export const claimShared: Check = {
  id: 'claim-shared',
  judge(subject) {
    const { plan, snapshot } = subject;
    const pods = snapshot.pods.filter((pod) => pod.metadata.namespace === plan.namespace && !isTemporary(pod));
    return plan.replicas.flatMap((replica) =>
      replica.volumes.filter(replacesVolume).flatMap(({ claim }) =>
        plan.namedClaims?.includes(claim)
          ? sharingOf(subject, claim)
          : pods
              .filter((pod) => pod.metadata.name !== replica.name && claimNamesOf(pod).includes(claim))
              .map(({ metadata, status }) => ({
                message: `Pod ${metadata.name} (${status?.phase}) also mounts PVC ${claim}.`,
                fix: 'Let that pod finish, and delete it. If a CronJob creates it, suspend the CronJob.',
              })),
      ),
    );
  },
};

export const foreignFinalizersOf = ({ metadata }: KubeObject): string[] =>
  (metadata.finalizers ?? []).filter((finalizer) => finalizer !== PVC_PROTECTION && finalizer !== HOLD);

export const claimFinalizer: Check = {
  id: 'claim-finalizer',
  judge: (subject) =>
    claimsWhere(subject, replacesVolume).flatMap(({ claim: { metadata } }) =>
      foreignFinalizersOf({ metadata }).map((finalizer) => ({
        message: `PVC ${metadata.name} has the finalizer ${finalizer}; its replica would stay down until that is removed.`,
        fix: 'Wait for the snapshot or clone that set it. Accept this only if its controller will remove the finalizer by itself.',
      })),
    ),
};

export const backup: Check = {
  id: 'backup',
  judge(subject) {
    if (claimsWhere(subject, replacesVolume).length === 0 || subject.plan.backups) return [];
    const message = 'Volumes will be replaced. The old ones are kept, but they are not a backup.';
    return [{ severity: 'info', message, fix: 'Have a recent backup before you go on.' }];
  },
};
