import { refusal, warning, type Finding } from '../../../model/finding.ts';
import { listOf } from '../../../model/wording.ts';
import { isStatefulSet, kindOf } from '../../../model/workload.ts';
import { boundVolumesFilter, unreachableVolumes, type Candidate, type Copying } from './candidates.ts';
import { reasonsOf } from './fit.ts';
import { allOf, type SchedulerCache, type NodeInfo } from './scheduler-cache.ts';
import { reserveStaticVolumes, staticVolumesFilter } from './static-volumes.ts';
import { isLost, canMount, whereIs } from './volumes.ts';

/**
 * Chooses nodes for replicas that have PVCs but no pod. Such a replica needs a node only if a new PV will be created
 * for it. It avoids `taken`, the nodes of the other replicas, because a local PV decides where its pod will later run.
 */
export function placeAbsent(
  cache: SchedulerCache,
  candidates: Candidate[],
  copying: Copying,
  taken: NodeInfo[],
): { nodeInfos: Map<Candidate, NodeInfo>; findings: Finding[] } {
  const nodeInfos = new Map<Candidate, NodeInfo>();
  const findings: Finding[] = [];
  const stranded: string[] = [];
  let hasLost = false;
  const crowded = new Set(taken);
  for (const candidate of candidates.filter(({ role }) => role !== 'stays')) {
    const { replica, destination, boundVolumes, provisions } = candidate;
    if (
      !provisions &&
      (boundVolumes.length === 0 ||
        destination.some((nodeInfo) => unreachableVolumes(candidate, nodeInfo).length === 0))
    )
      continue;
    const rejects = allOf([
      candidate.baseFilter,
      boundVolumesFilter(candidate, copying),
      staticVolumesFilter(cache, candidate),
    ]);
    const distanceOf = (nodeInfo: NodeInfo): number =>
      4 * unreachableVolumes(candidate, nodeInfo).length +
      2 * Number(replica.volumes.some(({ volume }) => volume && !canMount(nodeInfo.node, volume))) +
      // Nothing says which taints the pods that will use a PVC tolerate.
      Number(kindOf(replica.name) === 'pvc' ? nodeInfo.taints.length > 0 : crowded.has(nodeInfo));
    const [nearest] = destination
      .flatMap((nodeInfo) => (rejects(nodeInfo) ? [] : [{ nodeInfo, distance: distanceOf(nodeInfo) }]))
      .sort((a, b) => a.distance - b.distance);
    if (nearest) {
      nodeInfos.set(candidate, nearest.nodeInfo);
      crowded.add(nearest.nodeInfo);
      reserveStaticVolumes(cache, candidate, nearest.nodeInfo);
    } else if (provisions) {
      const reasons = reasonsOf(destination, rejects, '\n');
      findings.push(
        refusal(
          'no-node',
          `The new PVs of ${replica.name}, which has no pod, can't be created on any node of the destination.\n${reasons}`,
          'Choose other nodes, or leave it out with --replica.',
        ),
      );
    } else {
      hasLost ||= boundVolumes.some(({ volume }) => isLost(volume, cache.topology.nodes));
      stranded.push(...boundVolumes.map(({ claim, volume }) => `${claim} (${whereIs(volume, cache.topology.nodes)})`));
    }
  }
  if (stranded.length > 0 && candidates.some(({ replica }) => !isStatefulSet(replica.name))) {
    const message = `No node of the destination can mount ${listOf(stranded)}.`;
    const fix =
      copying === 'forbidden' && !hasLost
        ? 'Add --allow-copy to copy the data to a new PV there.'
        : "The data can't be copied there. Choose other nodes.";
    findings.push(refusal('stranded-claims', message, fix));
  } else if (stranded.length > 0) {
    const copy =
      copying === 'forbidden' && !hasLost
        ? 'Add --allow-copy to copy them, or delete'
        : "They can't be copied there. Delete";
    findings.push(
      warning(
        'stranded-claims',
        `No node of the destination can mount these PVCs: ${listOf(stranded)}. No pod uses them now, but after a scale-up their pods couldn't start there.`,
        `${copy} the PVCs that you no longer need with cleanup --leftovers.`,
      ),
    );
  }
  return { nodeInfos, findings };
}
