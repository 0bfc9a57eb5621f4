import { bindingDifferences, toStaticBinding } from '../../model/binding.ts';
import { named, type ClusterState } from '../../model/cluster-state.ts';
import { pluginCommand } from '../../model/command-line.ts';
import type { Finding } from '../../model/finding.ts';
import type { Goal, Settings } from '../../model/goal.ts';
import { isMarkedFor, KEPT_AT, KEPT_CLAIM } from '../../model/marks.ts';
import { appliedClassOf, eventualClassOf } from '../../model/modification.ts';
import type { Volume } from '../../model/objects.ts';
import {
  volumesOf,
  type Plan,
  type PodPlacement,
  type ReplicaPlan,
  type TemplatePlan,
  type VolumePlan,
} from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { accessModeOf, CLASS_ANNOTATION, replicasOf, requestOf, templatesOf } from '../../model/replicas.ts';
import { reversedChange } from '../../model/set-fields.ts';
import { listOf } from '../../model/wording.ts';
import { unserved, staticPvRequestsOf } from './free-volumes.ts';
import { METHOD_PLANNERS } from './methods/all.ts';
import { planReplicas, type Planned } from './planner.ts';
import { planSetChange } from './set-change.ts';
import { templateShapeOf } from './template.ts';
import { COPY, keep, sameShape, withAccessMode, type ClaimedVolume } from './volumes.ts';

/** What an operation has really changed so far. */
export interface Changes {
  undoes: NonNullable<Plan['undoes']>;
  plan: Plan;
  /** Replicas that were released onto their new volumes or nodes. */
  committed: string[];
  /** For each of their replaced PVCs, the PV that it had before. */
  oldVolumes: Map<string, string>;
  /** The size that those PVCs requested then, which may be far less than the capacity of their PVs. */
  oldRequests?: Map<string, string | undefined>;
  /** When each replica last stopped on its old PVs, if the journal records it. */
  frozenAt?: Map<string, number | undefined>;
  /** Replicas that were Ready before, and were never seen Ready on their new volumes. */
  neverReady?: string[];
  /** Replicas that a rebuild removed from the database's membership. */
  forgotten?: string[];
  /** The pod template's placement before a pin that is still in force. */
  placement?: PodPlacement;
}

/** Plans a rollback of `changes`. */
export function planUndo(snapshot: ClusterState, changes: Changes, goal: Goal, settings: Settings): Planned {
  const { namespace, name } = changes.plan;
  const done = new Map(volumesOf(changes.plan).map((volume) => [volume.claim, volume]));
  const asked = goal.size?.to;
  const rebound = new Map<string, Volume>();
  const [missing, grown, modified]: [string[], string[], string[]] = [[], [], []];

  const originals: Record<string, string> = {};
  for (const [claim, oldName] of changes.oldVolumes) {
    const old = named(snapshot.volumes, oldName);
    const isOurs = old && isMarkedFor(old, namespace, name) && old.metadata.annotations?.[KEPT_CLAIM] === claim;
    const isIntact = old?.spec.persistentVolumeReclaimPolicy === 'Retain' && !old.metadata.deletionTimestamp;
    const isUsable = isOurs && isIntact && old.spec.claimRef?.name === claim;
    if (isUsable && !changes.forgotten?.length) originals[claim] = oldName;
    if (!goal.discardWrites) continue;
    if (isUsable) rebound.set(claim, old);
    else missing.push(`${oldName} (${claim})`);
  }

  function undoVolume(volume: ClaimedVolume): VolumePlan {
    const { template, claim, from: present } = keep(volume);
    const did = done.get(claim);
    const from = did?.to.accessMode ? { ...present, accessMode: accessModeOf(volume.claim) } : present;
    if (!did || did.action === 'keep') return keep(volume);
    if (changes.oldVolumes.has(claim)) {
      const old = rebound.get(claim)?.metadata.name;
      const request = changes.oldRequests?.get(claim);
      const former = request && bytesOf(request) < bytesOf(did.from.size) ? request : did.from.size;
      if (old)
        return {
          action: 'revert',
          volume: old,
          template,
          claim,
          from,
          to: { ...did.from, size: former, binding: undefined },
        };
      // The PVC has been expanded since, so the old size may no longer hold its data.
      const size = requestOf(volume.claim) > bytesOf(did.to.size) ? from.size : did.from.size;
      const to = {
        ...did.from,
        binding: undefined,
        size: asked ?? (bytesOf(size) > bytesOf(did.from.size) ? size : did.from.size),
      };
      const back = { ...COPY, template, claim, from, to };
      return METHOD_PLANNERS[did.action]?.undo(snapshot, did, back, settings) ?? back;
    }
    if (did.action !== 'expand' && did.action !== 'modify') return keep(volume);
    if (requestOf(volume.claim) > bytesOf(did.from.size)) grown.push(claim);
    const attributesClass = eventualClassOf(volume.claim);
    if (attributesClass === did.from.attributesClass) return keep(volume);
    if (did.from.attributesClass === undefined && appliedClassOf(volume.claim)) {
      modified.push(claim);
      return keep(volume);
    }
    const to = { ...from, attributesClass: did.from.attributesClass };
    return { action: 'modify', template, claim, from: { ...from, attributesClass }, to };
  }

  const committed = changes.plan.replicas.filter((replica) => changes.committed.includes(replica.name));
  const destinations = new Map(
    committed.flatMap(({ ordinal, from, to }) => (to && from.node ? [[ordinal, from.node] as const] : [])),
  );
  const back = changes.plan.template?.set && reversedChange(changes.plan.template.set);
  const setChange = back && planSetChange(snapshot, back.to, back.renames);
  const planned = planReplicas(
    { snapshot: withSelectors(withPlacement(snapshot, changes.placement), changes.plan.template), goal, settings },
    undoVolume,
    {
      destinations,
      rebound,
      setChange,
    },
  );
  const replicas = planned.plan.replicas.map((replica) => {
    const carriesPin = changes.placement && changes.committed.includes(replica.name) && replica.state !== 'absent';
    return carriesPin ? { ...replica, restart: true } : replica;
  });
  const ahead = replicas
    .filter(({ volumes }) => volumes.some(({ claim }) => rebound.has(claim)))
    .flatMap(({ volumes }) => volumes.map(({ claim }) => claim).filter((claim) => !changes.oldVolumes.has(claim)));
  const inService = replicasOf(snapshot.set, snapshot)
    .flatMap(({ volumes }) => volumes)
    .flatMap(
      ({ claimName, claim }) =>
        (changes.oldVolumes.has(claimName) ? rebound.get(claimName)?.metadata.name : claim?.spec.volumeName) ?? [],
    );
  const stays = { size: grown.length > 0, attributesClass: modified.length > 0 };
  const ofClaims = undoTemplate(snapshot, changes.plan.template, stays, asked, inService);
  // The former templates come back as they were, so that the former manifest can be deployed again.
  const ofSet = setChange?.template && { ...setChange.template, ...(asked && ofClaims && { claims: ofClaims.claims }) };
  return {
    plan: {
      ...planned.plan,
      replicas,
      undoes: { ...changes.undoes, originals: goal.discardWrites ? undefined : originals },
      template: setChange ? ofSet : ofClaims,
      pin: changes.placement && { requirements: [], tolerations: [], restore: changes.placement },
    },
    findings: [
      ...noCopyBack(snapshot, planned.plan),
      ...(goal.discardWrites ? [] : neverReady(snapshot, replicas, changes.neverReady ?? [], originals)),
      ...planned.findings,
      ...findingsFor({ missing, forgotten: (goal.discardWrites && changes.forgotten) || [], ahead, grown, modified }),
      ...revertFindings(replicas, rebound, changes.frozenAt),
    ],
  };
}

/** Whatever keeps a replica from starting on its new volume may be in the files, and so in a copy of them. */
function neverReady(
  { address, set }: ClusterState,
  replicas: ReplicaPlan[],
  names: string[],
  originals: Record<string, string>,
): Finding[] {
  const down = replicas
    .filter(
      ({ name, state, volumes }) =>
        names.includes(name) && state === 'down' && volumes.some(({ claim }) => originals[claim]),
    )
    .map(({ name }) => name);
  if (down.length === 0) return [];
  return [
    {
      id: 'never-ready',
      severity: 'warning',
      message: `${listOf(down)} has not been seen Ready on its new PV. This rollback copies that PV as it is now, so it may not start on the copy either.`,
      fix: `Its original PV is unchanged. To return to that, now or after this rollback:\n${pluginCommand(address, 'rollback', set.metadata.name, '--discard-writes')}`,
    },
  ];
}

/** Restores the volumeClaimTemplates' former selectors, so that data is copied back to statically provisioned PVs that match them. */
function withSelectors(snapshot: ClusterState, did: TemplatePlan | undefined): ClusterState {
  const set = structuredClone(snapshot.set);
  for (const template of templatesOf(set)) {
    const from = did?.claims.find((each) => each.template === template.metadata?.name)?.from;
    if (!from?.binding?.selector) continue;
    delete template.metadata?.annotations?.[CLASS_ANNOTATION];
    template.spec = { ...template.spec, storageClassName: from.storageClass, selector: from.binding.selector };
  }
  return { ...snapshot, set };
}

/** No mover writes to a volume that a replica has run on (rule 1), so copying the data back needs another PV. */
function noCopyBack(snapshot: ClusterState, plan: Plan): Finding[] {
  const wanted = staticPvRequestsOf(plan, snapshot, ({ from, to }) => (to ?? from).node);
  const lacking = unserved(wanted);
  const claims = wanted.filter((each) => lacking.includes(each) || !named(snapshot.classes, each.need.className));
  if (claims.length === 0) return [];
  return [
    {
      id: 'no-copy-back',
      severity: 'error',
      message: `There is no PV to copy ${listOf(claims.map(({ claim }) => claim).sort())} back to: nothing provisions a PV like the old one, and the old PV itself is never overwritten.`,
      fix: `To keep every write, create free PVs in an existing StorageClass, and migrate to it. To return to the old PVs as they were:\n${pluginCommand(snapshot.address, 'rollback', plan.name, '--discard-writes')}`,
    },
  ];
}

function withPlacement(snapshot: ClusterState, placement: PodPlacement | undefined): ClusterState {
  if (!placement) return snapshot;
  const set = structuredClone(snapshot.set);
  const { affinity, nodeSelector, tolerations } = placement;
  Object.assign(set.spec.template.spec ?? {}, { affinity, nodeSelector, tolerations });
  set.metadata.generation = (set.metadata.generation ?? 0) + 1;
  return { ...snapshot, set };
}

/** Reverts only the fields that still have the value that the operation wrote, and that the PVCs can go back on too. */
function undoTemplate(
  { set }: ClusterState,
  did: TemplatePlan | undefined,
  stays: { size: boolean; attributesClass: boolean },
  size: string | undefined,
  restored: string[],
): TemplatePlan | undefined {
  const claims = (did?.claims ?? []).flatMap(({ template, from: before, to: after }) => {
    const current = templatesOf(set).find(({ metadata }) => metadata?.name === template);
    if (!current) return [];
    const from = templateShapeOf(current);
    const to = { ...from };
    if (!stays.size && bytesOf(from.size) === bytesOf(after.size)) to.size = size ?? before.size;
    if (from.storageClass === after.storageClass) to.storageClass = before.storageClass;
    // Restore volumeName only if the replica returns to that very PV. A copy goes to a new one.
    const volumeName = restored.includes(before.binding?.volumeName ?? '')
      ? before.binding?.volumeName
      : from.binding?.volumeName;
    if (bindingDifferences(from.binding, after.binding).length === 0)
      to.binding = toStaticBinding({ ...before.binding, volumeName });
    if (!stays.attributesClass && from.attributesClass === after.attributesClass) {
      to.attributesClass = before.attributesClass;
    }
    const accessMode = accessModeOf(current) === after.accessMode ? before.accessMode : undefined;
    const change = withAccessMode({ template, from, to }, current, accessMode);
    return sameShape(change.from, change.to) ? [] : [change];
  });
  return claims.length > 0 ? { when: 'last', claims } : undefined;
}

function findingsFor(claims: Record<'missing' | 'forgotten' | 'ahead' | 'grown' | 'modified', string[]>): Finding[] {
  const findings: Record<keyof typeof claims, Finding> = {
    missing: {
      id: 'old-volume-gone',
      severity: 'error',
      message: `These old PVs are gone, in use, or not marked as this StatefulSet's: ${listOf(claims.missing)}.`,
      fix: 'Leave out --discard-writes, to copy the present data back instead.',
    },
    forgotten: {
      id: 'old-volume-forgotten',
      severity: 'error',
      message: `The rebuild removed ${listOf(claims.forgotten)} from the database's membership, so the database would reject the old data.`,
      fix: 'Leave out --discard-writes, to copy the present data back instead.',
    },
    ahead: {
      id: 'partial-revert',
      severity: 'error',
      message: `The operation didn't replace ${listOf(claims.ahead)}, so a replica would start with old data on one volume and new data on another.`,
      fix: 'Leave out --discard-writes, to copy the present data back instead.',
    },
    grown: {
      id: 'cannot-undo',
      severity: 'warning',
      message: `An expansion can't be undone: ${listOf(claims.grown)} will stay at the larger size.`,
      fix: 'To get smaller volumes by a copy, use resize with --allow-shrink.',
    },
    modified: {
      id: 'cannot-undo',
      severity: 'warning',
      message: `Kubernetes can't remove a VolumeAttributesClass from a PVC: ${listOf(claims.modified)} will keep it.`,
      fix: 'Create a VolumeAttributesClass with the former settings, and migrate to that.',
    },
  };
  return (Object.keys(findings) as (keyof typeof claims)[]).flatMap((key) =>
    claims[key].length > 0 ? findings[key] : [],
  );
}

function momentOf({ name, volumes }: ReplicaPlan, old: Map<string, Volume>, frozenAt: number | undefined): string {
  const volume = volumes.map(({ claim }) => old.get(claim)).find(Boolean);
  if (!volume) return `${name} keeps its present data`;
  // A format 1 journal doesn't record when the replica stopped. The PV's annotation gives the end of that outage instead.
  const keptAt = volume.metadata.annotations?.[KEPT_AT];
  const stopped = new Date(frozenAt ?? NaN).toJSON() as string | null;
  return `${name} returns to ${stopped ?? (keptAt ? `its last stop before ${keptAt}` : 'its last stop on the old volume')}`;
}

/** What `--discard-writes` means for each replica. `old` has the old PVs, by PVC name. */
function revertFindings(
  replicas: ReplicaPlan[],
  old: Map<string, Volume>,
  frozenAt: Map<string, number | undefined> = new Map(),
): Finding[] {
  if (old.size === 0) return [];
  const moments = replicas
    .toSorted((a, b) => a.ordinal - b.ordinal)
    .map((replica) => momentOf(replica, old, frozenAt.get(replica.name)));
  const discarded: Finding = {
    id: 'writes-discarded',
    severity: 'warning',
    message: ['The replicas will lose everything written since these times:', ...moments].join('\n'),
    fix: 'The newer PVs are kept until you run cleanup.',
  };
  const differ: Finding = {
    id: 'moments-differ',
    severity: 'warning',
    message:
      'These times differ, so the replicas may disagree on their data and on which is the leader. After a switchover, each may come back as a standby.',
    fix: 'Leave out --discard-writes to keep them consistent. Give --leader-selector to have the run fail if no replica becomes the leader.',
  };
  return replicas.length > 1 ? [discarded, differ] : [discarded];
}
