import type { Finding } from '../../../model/finding.ts';
import { listOf } from '../../../model/wording.ts';
import { allOf, type Board, type Site } from './board.ts';
import { type Candidate, type Copying, leftBehind, luggageFilter } from './candidates.ts';
import { refusal, warning } from './findings.ts';
import { reasonsOf } from './fit.ts';
import { stockFilter, takeStock } from './stock.ts';
import { isLost, reaches, whereIs } from './volumes.ts';

/**
 * Replicas that have claims and no pod need a node only when a volume is to be made for them.
 * `taken` holds the nodes of the others, which are avoided, since a local volume decides where its pod will run.
 */
export function placeAbsent(
  board: Board,
  candidates: Candidate[],
  copying: Copying,
  taken: Site[],
): { sites: Map<Candidate, Site>; findings: Finding[] } {
  const sites = new Map<Candidate, Site>();
  const findings: Finding[] = [];
  const stranded: string[] = [];
  let hasLost = false;
  const crowded = new Set(taken);
  for (const candidate of candidates.filter(({ role }) => role !== 'stays')) {
    const { replica, destination, luggage, provisions } = candidate;
    if (!provisions && (luggage.length === 0 || destination.some((site) => leftBehind(candidate, site).length === 0)))
      continue;
    const fits = allOf([candidate.admits, luggageFilter(candidate, copying), stockFilter(board, candidate)]);
    const distanceOf = (site: Site): number =>
      4 * leftBehind(candidate, site).length +
      2 * Number(replica.volumes.some(({ volume }) => volume && !reaches(site.node, volume))) +
      Number(crowded.has(site));
    const [nearest] = destination
      .flatMap((site) => (fits(site) ? [] : [{ site, distance: distanceOf(site) }]))
      .sort((a, b) => a.distance - b.distance);
    if (nearest) {
      sites.set(candidate, nearest.site);
      crowded.add(nearest.site);
      takeStock(board, candidate, nearest.site);
    } else if (provisions) {
      const reasons = reasonsOf(destination, fits).replaceAll('; ', '\n');
      findings.push(
        refusal(
          'no-node',
          `No node will do for the new volumes of ${replica.name}, which has no pod.\n${reasons}`,
          'Choose other nodes, or leave it out with --replica.',
        ),
      );
    } else {
      hasLost ||= luggage.some(({ volume }) => isLost(volume, board.topology.nodes));
      stranded.push(...luggage.map(({ claim, volume }) => `${claim} (${whereIs(volume, board.topology.nodes)})`));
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
  return { sites, findings };
}
