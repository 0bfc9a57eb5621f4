import { named, namesOf, type Topology } from './cluster-state.ts';
import { isTemporary } from './marks.ts';
import type { Claim, ClaimTemplate, Pod, StatefulSet, Volume } from './objects.ts';
import { claimNamesOf, isFinished } from './pods.ts';
import { bytesOf } from './quantity.ts';
import { isPodOf, isStatefulSet, podOfReplica } from './workload.ts';

export interface ReplicaVolume {
  /** The name of the pod's volume, which is also the name of its volumeClaimTemplate if it has one. */
  template: string;
  claimName: string;
  claim?: Claim;
  volume?: Volume;
  /** Only for a PVC that is mounted by `claimName`: the replicas and any other pods that mount it. */
  mountedBy?: string[];
}

export type NamedClaim = Pick<ReplicaVolume, 'template' | 'claimName'>;

export const isShared = ({ mountedBy = [] }: ReplicaVolume): boolean => mountedBy.length > 1;

export interface Replica {
  ordinal: number;
  /** The pod's name, whether or not it exists. */
  name: string;
  /** The replica has been scaled down, and only its PVCs remain. */
  leftover: boolean;
  pod?: Pod;
  volumes: ReplicaVolume[];
}

/** A replica's name. Only a StatefulSet's replica has a pod with that name: see `podOfReplica`. */
export const podNameOf = (set: string, ordinal: number): string => (isStatefulSet(set) ? `${set}-${ordinal}` : set);
export const claimNameOf = (template: string, set: string, ordinal: number): string => `${template}-${set}-${ordinal}`;

export const templatesOf = (set: StatefulSet): ClaimTemplate[] => set.spec.volumeClaimTemplates ?? [];
export const templateNamesOf = (set: StatefulSet): string[] =>
  templatesOf(set).map((each) => each.metadata?.name ?? '');

export function ordinalsOf(set: StatefulSet): number[] {
  const start = set.spec.ordinals?.start ?? 0;
  return Array.from({ length: set.spec.replicas ?? 1 }, (_, index) => start + index);
}

/** Under `whenScaled: Delete` the controller makes the pod the PVC's owner, so the PVC is deleted with the pod. */
const isBeingDeleted = (claim: Claim | undefined): boolean =>
  !claim ||
  claim.metadata.deletionTimestamp !== undefined ||
  (claim.metadata.ownerReferences ?? []).some(({ kind }) => kind === 'Pod');

/** Whether a replica has been scaled down, and one of these PVCs of it is deleted or about to be. */
export const isRemovedWithClaims = (set: StatefulSet, ordinal: number, claims: (Claim | undefined)[]): boolean =>
  !ordinalsOf(set).includes(ordinal) && claims.some(isBeingDeleted);

/** The ordinal in `<prefix>-<ordinal>`, if it is written as the StatefulSet controller writes it. */
export function ordinalAfter(prefix: string, name: string): number | undefined {
  const rest = name.startsWith(`${prefix}-`) ? name.slice(prefix.length + 1) : '';
  return /^(0|[1-9]\d{0,8})$/.test(rest) ? Number(rest) : undefined;
}

/** The PVCs that the pod template mounts by `claimName`, each once, except those that a volumeClaimTemplate creates. */
export function namedClaimsOf(set: StatefulSet): NamedClaim[] {
  const templates = templateNamesOf(set);
  const isFromTemplate = (claimName: string): boolean =>
    templates.some((template) => ordinalAfter(`${template}-${set.metadata.name}`, claimName) !== undefined);
  const mounts = (set.spec.template.spec?.volumes ?? []).flatMap(({ name, persistentVolumeClaim: source }) =>
    // The StatefulSet controller replaces a pod's volume with the volumeClaimTemplate of the same name.
    source && !templates.includes(name) && !isFromTemplate(source.claimName)
      ? [{ template: name, claimName: source.claimName }]
      : [],
  );
  return [...Map.groupBy(mounts, ({ claimName }) => claimName).values()].flatMap((same) => same.slice(0, 1));
}

/** What `--volume` can name. */
export const volumeNamesOf = (set: StatefulSet): string[] => [
  ...templateNamesOf(set),
  ...namedClaimsOf(set).map(({ template }) => template),
];

/** The replicas that mount PVCs by `claimName`: all of them or, at a scale of zero, the first that would come back. */
export function ordinalsWithNamedClaims(set: StatefulSet, wanted: number[]): number[] {
  if (namedClaimsOf(set).length === 0) return [];
  return wanted.length > 0 ? wanted : [set.spec.ordinals?.start ?? 0];
}

const isOtherUser = (set: string, pod: Pod): boolean =>
  !isTemporary(pod) && (isStatefulSet(set) || !(isPodOf(set, pod) || isFinished(pod)));

/** Every replica, including scaled-down ones, by ordinal. PVCs are found by exact name, never by label or prefix. */
export function replicasOf(set: StatefulSet, objects: Pick<Topology, 'pods' | 'claims' | 'volumes'>): Replica[] {
  const { name, namespace } = set.metadata;
  const pods = objects.pods.filter(({ metadata }) => metadata.namespace === namespace);
  const claims = objects.claims.filter(({ metadata }) => metadata.namespace === namespace);
  const templates = templateNamesOf(set);
  const wanted = new Set(ordinalsOf(set));
  const claimed = claims.flatMap(({ metadata }) =>
    templates.flatMap((template) => ordinalAfter(`${template}-${name}`, metadata.name) ?? []),
  );
  const withClaim = <T extends NamedClaim>(volume: T): T & ReplicaVolume => {
    const claim = named(claims, volume.claimName);
    return { ...volume, claim, volume: claim && named(objects.volumes, claim.spec.volumeName) };
  };
  const mounting = new Set(ordinalsWithNamedClaims(set, [...wanted]));
  const byName = namedClaimsOf(set).map((volume) => {
    const users = pods.filter((pod) => isOtherUser(name, pod) && claimNamesOf(pod).includes(volume.claimName));
    const mountedBy = new Set([...[...mounting].map((ordinal) => podNameOf(name, ordinal)), ...namesOf(users)]);
    return withClaim({ ...volume, mountedBy: [...mountedBy] });
  });
  return [...new Set([...wanted, ...mounting, ...claimed])]
    .sort((a, b) => a - b)
    .map((ordinal) => ({
      ordinal,
      name: podNameOf(name, ordinal),
      leftover: !wanted.has(ordinal),
      pod: podOfReplica(pods, podNameOf(name, ordinal)),
      volumes: [
        ...templates.map((template) => withClaim({ template, claimName: claimNameOf(template, name, ordinal) })),
        ...(mounting.has(ordinal) ? byName : []),
      ],
    }));
}

export const requestOf = (claim: ClaimTemplate): bigint => bytesOf(claim.spec?.resources?.requests?.storage);
export const capacityOf = (claim: Claim): bigint => bytesOf(claim.status?.capacity?.storage);

export const CLASS_ANNOTATION = 'volume.beta.kubernetes.io/storage-class';

/** The beta annotation wins over the field, as it does in Kubernetes. */
export const classOf = (claim: ClaimTemplate): string | undefined =>
  claim.metadata?.annotations?.[CLASS_ANNOTATION] ?? claim.spec?.storageClassName;

/** A PVC's access modes, sorted and joined by commas. */
export const accessModeOf = (claim: ClaimTemplate): string | undefined => claim.spec?.accessModes?.toSorted().join();

export const classOfVolume = ({ metadata, spec }: Volume): string | undefined =>
  metadata.annotations?.[CLASS_ANNOTATION] ?? spec.storageClassName;

export const SELECTED_NODE = 'volume.kubernetes.io/selected-node';
export const PVC_PROTECTION = 'kubernetes.io/pvc-protection';

export function splitOrdinal(name: string): { prefix: string; ordinal: number } | undefined {
  const prefix = name.slice(0, Math.max(0, name.lastIndexOf('-')));
  const ordinal = ordinalAfter(prefix, name);
  return ordinal === undefined ? undefined : { prefix, ordinal };
}
