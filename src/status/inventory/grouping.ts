import type { SetRef } from '../../journal/lock.ts';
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
import {
  claimAsWorkload,
  deploymentAsWorkload,
  kindOf,
  nameFromStored,
  objectNameOf,
  podsOfReplica,
  splitSetKey,
  storedName,
  TEMPLATE_HASH,
  workloadOfPod,
  type Workload,
} from '../../model/workload.ts';
import { claimOwnerFinder } from '../../planning/plan/owners/claim-owner.ts';
import { isSelected, namespacedNameOf, type JournalEntry, type Survey } from './survey.ts';

/** Replicas with no pod and no PVC are listed only up to this number, whatever `spec.replicas` says. */
const MOST_ABSENT = 1000;

/** A workload and all that belongs to it. A deleted one is found by its journal, PVs or pods. */
export interface SetObjects {
  namespace: string;
  name: string;
  exists: boolean;
  /** For one that is gone, the journal's copy. */
  set?: Workload;
  replicas: Replica[];
  /** A Deployment's pods, which together are its one replica. */
  pods?: Pod[];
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

export const podsIn = ({ pods, replicas }: SetObjects): Pod[] => pods ?? replicas.flatMap(({ pod }) => pod ?? []);

export const byKey = <T extends KubeObject>(objects: T[]): Map<string, T> =>
  new Map(objects.map((object) => [namespacedNameOf(object), object]));

const byPrefix = <T extends KubeObject>(objects: T[]): Map<string, T[]> =>
  Map.groupBy(objects, (object) => splitOrdinal(namespacedNameOf(object))?.prefix ?? '');

const isKept = ({ metadata, status }: Volume): boolean =>
  metadata.labels?.[KEPT_LABEL] !== undefined && status?.phase !== 'Bound';

/** As `replicasOf`, but from indexes: a search for each StatefulSet would take time quadratic in the cluster. */
function replicaFinder(survey: Survey): (namespace: string, name: string, set?: StatefulSet, own?: Pod[]) => Replica[] {
  const [pods, claims, volumes] = [byKey(survey.pods), byKey(survey.claims), byName(survey.volumes)];
  const [podFamilies, claimFamilies] = [byPrefix(survey.pods), byPrefix(survey.claims)];
  return (namespace, name, set, own = []) => {
    const templates = set ? templateNamesOf(set) : [];
    const [start, wanted] = [set?.spec.ordinals?.start ?? 0, set ? (set.spec.replicas ?? 1) : 0];
    const present: KubeObject[] = [
      ...(podFamilies.get(setKey(namespace, name)) ?? []),
      ...templates.flatMap((template) => claimFamilies.get(`${namespace}/${template}-${name}`) ?? []),
    ];
    const ordinals = new Set([
      ...Array.from({ length: Math.min(wanted, MOST_ABSENT) }, (_, index) => start + index),
      ...present.flatMap(({ metadata }) => splitOrdinal(metadata.name)?.ordinal ?? []),
      ...(own.length > 0 ? [0] : []),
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
        pod: own[0] ?? pods.get(`${namespace}/${podNameOf(name, ordinal)}`),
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

/** The StatefulSets, and the Deployments and PVCs in the same form. */
export const workloadsOf = ({ sets, deployments, claims }: Survey): Workload[] => [
  ...sets,
  ...deployments.map(deploymentAsWorkload),
  ...claims.map(claimAsWorkload),
];

/** Whether a workload is shown even if no operation has left anything of it. */
function listingTest(survey: Survey): (set: Workload) => boolean {
  const { name: asked, kinds = [] } = survey.scope;
  const ownerOf = asked === undefined && kinds.includes('pvc') && claimOwnerFinder(survey);
  const unused = new Set(
    (ownerOf ? survey.claims.filter((claim) => !ownerOf(claim)) : []).map(claimAsWorkload).map(namespacedNameOf),
  );
  return (set) => {
    const kind = kindOf(set.metadata.name);
    if (kind === 'statefulset' || asked !== undefined) return true;
    return kind === 'pvc' ? unused.has(namespacedNameOf(set)) : kinds.includes(kind) && namedClaimsOf(set).length > 0;
  };
}

/** The workloads in scope, and any others, even deleted ones, of which an operation has left something. */
export function groupBySet(survey: Survey): SetObjects[] {
  const { scope } = survey;
  // A label has only the stored name, which may be shortened, so objects are grouped by that. The longest name seen for
  // a key is the full name.
  const names = new Map<string, SetRef>();
  function keyOf(fullKey: string): string {
    const ref = splitSetKey(fullKey);
    const key = setKey(ref.namespace, storedName(ref.name));
    if (ref.name.length > (names.get(key)?.name.length ?? 0)) names.set(key, ref);
    return key;
  }
  const groups = <T>(objects: T[], ownerOf: (object: T) => string | undefined): Map<string, T[]> =>
    Map.groupBy(objects, (object) => keyOf(ownerOf(object) ?? ''));
  const byOwner = <T extends KubeObject>(objects: T[]): Map<string, T[]> =>
    groups(objects, ({ metadata }) => metadata.annotations?.[OWNER]);
  const bySetLabel = <T extends KubeObject>(objects: T[]): Map<string, T[]> =>
    groups(objects.filter(isTemporary), ({ metadata: { namespace = '', labels } }) =>
      setKey(namespace, nameFromStored(labels?.[SET_LABEL] ?? '')),
    );
  const byHolder = (holdersOf: (node: Node) => string[]): Map<string, { node: Node }[]> =>
    groups(
      survey.nodes.flatMap((node) => holdersOf(node).map((by) => ({ node, by }))),
      ({ by }) => by,
    );
  const ownerOfPod = (pod: Pod): string =>
    setKey(pod.metadata.namespace ?? '', workloadOfPod(pod) ?? splitOrdinal(pod.metadata.name)?.prefix ?? '');

  const sets = new Map(workloadsOf(survey).map((set) => [keyOf(namespacedNameOf(set)), set]));
  const entries = new Map(survey.journals.map((entry) => [keyOf(setKey(entry.namespace, entry.name)), entry]));
  const leases = byKey(survey.leases);
  const kept = byOwner(survey.volumes.filter(isKept));
  const keptClaims = byOwner(survey.claims.filter(({ metadata }) => metadata.labels?.[KEPT_LABEL]));
  const [movers, staging] = [bySetLabel(survey.pods), bySetLabel(survey.claims)];
  const keptSnapshots = groups(survey.snapshots, backupOwnerOf);
  const snapshots = bySetLabel(survey.snapshots);
  const cordons = byHolder((node) => (node.spec?.unschedulable ? cordonHolders(node) : []));
  const guards = byHolder((node) => guardOf(node).holders);
  const held = groups(survey.pods.filter(isHeld), ownerOfPod);
  const ofDeployments = groups(
    survey.pods.filter(({ metadata }) => metadata.labels?.[TEMPLATE_HASH]),
    ownerOfPod,
  );
  const replicasIn = replicaFinder(survey);
  const [isCovered, isListed] = [namespaceCoverage(survey), listingTest(survey)];
  const worthShowing = [...entries].filter(
    ([, { journal }]) => scope.name !== undefined || !journal || journal.operation || journal.parked,
  );
  const keys = [
    new Map([...sets].filter(([, set]) => isListed(set))),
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
    const { namespace, name } = names.get(key) ?? {};
    if (!namespace || !name || namespace !== (scope.namespace ?? namespace) || name !== (scope.name ?? name)) return [];
    const entry = entries.get(key);
    // A swap deletes a PVC for a moment.
    const isSwapped = kindOf(name) === 'pvc' && entry?.journal?.operation;
    const live =
      sets.get(key) ?? (isSwapped ? claimAsWorkload({ metadata: { namespace, name: objectNameOf(name) } }) : undefined);
    const set = live ?? entry?.manifest;
    if (!isCovered(namespace) || !isSelected(scope.selector, set)) return [];
    const pods = kindOf(name) === 'deployment' ? podsOfReplica(ofDeployments.get(key) ?? [], name) : undefined;
    return {
      namespace,
      name,
      exists: live !== undefined,
      set,
      replicas: replicasIn(namespace, name, set, pods),
      pods,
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
