// Whether the PVs can pass from one name to the other now. These run for the plan, on `resume` and `rollback`, and
// immediately before the pods are stopped.
import { named, namesOf } from '../../../model/cluster-state.ts';
import { pluginCommand } from '../../../model/command-line.ts';
import { refusal, type Finding } from '../../../model/finding.ts';
import { SUCCESSOR } from '../../../model/marks.ts';
import type { Pod } from '../../../model/objects.ts';
import { claimNamesOf, isNodeReady } from '../../../model/pods.ts';
import { describeTarget, type RenamePlan, type Transfer } from '../../../model/rename.ts';
import { classOf, requestOf } from '../../../model/replicas.ts';
import { listOf } from '../../../model/wording.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import { labelledRefOf, resourceRefOf } from '../owners/detect.ts';
import { reasonsOf, schedulerFilter } from '../placement/fit.ts';
import { SchedulerCache, type PodVolumeInfo } from '../placement/scheduler-cache.ts';
import { isBound } from '../renames.ts';
import { impossible } from './planner.ts';
import { claimsOf, otherUsersOf, ownPodsOf, podVolumesOf, type RenameSide, type RenameSides } from './sides.ts';

/** Each PV must still be the one that the source uses, and the source must have got no further replica with data. */
function outdatedFindings({ source, target, topology, connectionFlags }: RenameSides, { moves }: Transfer): Finding[] {
  const isPlanned = (name: string): boolean => moves.some((move) => move.source.metadata.name === name);
  const added = podVolumesOf(source)
    .flatMap((volume) => ('template' in volume ? claimsOf(source, volume) : []))
    .flatMap(({ claim }) => (isBound(claim) && !isPlanned(claim.metadata.name) ? claim.metadata.name : []));
  const changed = moves
    .filter((move) => {
      const claim = named(source.claims, move.source.metadata.name);
      const volume = named(topology.volumes, move.volume);
      // A later operation has replaced this PV, so its data is stale, even if the PVC has been deleted since.
      if (volume?.metadata.annotations?.[SUCCESSOR]) return true;
      const { namespace, name } = volume?.spec.claimRef ?? {};
      const isAtAnEnd = [move.source, move.target].some(
        ({ metadata }) => metadata.namespace === namespace && metadata.name === name,
      );
      return !isAtAnEnd || (claim !== undefined && claim.spec.volumeName !== move.volume);
    })
    .map((move) => move.source.metadata.name);
  const message = [
    added.length > 0 && `${describeTarget(source)} has data in ${listOf(added)}, which the rename doesn't know about.`,
    changed.length > 0 && `${listOf(changed)} no longer has the PV that the rename recorded.`,
  ].filter(Boolean);
  if (message.length === 0) return [];
  const address = { namespace: source.namespace, connectionFlags };
  const elsewhere = source.namespace === target.namespace ? [] : ['--to-namespace', target.namespace];
  const next = isStatefulSet(target.name) ? `statefulset/${target.name}` : target.name;
  const fix = `Abandon the operation if it is unfinished. Then rename what is there now:\n${pluginCommand(address, 'rename', source.name, next, ...elsewhere)}`;
  return [impossible(message.join(' '), fix)];
}

function sideFindings(side: RenameSide, claimNames: string[], { topology }: RenameSides): Finding[] {
  const claims = claimNames.flatMap((name) => named(side.claims, name) ?? []);
  const operator = side.workload
    ? (resourceRefOf(side.workload) ?? labelledRefOf(side.workload))
    : claims.map(resourceRefOf).find((owner) => owner?.apiVersion.includes('.'));
  const deleted = namesOf([side.workload ?? [], claims].flat().filter(({ metadata }) => metadata.deletionTimestamp));
  const unreachable = ownPodsOf(side).filter(
    ({ spec }) => spec.nodeName && !isNodeReady(named(topology.nodes, spec.nodeName)),
  );
  return [
    operator &&
      refusal(
        'operator-owned',
        `${describeTarget(side)} belongs to ${operator.kind} ${operator.name}, whose operator would undo the rename.`,
        "Use the operator's own way to restore or adopt the data under a new name.",
      ),
    deleted.length > 0 && refusal('claim-terminating', `${listOf(deleted)} is being deleted.`, ''),
    unreachable.length > 0 &&
      refusal(
        'node-not-ready',
        `The node of ${listOf(namesOf(unreachable))} isn't Ready, so nobody can tell when the pod has stopped writing.`,
        'Fix or delete that node first.',
      ),
    ...claimNames.map((name) => {
      const users = otherUsersOf(side, name).map(({ label }) => label);
      const message = `PVC ${side.namespace}/${name} is also used by ${listOf(users)}.`;
      return users.length > 0 && refusal('claim-shared', message, 'Delete that first, or make it mount another PVC.');
    }),
  ].filter((finding) => typeof finding === 'object');
}

export function replacesData(claimNames: string[]): Finding {
  const message = `${listOf(claimNames)} exists already, and its PV may hold data. It would be replaced, and that PV kept until you run cleanup.`;
  return refusal('replaces-data', message, 'Check that nothing has been written there that you need.');
}

/** `agreed` are the PVs that the user has already agreed to replace. */
export function transferFindings(sides: RenameSides, transfer: Transfer, agreed: string[]): Finding[] {
  const { source, target, topology } = sides;
  const { moves } = transfer;
  const taken = moves.flatMap((move) => {
    const claim = named(target.claims, move.target.metadata.name);
    return claim && isBound(claim) && ![move.volume, ...agreed].includes(claim.spec.volumeName ?? '') ? claim : [];
  });
  const deleted = moves.filter(({ volume }) => named(topology.volumes, volume)?.metadata.deletionTimestamp);
  return [
    ...outdatedFindings(sides, transfer),
    ...sideFindings(source, namesOf(moves.map((move) => move.source)), sides),
    ...sideFindings(target, namesOf(moves.map((move) => move.target)), sides),
    ...(taken.length > 0 ? [replacesData(namesOf(taken))] : []),
    ...deleted.map(({ volume }) => refusal('claim-terminating', `PV ${volume} is being deleted.`, '')),
  ];
}

/** Whether the scheduler would find nodes for as many of the new `pods` as were Ready, once the old ones have gone. */
export function nodeFindings(sides: RenameSides, { moves }: Transfer, { ready }: RenamePlan, pods: Pod[]): Finding[] {
  const { source, target, topology } = sides;
  if (topology.nodes.length === 0) return [];
  const leaving = [...ownPodsOf(source), ...ownPodsOf(target)];
  const uids = new Set(leaving.map(({ metadata }) => metadata.uid));
  const cache = new SchedulerCache({
    ...topology,
    pods: topology.pods.filter(({ metadata }) => !uids.has(metadata.uid)),
  });

  const failures = pods.flatMap((pod) => {
    const own = moves.filter((move) => claimNamesOf(pod).includes(move.target.metadata.name));
    const podVolumes = own.flatMap(({ volume: name, target: claim }): PodVolumeInfo[] => {
      const volume = named(topology.volumes, name);
      const shape = { claim: claim.metadata.name, className: classOf(claim), bytes: requestOf(claim) };
      return volume ? [{ ...shape, kind: 'bound', volume }] : [];
    });
    const podInfo = { pod, podVolumes };
    const filter = schedulerFilter(cache, podInfo);
    // The old pods' nodes are tried first, because the old pods show that they fit there together.
    const former = leaving
      .filter((each) => own.some((move) => claimNamesOf(each).includes(move.source.metadata.name)))
      .flatMap(({ spec }) => cache.nodeInfo(spec.nodeName) ?? []);
    const nodeInfo = [...former, ...cache.nodeInfos].find((each) => !filter(each));
    if (!nodeInfo) return `No node could take the new pod ${pod.metadata.name}. ${reasonsOf(cache.nodeInfos, filter)}.`;
    cache.put(podInfo, nodeInfo);
    return [];
  });
  if (!failures[0] || pods.length - failures.length >= ready) return [];
  return [
    refusal(
      'next-node',
      failures[0],
      'Uncordon a node that can mount its volumes, free up resources on one, or add one.',
    ),
  ];
}
