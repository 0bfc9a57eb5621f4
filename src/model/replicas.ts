import type { Claim, ClaimTemplate, Pod, StatefulSet, Volume } from './objects.ts';
import { bytesOf } from './quantity.ts';
import { named, type Topology } from './snapshot.ts';

export interface ReplicaVolume {
  template: string;
  claimName: string;
  claim?: Claim;
  volume?: Volume;
}

export interface Replica {
  ordinal: number;
  /** The pod's name, whether or not it exists. */
  name: string;
  /** Outside the StatefulSet's present scale: only its claims remain. */
  leftover: boolean;
  pod?: Pod;
  volumes: ReplicaVolume[];
}

export const podNameOf = (set: string, ordinal: number): string => `${set}-${ordinal}`;
export const claimNameOf = (template: string, set: string, ordinal: number): string => `${template}-${set}-${ordinal}`;

export const templatesOf = (set: StatefulSet): ClaimTemplate[] => set.spec.volumeClaimTemplates ?? [];
export const templateNamesOf = (set: StatefulSet): string[] =>
  templatesOf(set).map((each) => each.metadata?.name ?? '');

export function ordinalsOf(set: StatefulSet): number[] {
  const start = set.spec.ordinals?.start ?? 0;
  return Array.from({ length: set.spec.replicas ?? 1 }, (_, index) => start + index);
}

/** The ordinal in `<prefix>-<ordinal>`, spelt as the controller spells it. */
export function ordinalAfter(prefix: string, name: string): number | undefined {
  const rest = name.startsWith(`${prefix}-`) ? name.slice(prefix.length + 1) : '';
  return /^(0|[1-9]\d{0,8})$/.test(rest) ? Number(rest) : undefined;
}

/** Every replica, leftovers too, by ordinal. Claims are found by exact name, never by label or prefix. */
export function replicasOf(set: StatefulSet, objects: Pick<Topology, 'pods' | 'claims' | 'volumes'>): Replica[] {
  const { name, namespace } = set.metadata;
  const pods = objects.pods.filter(({ metadata }) => metadata.namespace === namespace);
  const claims = objects.claims.filter(({ metadata }) => metadata.namespace === namespace);
  const templates = templateNamesOf(set);
  const wanted = new Set(ordinalsOf(set));
  const claimed = claims.flatMap(({ metadata }) =>
    templates.flatMap((template) => ordinalAfter(`${template}-${name}`, metadata.name) ?? []),
  );
  return [...new Set([...wanted, ...claimed])]
    .sort((a, b) => a - b)
    .map((ordinal) => ({
      ordinal,
      name: podNameOf(name, ordinal),
      leftover: !wanted.has(ordinal),
      pod: named(pods, podNameOf(name, ordinal)),
      volumes: templates.map((template) => {
        const claimName = claimNameOf(template, name, ordinal);
        const claim = named(claims, claimName);
        return { template, claimName, claim, volume: claim && named(objects.volumes, claim.spec.volumeName) };
      }),
    }));
}

export const requestOf = (claim: ClaimTemplate): bigint => bytesOf(claim.spec?.resources?.requests?.storage);
export const capacityOf = (claim: Claim): bigint => bytesOf(claim.status?.capacity?.storage);

export const CLASS_ANNOTATION = 'volume.beta.kubernetes.io/storage-class';

/** The beta annotation wins over the field, as it does in Kubernetes. */
export const classOf = (claim: ClaimTemplate): string | undefined =>
  claim.metadata?.annotations?.[CLASS_ANNOTATION] ?? claim.spec?.storageClassName;

export const classOfVolume = ({ metadata, spec }: Volume): string | undefined =>
  metadata.annotations?.[CLASS_ANNOTATION] ?? spec.storageClassName;

export const SELECTED_NODE = 'volume.kubernetes.io/selected-node';
export const PVC_PROTECTION = 'kubernetes.io/pvc-protection';
