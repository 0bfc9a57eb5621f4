import type { AcceptableId, CheckId } from '../../model/checks.ts';
import { named } from '../../model/cluster-state.ts';
import { explainingAccept, type Finding } from '../../model/finding.ts';
import { isMarkedFor, KEPT_AT, KEPT_CLAIM, KEPT_LABEL, setKey, isOfRemovedTemplate } from '../../model/marks.ts';
import type { Claim, Pod, StatefulSet, Volume, VolumeSnapshot } from '../../model/objects.ts';
import type { KeptSnapshot, KeptVolume } from '../../model/outcome.ts';
import { claimNamesOf, isReady } from '../../model/pods.ts';
import {
  classOfVolume,
  namedClaimsOf,
  ordinalAfter,
  ordinalsOf,
  podNameOf,
  replicasOf,
  templateNamesOf,
} from '../../model/replicas.ts';
import { formatSelector, matchesSelector, requirementsOf } from '../../model/selectors.ts';
import { describeStorage, isProvisioned, overlapping } from '../../model/storage.ts';
import { isSnapshotSourceInUse, isReplacementInUse, type VolumeLineage } from '../../model/succession.ts';
import { isBeingRestored, backupOwnerOf } from '../../model/volume-snapshots.ts';
import { listOf } from '../../model/wording.ts';
import { kindOf, podOfReplica } from '../../model/workload.ts';

export const LAST_COPY = 'last-copy';

export interface CleanupOptions {
  /** Delete the PVCs of scaled-down replicas, instead of the old PVs that were kept. */
  leftovers: boolean;
  olderThanSeconds?: number;
  /** Ids of overridden checks. */
  accept?: AcceptableId[];
}

/** A namespace's pods and PVCs, and the whole cluster's PVs. */
export interface NamespaceResources extends VolumeLineage {
  set: StatefulSet;
  /** Every StatefulSet in the namespace. */
  sets?: StatefulSet[];
  pods: Pod[];
  snapshots?: VolumeSnapshot[];
}

export interface Disposal {
  claimName: string;
  /** For a scaled-down replica or a removed volumeClaimTemplate: its PVC, which is deleted before the PV. */
  claim?: Claim;
  volume?: Volume;
  /** Set instead of `claim` and `volume`. */
  snapshot?: VolumeSnapshot;
  /** The user has agreed that it may be the last copy of its data. */
  mayBeLast?: boolean;
}

export const describeSnapshot = ({ metadata, status }: VolumeSnapshot): KeptSnapshot => ({
  snapshot: metadata.name,
  claim: metadata.annotations?.[KEPT_CLAIM] ?? '',
  size: status?.restoreSize ?? '0',
  keptAt: metadata.annotations?.[KEPT_AT],
});

export const describeDisposals = (
  disposals: Disposal[],
): { deleted: KeptVolume[]; deletedSnapshots: KeptSnapshot[] } => ({
  deleted: disposals.filter(({ snapshot }) => !snapshot).map(describeVolume),
  deletedSnapshots: disposals.flatMap(({ snapshot }) => (snapshot ? describeSnapshot(snapshot) : [])),
});

function describeVolume({ claimName, claim, volume }: Disposal): KeptVolume {
  return {
    volume: volume?.metadata.name ?? '',
    claim: claimName,
    size: volume?.spec.capacity?.storage ?? claim?.spec.resources?.requests?.storage ?? '0',
    storageClass: volume && classOfVolume(volume),
    keptAt: (claim ?? volume)?.metadata.annotations?.[KEPT_AT],
  };
}

function ordinalOf(set: StatefulSet, claimName: string): number | undefined {
  return templateNamesOf(set)
    .map((template) => ordinalAfter(`${template}-${set.metadata.name}`, claimName))
    .find((ordinal) => ordinal !== undefined);
}

/** Whether the pod template mounts this PVC by name. Such a PVC has no ordinal, so a scale-down never leaves it over. */
const isNamedIn = (set: StatefulSet, name: string): boolean =>
  namedClaimsOf(set).some(({ claimName }) => claimName === name);

const keptAtOf = ({ claim, volume, snapshot }: Disposal): string =>
  (claim ?? volume ?? snapshot)?.metadata.annotations?.[KEPT_AT] ?? '';

/** An earlier `cleanup` has already set the PV's reclaim policy to Delete, so its driver is to delete it. */
export const isDeletionRequested = ({ claim, volume }: Disposal): boolean =>
  !claim && volume?.spec.persistentVolumeReclaimPolicy === 'Delete';

function candidatesOf(
  holdings: NamespaceResources,
  { leftovers, olderThanSeconds }: CleanupOptions,
  now: number,
): Disposal[] {
  const { set } = holdings;
  const { namespace = '', name } = set.metadata;
  const snapshots = (holdings.snapshots ?? [])
    .filter((snapshot) => backupOwnerOf(snapshot) === setKey(namespace, name))
    .map((snapshot): Disposal => ({ claimName: describeSnapshot(snapshot).claim, snapshot }));
  const volumes = holdings.volumes
    .filter((volume) => volume.metadata.labels?.[KEPT_LABEL] === namespace && isMarkedFor(volume, namespace, name))
    .map((volume): Disposal => ({ claimName: volume.metadata.annotations?.[KEPT_CLAIM] ?? '', volume }))
    // Oldest first: the PV that replaced an old one records where the data went, so it must be deleted later.
    .sort((a, b) => keptAtOf(a).localeCompare(keptAtOf(b)));
  // Some drivers won't delete a PV that has VolumeSnapshots, so those come first.
  const kept = [...snapshots, ...volumes];
  if (!leftovers) {
    const ageOf = (each: Disposal): number => (now - Date.parse(keptAtOf(each))) / 1000;
    const removed = holdings.claims
      .filter((claim) => isOfRemovedTemplate(claim, set) && ordinalOf(set, claim.metadata.name) === undefined)
      .map((claim) => ({
        claimName: claim.metadata.name,
        claim,
        volume: named(holdings.volumes, claim.spec.volumeName),
      }));
    // An interrupted cleanup may have labelled the PV of such a PVC already.
    const others = kept.filter((each) => !removed.some(({ volume }) => volume && volume === each.volume));
    return [...others, ...removed].filter((each) => olderThanSeconds === undefined || ageOf(each) >= olderThanSeconds);
  }
  const claimed = replicasOf(set, holdings)
    .filter(({ leftover }) => leftover)
    .flatMap(({ volumes }) => volumes.filter(({ claim, mountedBy }) => claim && !mountedBy));
  // Also delete the old PVs of those replicas, and any PV whose PVC an interrupted cleanup has already deleted.
  const isLeftover = ({ claimName }: Disposal): boolean =>
    !isNamedIn(set, claimName) && !ordinalsOf(set).includes(ordinalOf(set, claimName) ?? ordinalsOf(set)[0] ?? -1);
  return [
    ...kept.filter((each) => isLeftover(each) && !claimed.some(({ volume }) => volume && volume === each.volume)),
    ...claimed,
  ];
}

/** Why a PV or a VolumeSnapshot must not be deleted, if there is a reason. Called again right before each deletion. */
export function reasonToKeep(disposal: Disposal, holdings: NamespaceResources): Finding | undefined {
  const { claimName, claim, volume, snapshot, mayBeLast } = disposal;
  const { set, pods, claims } = holdings;
  const name = (volume ?? snapshot)?.metadata.name;
  const label = name ? `${name} (${claimName})` : claimName;
  const stays = (id: CheckId, why: string, fix: string): Finding => ({
    id,
    severity: 'warning',
    message: `${label} is not deleted: ${why}.`,
    fix,
  });
  const ordinal = ordinalOf(set, claimName);
  const isWanted = ordinal !== undefined && ordinalsOf(set).includes(ordinal);

  const user = claim && pods.find((pod) => claimNamesOf(pod).includes(claimName));
  if (claim && (user || isWanted))
    return stays(
      'volume-in-use',
      user ? `pod ${user.metadata.name} mounts it` : 'its replica has been scaled up again',
      '',
    );
  const otherSet = claim && holdings.sets?.find((each) => isNamedIn(each, claimName));
  if (otherSet) return stays('volume-in-use', `StatefulSet ${otherSet.metadata.name} mounts it by name`, '');
  if (snapshot && isBeingRestored(snapshot, claims))
    return stays('volume-in-use', 'a PVC is being restored from it', '');
  const ownLabels = { matchLabels: set.spec.selector.matchLabels };
  if (claim && !isOfRemovedTemplate(claim, set) && !matchesSelector(ownLabels, claim.metadata.labels)) {
    return stays(
      'claim-foreign',
      `it lacks the labels that ${set.metadata.name} gives its PVCs, so someone else created it`,
      `If it does belong to a scaled-down replica, label it ${formatSelector(requirementsOf(ownLabels))}.`,
    );
  }
  // The old name of a rename keeps a Lost PVC that still names the PV.
  const holder = claims
    .filter(({ status }) => status?.phase !== 'Lost')
    .find(
      ({ spec, metadata }) =>
        volume && spec.volumeName === volume.metadata.name && metadata.uid !== claim?.metadata.uid,
    );
  const isTaken = !claim && volume && (volume.status?.phase === 'Bound' || volume.status?.phase === 'Available');
  const isOnItsWayOut =
    !holder &&
    volume?.spec.claimRef?.name === claimName &&
    volume.spec.claimRef.uid !== undefined &&
    volume.spec.claimRef.namespace === set.metadata.namespace;
  if (holder || (isTaken && !isOnItsWayOut))
    return stays('volume-in-use', 'someone has bound it to a PVC again, or made it Available', '');
  if (volume && !isProvisioned(volume)) {
    return stays(
      'volume-not-deletable',
      'it is a statically provisioned PV, so no driver would delete its disk',
      'Wipe the disk, and delete the PV, by hand.',
    );
  }
  const others = volume ? overlapping(volume, holdings.volumes) : [];
  if (others.length > 0) {
    return stays(
      'volume-overlap',
      `it shares its storage with ${listOf(others.map(describeStorage))}, whose data would be deleted too`,
      'If that PV is not needed, set it to Retain and delete it.',
    );
  }

  // A scaled-down replica's data is assumed to be on the other replicas, so all of them must be Ready.
  const dependants = isWanted ? [ordinal] : ordinalsOf(set);
  const unready = dependants
    .map((each) => podNameOf(set.metadata.name, each))
    .filter((pod) => !isReady(podOfReplica(pods, pod)));
  if (unready.length > 0)
    return stays('replica-unhealthy', `${listOf(unready)} isn't Ready, and may need it`, 'Fix that first.');
  if ((isWanted || isNamedIn(set, claimName)) && named(claims, claimName)?.status?.phase !== 'Bound')
    return stays('replica-unhealthy', "its replica's PVC isn't bound", 'Fix that first.');
  const isDataElsewhere = snapshot
    ? !!snapshot.metadata.deletionTimestamp || isSnapshotSourceInUse(snapshot, holdings)
    : !volume || claim || isDeletionRequested(disposal) || isReplacementInUse(volume, holdings);
  if (mayBeLast || isDataElsewhere) return undefined;
  return explainingAccept(
    stays(
      LAST_COPY,
      'it may be the last copy of its data, since the PV that replaced it is not known to be in use',
      `Check what it holds. To delete it anyway, add --accept ${LAST_COPY}.`,
    ),
  );
}

export function planCleanup(
  holdings: NamespaceResources,
  options: CleanupOptions,
  now: number,
): { disposals: Disposal[]; findings: Finding[] } {
  const judged = candidatesOf(holdings, options, now).map((disposal) => {
    const objection = reasonToKeep(disposal, holdings);
    const mayBeLast = objection?.id === LAST_COPY && options.accept?.includes(LAST_COPY);
    return mayBeLast ? { disposal: { ...disposal, mayBeLast } } : { disposal, objection };
  });
  const disposals = judged
    .filter(({ objection }) => !objection)
    .map(({ disposal }) => disposal)
    // A disk that the driver has failed to delete before comes last, so that it doesn't delay the others.
    .sort((a, b) => Number(isDeletionRequested(a)) - Number(isDeletionRequested(b)));
  const severity = disposals.length === 0 ? 'error' : 'warning';
  const findings = judged.flatMap(({ objection }): Finding[] => (objection ? [{ ...objection, severity }] : []));
  const last = disposals.flatMap(
    ({ volume, snapshot, mayBeLast }) => (mayBeLast && (volume ?? snapshot)?.metadata.name) || [],
  );
  if (last.length > 0) {
    const message = `${listOf(last)} may hold the last copy of some data. (accepted)`;
    findings.push({ id: LAST_COPY, severity: 'warning', message, fix: '' });
  }
  if (disposals.length > 0 && ordinalsOf(holdings.set).length === 0 && kindOf(holdings.set.metadata.name) !== 'pvc') {
    const what = options.leftovers
      ? 'these PVCs are all of its data'
      : 'no replica shows that the newer volumes are good';
    const message = `${holdings.set.metadata.name} is scaled to zero, so ${what}.`;
    findings.push({ id: 'scaled-to-zero', severity: 'error', message, fix: 'Scale it up first.' });
  }
  return { disposals, findings };
}
