import type { StatefulSet } from '../../../model/objects.ts';
import { podNameOf } from '../../../model/replicas.ts';
import type { Topology } from '../../../model/snapshot.ts';
import { allOf, Board, type Occupant } from './board.ts';
import { podAffinityFilter } from './filters/pod-affinity.ts';
import { roomFilter } from './filters/room.ts';

interface Target {
  node: string;
  allowed: string[];
}

interface PlannedSet {
  set: StatefulSet;
  replicas: { ordinal: number; to?: Target }[];
}

/**
 * The scheduler likes the emptiest node, which may be the one that a later StatefulSet needs. A replica stays allowed
 * on such a node only if it would fit there as well. `topology` has all the moves made; the result has narrower lists.
 */
export function reserveRoom(topology: Topology, fleet: PlannedSet[]): Map<Target, string[]> {
  const board = new Board(topology);
  const narrowed = new Map<Target, string[]>();
  const reserved = new Set<string>();
  for (const { set, replicas } of fleet.toReversed()) {
    const picks = new Set(replicas.flatMap(({ to }) => to?.node ?? []));
    const moving = replicas.flatMap(({ ordinal, to }) => {
      const metadata = { name: podNameOf(set.metadata.name, ordinal), namespace: set.metadata.namespace };
      const occupant = to && board.occupantOf({ metadata, spec: { containers: [], nodeName: to.node } });
      return to && occupant ? [{ to, occupant }] : [];
    });
    for (const { occupant } of moving) board.put(occupant, undefined);
    // At most one replica of a set lands on a node that isn't among its picks, so one stand-in holds the room.
    const standIns = new Map<string, Occupant>();
    for (const { to, occupant } of moving) {
      const fits = allOf([roomFilter(board, occupant), podAffinityFilter(board, occupant)]);
      const allowed = to.allowed.filter((name) => {
        const site = board.site(name);
        if (!site || picks.has(name) || !reserved.has(name)) return true;
        return !fits(site) && standIns.set(name, { ...occupant });
      });
      narrowed.set(to, allowed);
    }
    for (const [name, standIn] of standIns) board.put(standIn, board.site(name));
    for (const { to, occupant } of moving) board.put(occupant, board.site(to.node));
    for (const name of picks) reserved.add(name);
  }
  return narrowed;
}
