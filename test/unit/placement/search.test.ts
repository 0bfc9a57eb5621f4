import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { replicasOf } from '../../../src/model/replicas.ts';
import { topologyAfter } from '../../../src/planning/plan/placement/evacuation.ts';
import { nextNodesOf } from '../../../src/planning/plan/placement/steer.ts';
import { asking, clusterOf, node, place, volume } from './cluster.ts';

const NODES = ['a1', 'a2', 'a3', 'b1', 'b2', 'c1'];
const zoneOf = (name) => `zone-${name[0]}`;

const situations = fc.record({
  room: fc.array(fc.integer({ min: 0, max: 3 }), { minLength: 6, maxLength: 6 }),
  replicas: fc.array(fc.tuple(fc.constantFrom(...NODES), fc.constantFrom('zonal', 'zonal', 'local', 'any')), {
    minLength: 1,
    maxLength: 4,
  }),
  toNodes: fc.subarray(NODES, { minLength: 2 }),
  spread: fc.constantFrom(undefined, undefined, 'zone'),
  allowCopy: fc.boolean(),
  luck: fc.nat(),
});

const diskOf = (host, kind) => ({ zonal: zoneOf(host), local: `local:${host}`, any: 'any' })[kind];
const snapshotOf = ({ room, replicas }) =>
  clusterOf({
    nodes: NODES.map((name, index) => node(name, { allocatable: { cpu: String(room[index]) } })),
    replicas: replicas.map(([host, kind]) => `${host} ${diskOf(host, kind)}`),
    spec: asking({ cpu: '1' }),
  });

/** [pairs that share a zone, moves, copies] of some final nodes, or nothing if they break a rule. Shares no code with the product. */
function costOf({ room, replicas, toNodes, spread, allowCopy }, ends) {
  const now = replicas.map(([host]) => host);
  let [pairs, moves, copies] = [0, 0, 0];
  for (let turn = replicas.length - 1; turn >= 0; turn--) {
    const [[from, kind], to] = [replicas[turn], ends[turn]];
    const earlier = ends.map((end, index) => ({ end, origin: replicas[index][0] })).slice(turn + 1);
    if (!toNodes.includes(to) || earlier.some(({ end, origin }) => end === to && origin !== from)) return undefined;
    if (spread) pairs += earlier.filter(({ end }) => zoneOf(end) === zoneOf(to)).length;
    if (to === from) continue;
    if ((!spread && toNodes.includes(from)) || now.filter((host) => host === to).length >= room[NODES.indexOf(to)])
      return undefined;
    now[turn] = to;
    moves++;
    if (kind === 'local' || (kind === 'zonal' && zoneOf(to) !== zoneOf(from))) copies++;
  }
  return copies > 0 && !allowCopy ? undefined : pairs * 100 + moves * 10 + copies;
}

const everyWay = (length) =>
  length === 0 ? [[]] : everyWay(length - 1).flatMap((rest) => NODES.map((name) => [name, ...rest]));

function planned(situation) {
  const { toNodes, spread, allowCopy } = situation;
  const placed = place(snapshotOf(situation), { toNodes, spread }, { allowCopy });
  return placed.errors.every((id) => id === 'partial-spread') ? placed.moves : undefined;
}

test('the search finds what trying every assignment finds', () => {
  let solved = 0;
  const agrees = fc.property(situations, (situation) => {
    const { replicas } = situation;
    const least = Math.min(...everyWay(replicas.length).map((ends) => costOf(situation, ends) ?? Infinity));
    const moves = planned(situation);
    if (moves?.size) solved++;
    expect(
      moves
        ? costOf(
            situation,
            replicas.map(([host], ordinal) => moves.get(ordinal)?.node ?? host),
          )
        : Infinity,
    ).toBe(least);
  });
  fc.assert(agrees, { seed: 5, numRuns: 500 });
  expect(solved).toBeGreaterThan(100);
}, 120_000);

test('wherever the scheduler puts a steered pod, the rest of the plan holds and costs the same', () => {
  const holds = fc.property(situations, (situation) => {
    const moves = planned(situation) ?? new Map();
    let snapshot = snapshotOf(situation);
    const picks = situation.replicas.map(([host], ordinal) => moves.get(ordinal)?.node ?? host);
    const ends = [...picks];
    for (const [ordinal, { node: pick, allowed, copies }] of moves) {
      const own = replicasOf(snapshot.set, snapshot)[ordinal].volumes[0].volume;
      const disk = copies.length > 0 ? volume('copy', diskOf(pick, situation.replicas[ordinal][1])) : own;
      const { open, blocked } = nextNodesOf(snapshot, snapshot.set, ordinal, allowed, [disk]);
      expect(blocked).toBeUndefined();
      ends[ordinal] = open[situation.luck % open.length].name;
      snapshot = topologyAfter(snapshot, snapshot.set, new Map([[ordinal, { node: ends[ordinal], copies }]]));
    }
    expect(costOf(situation, ends)).toBe(costOf(situation, picks));
  });
  fc.assert(holds, { seed: 5, numRuns: 1000 });
}, 120_000);
