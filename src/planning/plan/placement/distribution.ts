import type { Site } from './board.ts';
import type { Candidate } from './candidates.ts';
import { zonesOfVolume } from './volumes.ts';

export type Spread = 'node' | 'zone';

export const domainOf = (site: Site, spread: Spread): string => (spread === 'node' ? site.name : (site.zone ?? ''));

/** The nodes or zones that could take a replica, if it were alone and had no volumes. */
export function domainsFor(candidates: Candidate[], spread: Spread): Set<string> {
  const { destination = [], admits } = candidates.find(({ role }) => role !== 'stays') ?? {};
  return new Set(destination.filter((site) => !admits?.(site)).map((site) => domainOf(site, spread)));
}

class Tally {
  readonly #nodes = new Map<Site, number>();
  readonly #zones = new Map<string | undefined, number>();

  add(site: Site, amount: number): void {
    this.#nodes.set(site, this.onNode(site) + amount);
    this.#zones.set(site.zone, this.inZone(site) + amount);
  }

  onNode(site: Site): number {
    return this.#nodes.get(site) ?? 0;
  }

  inZone(site: Site): number {
    return this.#zones.get(site.zone) ?? 0;
  }
}

/** How many replicas each domain keeps in an even spread that moves the fewest. */
function sharesOf(candidates: Candidate[], spread: Spread): Map<string, number> {
  const domains = Math.max(1, domainsFor(candidates, spread).size);
  const placed = candidates.flatMap(({ origin, role }) =>
    origin && role !== 'leaves' ? [domainOf(origin, spread)] : [],
  );
  const fullestFirst = [...Map.groupBy(placed, (domain) => domain)].sort(([, a], [, b]) => b.length - a.length);
  const { length } = candidates;
  return new Map(
    fullestFirst.map(([domain], index) => [domain, Math.floor(length / domains) + Number(index < length % domains)]),
  );
}

/** Where a StatefulSet's replicas are, part of the way through a search. */
export class Distribution {
  readonly #spread?: Spread;
  readonly #shares?: Map<string, number>;
  /** Replicas whose final node is known. */
  readonly #settled = new Tally();
  readonly #residents = new Map<Site, Candidate[]>();
  /** Those, and the replicas that will probably stay where they are. */
  readonly #expected = new Tally();
  /** For each zone, how many replicas still have to go there to keep their volumes. */
  readonly #awaited = new Map<string | undefined, number>();

  constructor(candidates: Candidate[], spread: Spread | undefined) {
    this.#spread = spread;
    this.#shares = spread && sharesOf(candidates, spread);
    for (const candidate of candidates) {
      if (candidate.role !== 'stays') this.restore(candidate);
      else if (candidate.origin) this.settle(candidate, candidate.origin);
    }
  }

  #expect({ role, origin, luggage }: Candidate, amount: number): void {
    if (role !== 'leaves' && origin) return this.#expected.add(origin, amount);
    const [zone, ...others] = new Set(luggage.flatMap(({ volume }) => zonesOfVolume(volume)));
    if (zone && others.length === 0) this.#awaited.set(zone, (this.#awaited.get(zone) ?? 0) + amount);
  }

  #inDomain(tally: Tally, site: Site): number {
    if (!this.#spread) return 0;
    return this.#spread === 'node' ? tally.onNode(site) : tally.inZone(site);
  }

  lift(candidate: Candidate): void {
    this.#expect(candidate, -1);
  }

  restore(candidate: Candidate): void {
    this.#expect(candidate, 1);
  }

  settle(candidate: Candidate, site: Site): void {
    this.#residents.set(site, [...(this.#residents.get(site) ?? []), candidate]);
    for (const tally of [this.#settled, this.#expected]) tally.add(site, 1);
  }

  unsettle(candidate: Candidate, site: Site): void {
    this.#residents.set(site, this.#residents.get(site)?.filter((other) => other !== candidate) ?? []);
    for (const tally of [this.#settled, this.#expected]) tally.add(site, -1);
  }

  wouldStack({ origin }: Candidate, site: Site): boolean {
    return this.#residents.get(site)?.some((other) => !origin || other.origin !== origin) ?? false;
  }

  settledAt(site: Site): { inDomain: number; onNode: number } {
    return { inDomain: this.#inDomain(this.#settled, site), onNode: this.#settled.onNode(site) };
  }

  expectedAt(site: Site): { inDomain: number; onNode: number; inZone: number } {
    const tally = this.#expected;
    return { inDomain: this.#inDomain(tally, site), onNode: tally.onNode(site), inZone: tally.inZone(site) };
  }

  /** Whether one more replica can stay in this node's domain in an even spread. */
  hasShareIn(site: Site): boolean {
    return (
      !this.#spread || this.#inDomain(this.#expected, site) < (this.#shares?.get(domainOf(site, this.#spread)) ?? 0)
    );
  }

  /** The zones in which later replicas need all of these nodes that are still empty. */
  scarceZones(sites: Site[]): Set<string | undefined> {
    const spare = new Map([...this.#awaited].flatMap(([zone, awaited]) => (awaited > 0 ? [[zone, -awaited]] : [])));
    for (const site of sites) {
      const known = spare.get(site.zone);
      if (known !== undefined && this.#expected.onNode(site) === 0) spare.set(site.zone, known + 1);
    }
    return new Set(spare.keys().filter((zone) => (spare.get(zone) ?? 0) <= 0));
  }
}
