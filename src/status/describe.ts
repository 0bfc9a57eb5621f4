import { objectKindOf } from '../kube/read.ts';
import { kubectlCommand, pluginCommand } from '../model/command-line.ts';
import type { Severity } from '../model/finding.ts';
import { KEPT_AT, KEPT_CLAIM } from '../model/marks.ts';
import type { Pod, Volume } from '../model/objects.ts';
import type { KeptVolume } from '../model/outcome.ts';
import { isHeld, isReady } from '../model/pods.ts';
import {
  classOf,
  classOfVolume,
  namedClaimsOf,
  templatesOf,
  type Replica,
  type ReplicaVolume,
} from '../model/replicas.ts';
import { formatSelector } from '../model/selectors.ts';
import { isUsable } from '../model/volume-snapshots.ts';
import { describeSnapshot } from '../planning/plan/cleanup.ts';
import { zoneOf } from '../planning/plan/placement/zones.ts';
import { claimsOf, phaseOf } from './claims.ts';
import { downStatusOf } from './down.ts';
import {
  claimsDiffer,
  claimsOfRemovedTemplates,
  claimsTerminating,
  claimsUnbound,
  leftoverClaims,
  nothingPersistent,
} from './findings/claims.ts';
import { drainsBlocked } from './findings/drain.ts';
import { expansions, modifications } from './findings/expansion.ts';
import { deployFailed } from './findings/failed-deploy.ts';
import {
  cordonsLeft,
  deletionsPending,
  guardsAndPinsLeft,
  holdsLeft,
  keptSnapshots,
  keptVolumes,
  lastCopies,
  temporariesLeft,
} from './findings/left-behind.ts';
import { disksLost } from './findings/lost-disks.ts';
import { gone, journalUnreadable, operations } from './findings/operations.ts';
import { podsMissing, podsPending, podsUnready } from './findings/pods.ts';
import { releaseOutdated } from './findings/release.ts';
import { renameFindings } from './findings/renamed.ts';
import type { RuleContext, FindingRule } from './findings/rule.ts';
import { fullByCrashLog, mostlyEmpty, nearlyFull } from './findings/space.ts';
import { stackedInZone, stackedOnNode } from './findings/stacking.ts';
import { surveyFindings } from './findings/survey.ts';
import { groupBySet, type SetObjects } from './inventory/grouping.ts';
import { namespacedNameOf, type Survey } from './inventory/survey.ts';
import { lookupOf, type Lookup } from './lookup.ts';
import { detachedRunOf, operationsOf } from './operation.ts';
import type { PodStatus, ReplicaState, StatusReport, SetStatus, VolumeStatus } from './report.ts';
import { sizingOf, sizingTotals } from './sizing.ts';

/** Causes before their effects: the first finding of the worst severity stands for a StatefulSet in a list. */
const RULES: FindingRule[] = [
  gone,
  journalUnreadable,
  operations,
  holdsLeft,
  claimsTerminating,
  nearlyFull,
  fullByCrashLog,
  claimsUnbound,
  disksLost,
  podsPending,
  expansions,
  modifications,
  podsUnready,
  podsMissing,
  cordonsLeft,
  drainsBlocked,
  guardsAndPinsLeft,
  temporariesLeft,
  deployFailed,
  claimsDiffer,
  releaseOutdated,
  stackedOnNode,
  stackedInZone,
  deletionsPending,
  lastCopies,
  keptVolumes,
  keptSnapshots,
  claimsOfRemovedTemplates,
  nothingPersistent,
  leftoverClaims,
  mostlyEmpty,
];

const SEVERITIES: (Severity | undefined)[] = ['error', 'warning', 'info', undefined];

const bySeverity = (a: { severity?: Severity }, b: { severity?: Severity }): number =>
  SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);

function stateOf({ pod, leftover }: Replica, survey: Survey): ReplicaState {
  if (!pod) return leftover ? 'leftover' : survey.unread.has('pods') ? 'unknown' : 'missing';
  if (pod.metadata.deletionTimestamp) return isHeld(pod) ? 'held' : 'stopping';
  if (isReady(pod)) return 'ready';
  return pod.spec.nodeName ? 'unready' : 'pending';
}

function volumeStatus({ template, claimName, claim, volume }: ReplicaVolume, survey: Survey): VolumeStatus {
  if (!claim) {
    return { template, claim: claimName, phase: survey.unread.has('persistentvolumeclaims') ? 'Unknown' : 'Missing' };
  }
  return {
    template,
    claim: claimName,
    phase: phaseOf(claim),
    requested: claim.spec.resources?.requests?.storage,
    size: claim.status?.capacity?.storage,
    storageClass: classOf(claim),
    attributesClass: claim.status?.currentVolumeAttributesClassName,
    accessModes: claim.spec.accessModes,
    volume: claim.spec.volumeName,
    reclaimPolicy: volume?.spec.persistentVolumeReclaimPolicy,
    usage: survey.usage.get(namespacedNameOf(claim)),
  };
}

const keptVolume = (volume: Volume): KeptVolume => ({
  volume: volume.metadata.name,
  claim: volume.metadata.annotations?.[KEPT_CLAIM] ?? '',
  size: volume.spec.capacity?.storage ?? '0',
  storageClass: classOfVolume(volume),
  keptAt: volume.metadata.annotations?.[KEPT_AT],
});

function describeSet(objects: SetObjects, survey: Survey, lookup: Lookup): SetStatus {
  const { namespace, name, exists, set, replicas, pods } = objects;
  const placeOf = (pod: Pod | undefined): Pick<PodStatus, 'node' | 'zone'> => ({
    node: pod?.spec.nodeName,
    zone: zoneOf(lookup.nodes.get(pod?.spec.nodeName ?? '')),
  });
  const namedClaims = (set ? namedClaimsOf(set) : []).map((each) => ({ name: each.template, claim: each.claimName }));
  const detachedRun = detachedRunOf(objects, survey);
  const status: RuleContext['status'] = {
    kind: objectKindOf(name).kind as SetStatus['kind'],
    namespace,
    name,
    exists,
    desired: set ? (set.desiredPods ?? set.spec.replicas ?? 1) : 0,
    ready: survey.unread.has('pods')
      ? undefined
      : (pods ?? replicas.map(({ pod, leftover }) => (leftover ? undefined : pod))).filter(isReady).length,
    templates: (set ? templatesOf(set) : []).map((template) => ({
      name: template.metadata?.name ?? '',
      size: template.spec?.resources?.requests?.storage,
      storageClass: classOf(template),
      attributesClass: template.spec?.volumeAttributesClassName,
    })),
    namedClaims: namedClaims.length > 0 ? namedClaims : undefined,
    replicas: replicas.map((replica) => ({
      name: replica.name,
      ordinal: replica.ordinal,
      state: stateOf(replica, survey),
      ...placeOf(replica.pod),
      volumes: replica.volumes.map((volume) => volumeStatus(volume, survey)),
      pods: pods?.map((pod) => ({
        name: pod.metadata.name,
        state: stateOf({ ...replica, pod }, survey),
        ...placeOf(pod),
      })),
    })),
    kept: objects.kept.map(keptVolume).sort(byClaimAndAge),
    snapshots: objects.keptSnapshots
      .map((snapshot) => ({ ...describeSnapshot(snapshot), ready: isUsable(snapshot) }))
      .sort(byClaimAndAge),
    down: downStatusOf(objects, survey, detachedRun),
    detachedRun,
    ...operationsOf(objects, survey),
  };
  const address = { namespace, connectionFlags: survey.connectionFlags };
  const subject: RuleContext = {
    ...objects,
    status,
    survey,
    lookup,
    plugin: (command, ...flags) => pluginCommand(address, command, name, ...flags),
    kubectl: (...words) => kubectlCommand(address, ...words),
  };
  const ofRename = renameFindings(subject);
  const rules = ofRename ? [journalUnreadable, () => ofRename] : RULES;
  const findings = rules.flatMap((rule) => rule(subject)).sort(bySeverity);
  return { ...status, severity: findings[0]?.severity, sizing: sizingOf(subject), findings };
}

const compare = (a: string, b: string): number => Number(a > b) - Number(a < b);

type Kept = Pick<KeptVolume, 'claim' | 'keptAt'>;
const byClaimAndAge = (a: Kept, b: Kept): number => compare(`${a.claim} ${a.keptAt}`, `${b.claim} ${b.keptAt}`);

export function describe(survey: Survey): StatusReport {
  const lookup = lookupOf(survey);
  const statefulSets = groupBySet(survey)
    .map((objects) => describeSet(objects, survey, lookup))
    .sort((a, b) => bySeverity(a, b) || compare(a.namespace, b.namespace) || compare(a.name, b.name));
  const { namespace, name, selector } = survey.scope;
  return {
    ...survey.source,
    now: 'file' in survey.source ? undefined : survey.now,
    connectionFlags: survey.connectionFlags,
    namespace,
    name,
    selector: selector && formatSelector(selector),
    statefulSets,
    claims: claimsOf(survey)?.sort((a, b) => compare(a.namespace, b.namespace) || compare(a.name, b.name)),
    sizing: sizingTotals(statefulSets),
    findings: surveyFindings(survey, statefulSets),
  };
}
