import type { Candidate } from './candidates.ts';
import type { NodeInfo } from './scheduler-cache.ts';
import { zonesOfVolume } from './volumes.ts';

export type SpreadLevel = 'node' | 'zone';

export const domainOf = (nodeInfo: NodeInfo, spread: SpreadLevel): string =>
  spread === 'node' ? nodeInfo.name : (nodeInfo.zone ?? '');

/** The nodes or zones that could take a replica, if it were alone and had no volumes. */
export function domainsFor(candidates: Candidate[], spread: SpreadLevel): Set<string> {
  const { destination = [], baseFilter } = candidates.find(({ role }) => role !== 'stays') ?? {};
  return new Set(
    destination.filter((nodeInfo) => !baseFilter?.(nodeInfo)).map((nodeInfo) => domainOf(nodeInfo, spread)),
  );
}

class Tally {
  readonly #nodes = new Map<NodeInfo, number>();
  readonly #zones = new Map<string | undefined, number>();

  add(nodeInfo: NodeInfo, amount: number): void {
    this.#nodes.set(nodeInfo, this.onNode(nodeInfo) + amount);
    this.#zones.set(nodeInfo.zone, this.inZone(nodeInfo) + amount);
  }

  onNode(nodeInfo: NodeInfo): number {
    return this.#nodes.get(nodeInfo) ?? 0;
  }

  inZone(nodeInfo: NodeInfo): number {
    return this.#zones.get(nodeInfo.zone) ?? 0;
  }
}

/** How many replicas each domain keeps in an even spread that moves the fewest. */
function sharesOf(candidates: Candidate[], spread: SpreadLevel): Map<string, number> {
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
  readonly #spread?: SpreadLevel;
  readonly #shares?: Map<string, number>;
  /** Replicas whose final node is known. */
  readonly #settled = new Tally();
  readonly #residents = new Map<NodeInfo, Candidate[]>();
  /** The replicas in `#settled`, plus those that will probably stay where they are. */
  readonly #expected = new Tally();
  /** For each zone, how many replicas still have to go there to keep their volumes. */
  readonly #awaited = new Map<string | undefined, number>();

  constructor(candidates: Candidate[], spread: SpreadLevel | undefined) {
    this.#spread = spread;
    this.#shares = spread && sharesOf(candidates, spread);
    for (const candidate of candidates) {
      if (candidate.role !== 'stays') this.restore(candidate);
      else if (candidate.origin) this.settle(candidate, candidate.origin);
    }
  }

  #expect({ role, origin, boundVolumes }: Candidate, amount: number): void {
    if (role !== 'leaves' && origin) return this.#expected.add(origin, amount);
    const [zone, ...others] = new Set(boundVolumes.flatMap(({ volume }) => zonesOfVolume(volume)));
    if (zone && others.length === 0) this.#awaited.set(zone, (this.#awaited.get(zone) ?? 0) + amount);
  }

  #inDomain(tally: Tally, nodeInfo: NodeInfo): number {
    if (!this.#spread) return 0;
    return this.#spread === 'node' ? tally.onNode(nodeInfo) : tally.inZone(nodeInfo);
  }

  lift(candidate: Candidate): void {
    this.#expect(candidate, -1);
  }

  restore(candidate: Candidate): void {
    this.#expect(candidate, 1);
  }

  settle(candidate: Candidate, nodeInfo: NodeInfo): void {
    this.#residents.set(nodeInfo, [...(this.#residents.get(nodeInfo) ?? []), candidate]);
    for (const tally of [this.#settled, this.#expected]) tally.add(nodeInfo, 1);
  }

  unsettle(candidate: Candidate, nodeInfo: NodeInfo): void {
    this.#residents.set(nodeInfo, this.#residents.get(nodeInfo)?.filter((other) => other !== candidate) ?? []);
    for (const tally of [this.#settled, this.#expected]) tally.add(nodeInfo, -1);
  }

  wouldStack({ origin }: Candidate, nodeInfo: NodeInfo): boolean {
    return this.#residents.get(nodeInfo)?.some((other) => !origin || other.origin !== origin) ?? false;
  }

  settledAt(nodeInfo: NodeInfo): { inDomain: number; onNode: number } {
    return { inDomain: this.#inDomain(this.#settled, nodeInfo), onNode: this.#settled.onNode(nodeInfo) };
  }

  expectedAt(nodeInfo: NodeInfo): { inDomain: number; onNode: number; inZone: number } {
    const tally = this.#expected;
    return {
      inDomain: this.#inDomain(tally, nodeInfo),
      onNode: tally.onNode(nodeInfo),
      inZone: tally.inZone(nodeInfo),
    };
  }

  /** Whether one more replica can stay in this node's domain in an even spread. */
  hasShareIn(nodeInfo: NodeInfo): boolean {
    return (
      !this.#spread ||
      this.#inDomain(this.#expected, nodeInfo) < (this.#shares?.get(domainOf(nodeInfo, this.#spread)) ?? 0)
    );
  }

  /** The zones where later replicas will need every one of these nodes that has no replica yet. */
  scarceZones(nodeInfos: NodeInfo[]): Set<string | undefined> {
    const spare = new Map([...this.#awaited].flatMap(([zone, awaited]) => (awaited > 0 ? [[zone, -awaited]] : [])));
    for (const nodeInfo of nodeInfos) {
      const known = spare.get(nodeInfo.zone);
      if (known !== undefined && this.#expected.onNode(nodeInfo) === 0) spare.set(nodeInfo.zone, known + 1);
    }
    return new Set(spare.keys().filter((zone) => (spare.get(zone) ?? 0) <= 0));
  }
}
