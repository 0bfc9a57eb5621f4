// What a rename knows about its two names, and which PVCs each of them uses.
import { named, type Topology } from '../../../model/cluster-state.ts';
import type { Address } from '../../../model/command-line.ts';
import type {
  Claim,
  ClaimTemplate,
  CronJob,
  Pod,
  PodDisruptionBudget,
  PodSpec,
  ResourceQuota,
  Service,
  StatefulSet,
} from '../../../model/objects.ts';
import { claimNamesOf, isFinished } from '../../../model/pods.ts';
import { hasPods, type PodOwner, type RenameTarget } from '../../../model/rename.ts';
import { claimNameOf, namedClaimsOf, ordinalAfter, templatesOf } from '../../../model/replicas.ts';
import { describeWorkload, objectNameOf, workloadName, workloadOfPod } from '../../../model/workload.ts';

/** One name of a rename, and the objects in its namespace. */
export interface RenameSide extends RenameTarget {
  /** Absent for a PVC, and for a workload that doesn't exist. */
  workload?: PodOwner;
  pods: Pod[];
  claims: Claim[];
  /** The namespace's other StatefulSets and Deployments. */
  neighbours: PodOwner[];
  cronJobs: CronJob[];
  services: Service[];
  budgets: PodDisruptionBudget[];
  quotas: ResourceQuota[];
}

export interface RenameSides {
  source: RenameSide;
  target: RenameSide;
  topology: Topology;
  connectionFlags: Address['connectionFlags'];
}

/** A volume of a workload's pods: a volumeClaimTemplate, or one PVC that is mounted by name. */
export type PodVolume = { name: string } & ({ template: ClaimTemplate } | { claimName: string });

/** A Deployment reads like a StatefulSet that has no volumeClaimTemplates, ordinals or retention policy. */
export const asSet = (workload: PodOwner): StatefulSet => workload as StatefulSet;

export const nameOfWorkload = ({ kind, metadata }: PodOwner): string =>
  workloadName(kind === 'Deployment' ? 'deployment' : 'statefulset', metadata.name);

export const firstOrdinalOf = (workload: PodOwner | undefined): number =>
  (workload && asSet(workload).spec.ordinals?.start) ?? 0;

export const podSpecOf = (workload: PodOwner | undefined): PodSpec =>
  workload?.spec.template.spec ?? { containers: [] };

export function podVolumesOf(side: RenameSide): PodVolume[] {
  const { name, workload } = side;
  if (!hasPods(side)) return [{ name: '', claimName: objectNameOf(name) }];
  if (!workload) return [];
  return [
    ...templatesOf(asSet(workload)).map((template) => ({ name: template.metadata?.name ?? '', template })),
    ...namedClaimsOf(asSet(workload)).map(({ template, claimName }) => ({ name: template, claimName })),
  ];
}

/** The PVC of the replica at `index`, which counts from the workload's first ordinal. Undefined if it can have none. */
export function claimNameAt(side: RenameSide, volume: PodVolume, index: number): string | undefined {
  if ('claimName' in volume) return index === 0 ? volume.claimName : undefined;
  const ordinal = firstOrdinalOf(side.workload) + index;
  return ordinal < 0 ? undefined : claimNameOf(volume.name, side.name, ordinal);
}

/** The PVCs that exist for a volume, those of scaled-down replicas too. */
export function claimsOf(side: RenameSide, volume: PodVolume): { index: number; claim: Claim }[] {
  if ('claimName' in volume) {
    const claim = named(side.claims, volume.claimName);
    return claim ? [{ index: 0, claim }] : [];
  }
  return side.claims
    .flatMap((claim) => {
      const ordinal = ordinalAfter(`${volume.name}-${side.name}`, claim.metadata.name);
      return ordinal === undefined ? [] : { index: ordinal - firstOrdinalOf(side.workload), claim };
    })
    .sort((a, b) => a.index - b.index);
}

export const ownPodsOf = ({ name, pods }: Pick<RenameSide, 'name' | 'pods'>): Pod[] =>
  pods.filter((pod) => workloadOfPod(pod) === name);

/** A finished pod keeps its volumes only while it is being deleted. */
export const mayHaveMounted = (pod: Pod, claimName: string): boolean =>
  claimNamesOf(pod).includes(claimName) && (!isFinished(pod) || pod.metadata.deletionTimestamp !== undefined);

/** Whatever else mounts this PVC, or would: workloads, CronJobs and pods. `name` is set if the commands take it. */
export function otherUsersOf(side: RenameSide, claimName: string): { label: string; name?: string }[] {
  const mounts = (workload: PodOwner): boolean =>
    podVolumesOf({ ...side, name: nameOfWorkload(workload), workload }).some((volume) =>
      'claimName' in volume
        ? volume.claimName === claimName
        : ordinalAfter(`${volume.name}-${workload.metadata.name}`, claimName) !== undefined,
    );
  const names = side.neighbours.filter(mounts).map(nameOfWorkload);
  const cronJobs = side.cronJobs.filter(({ spec }) =>
    spec.jobTemplate.spec?.template.spec?.volumes?.some((each) => each.persistentVolumeClaim?.claimName === claimName),
  );
  const pods = side.pods.filter(
    (pod) => mayHaveMounted(pod, claimName) && ![side.name, ...names].includes(workloadOfPod(pod) ?? ''),
  );
  return [
    ...names.map((name) => ({ label: describeWorkload(name), name })),
    ...cronJobs.map(({ metadata }) => ({ label: `CronJob ${metadata.name}` })),
    ...pods.map(({ metadata }) => ({ label: `pod ${metadata.name}` })),
  ];
}
