import { journalName } from '../../journal/names.ts';
import { byName } from '../../model/cluster-state.ts';
import { cordonHolders, guardOf, isTemporary, KEPT_LABEL, OWNER, SET_LABEL, setKey } from '../../model/marks.ts';
import type { Claim, KubeObject, Lease, Node, Pod, StatefulSet, Volume, VolumeSnapshot } from '../../model/objects.ts';
import { isHeld } from '../../model/pods.ts';
import {
  claimNameOf,
  namedClaimsOf,
  ordinalsWithNamedClaims,
  podNameOf,
  splitOrdinal,
  templateNamesOf,
  type NamedClaim,
  type Replica,
  type ReplicaVolume,
} from '../../model/replicas.ts';
import { backupOwnerOf } from '../../model/volume-snapshots.ts';
import { isSelected, namespacedNameOf, type JournalEntry, type Survey } from './survey.ts';

/** Replicas of which nothing exists are listed up to here, whatever `spec.replicas` says. */
const MOST_ABSENT = 1000;

/** A StatefulSet and all that belongs to it. A deleted one is found by its journal, PVs or pods. */
export interface SetObjects {
  namespace: string;
  name: string;
  exists: boolean;
  /** For one that is gone, the journal's copy. */
  set?: StatefulSet;
  replicas: Replica[];
  entry?: JournalEntry;
  lease?: Lease;
  kept: Volume[];
  /** The PVCs of volumeClaimTemplates that `apply` has removed. */
  keptClaims: Claim[];
  keptSnapshots: VolumeSnapshot[];
  /** Temporary ones, taken to move a volume. */
  snapshots: VolumeSnapshot[];
  movers: Pod[];
  staging: Claim[];
  cordoned: Node[];
  guarded: Node[];
}

export const byKey = <T extends KubeObject>(objects: T[]): Map<string, T> =>
  new Map(objects.map((object) => [namespacedNameOf(object), object]));

const byPrefix = <T extends KubeObject>(objects: T[]): Map<string, T[]> =>
  Map.groupBy(objects, (object) => splitOrdinal(namespacedNameOf(object))?.prefix ?? '');

const bySetLabel = <T extends KubeObject>(objects: T[]): Map<string, T[]> =>
  Map.groupBy(objects.filter(isTemporary), ({ metadata }) => `${metadata.namespace}/${metadata.labels?.[SET_LABEL]}`);

const byHolder = (nodes: Node[], holdersOf: (node: Node) => string[]): Map<string, { node: Node }[]> =>
  Map.groupBy(
    nodes.flatMap((node) => holdersOf(node).map((by) => ({ node, by }))),
    ({ by }) => by,
  );

const isKept = ({ metadata, status }: Volume): boolean =>
  metadata.labels?.[KEPT_LABEL] !== undefined && status?.phase !== 'Bound';

/** As `replicasOf`, but from indexes: a search for each StatefulSet would take time quadratic in the cluster. */
function replicaFinder(survey: Survey): (namespace: string, name: string, set?: StatefulSet) => Replica[] {
  const [pods, claims, volumes] = [byKey(survey.pods), byKey(survey.claims), byName(survey.volumes)];
  const [podFamilies, claimFamilies] = [byPrefix(survey.pods), byPrefix(survey.claims)];
  return (namespace, name, set) => {
    const templates = set ? templateNamesOf(set) : [];
    const [start, wanted] = [set?.spec.ordinals?.start ?? 0, set ? (set.spec.replicas ?? 1) : 0];
    const present: KubeObject[] = [
      ...(podFamilies.get(setKey(namespace, name)) ?? []),
      ...templates.flatMap((template) => claimFamilies.get(`${namespace}/${template}-${name}`) ?? []),
    ];
    const ordinals = new Set([
      ...Array.from({ length: Math.min(wanted, MOST_ABSENT) }, (_, index) => start + index),
      ...present.flatMap(({ metadata }) => splitOrdinal(metadata.name)?.ordinal ?? []),
    ]);
    const withClaim = (volume: NamedClaim): ReplicaVolume => {
      const claim = claims.get(`${namespace}/${volume.claimName}`);
      return { ...volume, claim, volume: volumes.get(claim?.spec.volumeName ?? '') };
    };
    const inScale = [...ordinals].filter((ordinal) => ordinal >= start && ordinal < start + wanted);
    const mounting = new Set(set && ordinalsWithNamedClaims(set, inScale));
    const mountedBy = [...mounting].map((ordinal) => podNameOf(name, ordinal));
    const mountedByName = (set ? namedClaimsOf(set) : []).map((volume) => ({ ...withClaim(volume), mountedBy }));
    return [...new Set([...ordinals, ...mounting])]
      .sort((a, b) => a - b)
      .map((ordinal) => ({
        ordinal,
        name: podNameOf(name, ordinal),
        leftover: ordinal < start || ordinal >= start + wanted,
        pod: pods.get(`${namespace}/${podNameOf(name, ordinal)}`),
        volumes: [
          ...templates.map((template) => withClaim({ template, claimName: claimNameOf(template, name, ordinal) })),
          ...(mounting.has(ordinal) ? mountedByName : []),
        ],
      }));
  };
}

/** A dump of one namespace still lists all PVs and nodes. A PV whose StatefulSet isn't in it may not be an orphan. */
function namespaceCoverage({ source, sets, pods, claims, journals }: Survey): (namespace: string) => boolean {
  if (!('file' in source)) return () => true;
  const saved = [...sets, ...pods, ...claims].map(({ metadata }) => metadata);
  const namespaces = new Set([...saved, ...journals].map(({ namespace }) => namespace));
  return (namespace) => namespaces.has(namespace);
}

/** The StatefulSets in scope, and those that are gone but left something of ours. */
export function groupBySet(survey: Survey): SetObjects[] {
  const { scope } = survey;
  const sets = byKey(survey.sets);
  const entries = new Map(survey.journals.map((entry) => [setKey(entry.namespace, entry.name), entry]));
  const leases = byKey(survey.leases);
  const kept = Map.groupBy(survey.volumes.filter(isKept), ({ metadata }) => metadata.annotations?.[OWNER] ?? '');
  const keptClaims = Map.groupBy(
    survey.claims.filter(({ metadata }) => metadata.labels?.[KEPT_LABEL]),
    ({ metadata }) => metadata.annotations?.[OWNER] ?? '',
  );
  const [movers, staging] = [bySetLabel(survey.pods), bySetLabel(survey.claims)];
  const keptSnapshots = Map.groupBy(survey.snapshots, (snapshot) => backupOwnerOf(snapshot) ?? '');
  const snapshots = bySetLabel(survey.snapshots);
  const cordons = byHolder(survey.nodes, (node) => (node.spec?.unschedulable ? cordonHolders(node) : []));
  const guards = byHolder(survey.nodes, (node) => guardOf(node).holders);
  const held = byPrefix(survey.pods.filter(isHeld));
  const replicasIn = replicaFinder(survey);
  const isCovered = namespaceCoverage(survey);
  const worthShowing = [...entries].filter(
    ([, { journal }]) => scope.name !== undefined || !journal || journal.operation || journal.parked,
  );

  const keys = [
    sets,
    new Map(worthShowing),
    kept,
    keptSnapshots,
    snapshots,
    movers,
    staging,
    cordons,
    guards,
    held,
  ].flatMap((map) => [...map.keys()]);
  return [...new Set(keys)].flatMap((key) => {
    const [namespace, name] = key.split('/');
    if (!namespace || !name || namespace !== (scope.namespace ?? namespace) || name !== (scope.name ?? name)) return [];
    const entry = entries.get(key);
    const set = sets.get(key) ?? entry?.manifest;
    if (!isCovered(namespace) || !isSelected(scope.selector, set)) return [];
    return {
      namespace,
      name,
      exists: sets.has(key),
      set,
      replicas: replicasIn(namespace, name, set),
      entry,
      lease: entry && leases.get(`${namespace}/${journalName(name)}`),
      kept: kept.get(key) ?? [],
      keptClaims: keptClaims.get(key) ?? [],
      keptSnapshots: keptSnapshots.get(key) ?? [],
      snapshots: snapshots.get(key) ?? [],
      movers: movers.get(key) ?? [],
      staging: staging.get(key) ?? [],
      cordoned: (cordons.get(key) ?? []).map(({ node }) => node),
      guarded: (guards.get(key) ?? []).map(({ node }) => node),
    };
  });
}
