import type { Board, Site } from './board.ts';
import { type Candidate, leftBehind } from './candidates.ts';
import { affinityTermsOf, antiAffinityTermsOf } from './filters/pod-affinity.ts';
import { hardConstraintsOf } from './filters/spread.ts';
import { type Choice, play, type Rules, turnFilter, whileDown } from './search.ts';
import { reachKeyOf } from './volumes.ts';
import { HOSTNAME } from './zones.ts';

/** The labels whose value one replica's landing must keep, since the next replica's fit may depend on it. */
function bindingKeysOf({ after: { pod } }: Candidate): string[] {
  const apart = [...antiAffinityTermsOf(pod.spec), ...hardConstraintsOf(pod.spec)];
  return [...affinityTermsOf(pod.spec), ...apart.filter(({ topologyKey }) => topologyKey !== HOSTNAME)].map(
    ({ topologyKey }) => topologyKey,
  );
}

/**
 * For each replica that stops, the nodes that are as good as our pick: those that no replica is on or is meant for,
 * and the picks of replicas that could trade places with it. `nextNodesOf` keeps two from taking the same one.
 */
export function allowedSites(
  board: Board,
  candidates: Candidate[],
  choices: Choice[],
  rules: Rules,
): Map<Choice, Site[]> {
  const occupied = new Set(candidates.map(({ origin }) => origin));
  const takers = Map.groupBy(choices, ({ site }) => site);
  const kindOf = ({ candidate, site }: Choice): string | undefined =>
    occupied.has(site) ||
    takers.get(site)?.length !== 1 ||
    candidate.provisions ||
    leftBehind(candidate, site).length > 0
      ? undefined
      : JSON.stringify([
          site.zone,
          bindingKeysOf(candidate).map((key) => site.labels[key]),
          candidate.luggage.map(({ volume }) => reachKeyOf(volume)),
          [...board.loadOf(candidate.after).requests],
        ]);
  const kinds = new Map(choices.map((choice) => [choice, kindOf(choice)]));
  const byKind = new Map<string, Site[]>();

  function widen(choice: Choice): Site[] {
    const { candidate, site: pick } = choice;
    if (candidate.destination.length === 1) return [pick];
    const kind = kinds.get(choice);
    const known = kind === undefined ? undefined : byKind.get(kind);
    if (known?.includes(pick)) return known;
    const keys = bindingKeysOf(candidate);
    const following = candidate.luggage.filter(({ reach }) => !reach(pick));
    const fits = turnFilter(board, candidate, rules);
    const isFree = (site: Site): boolean =>
      !occupied.has(site) &&
      (takers.get(site) ?? []).every((other) => kind !== undefined && !known && kinds.get(other) === kind);
    const sites = candidate.destination.filter(
      (site) =>
        site === pick ||
        (site.zone === pick.zone &&
          isFree(site) &&
          keys.every((key) => site.labels[key] === pick.labels[key]) &&
          following.every(({ reach }) => !reach(site)) &&
          !fits(site)),
    );
    if (kind !== undefined && !known) byKind.set(kind, sites);
    return sites;
  }

  const allowed = new Map<Choice, Site[]>();
  const takeBacks = choices.map((choice) => {
    if (choice.stops)
      allowed.set(
        choice,
        whileDown(board, choice.candidate, () => widen(choice)),
      );
    return play(board, choice);
  });
  for (const takeBack of takeBacks.reverse()) takeBack();
  return allowed;
}
