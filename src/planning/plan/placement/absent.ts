import type { Finding } from '../../../model/finding.ts';
import { listOf } from '../../../model/wording.ts';
import { allOf, type Board, type Site } from './board.ts';
import { boundVolumesFilter, unreachableVolumes, type Candidate, type Copying } from './candidates.ts';
import { refusal, warning } from './findings.ts';
import { reasonsOf } from './fit.ts';
import { reserveStaticVolumes, staticVolumesFilter } from './static-volumes.ts';
import { isLost, reaches, whereIs } from './volumes.ts';

/**
 * Replicas that have claims and no pod need a node only when a volume is to be made for them.
 * `taken` holds the nodes of the others, which are avoided, since a local volume decides where its pod will run.
 */
export function placeAbsent(
  cache: Board,
  candidates: Candidate[],
  copying: Copying,
  taken: Site[],
): { nodeInfos: Map<Candidate, Site>; findings: Finding[] } {
  const nodeInfos = new Map<Candidate, Site>();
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
    const distanceOf = (nodeInfo: Site): number =>
      4 * unreachableVolumes(candidate, nodeInfo).length +
      2 * Number(replica.volumes.some(({ volume }) => volume && !reaches(nodeInfo.node, volume))) +
      Number(crowded.has(nodeInfo));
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
          `No node will do for the new volumes of ${replica.name}, which has no pod.\n${reasons}`,
          'Choose other nodes, or leave it out with --replica.',
        ),
      );
    } else {
      hasLost ||= boundVolumes.some(({ volume }) => isLost(volume, cache.topology.nodes));
      stranded.push(...boundVolumes.map(({ claim, volume }) => `${claim} (${whereIs(volume, cache.topology.nodes)})`));
    }
  }
  if (stranded.length > 0) {
    const copy =
      copying === 'forbidden' && !hasLost
        ? 'Add --allow-copy to take them along, or remove'
        : 'No copy can be made there. Remove';
    findings.push(
      warning(
        'stranded-claims',
        `The destination can't reach ${listOf(stranded)}. No pod uses them now, and after scaling up none could start there.`,
        `${copy} those that are left over with cleanup --leftovers.`,
      ),
    );
  }
  return { nodeInfos, findings };
}
