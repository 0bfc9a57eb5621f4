import { listOf } from '../../../model/wording.ts';
import { allOf, type Board, type Filter, type Occupant, type Site } from './board.ts';
import { isOtherPoolReason, nodeFilter } from './filters/node.ts';
import { podAffinityFilter } from './filters/pod-affinity.ts';
import { roomFilter } from './filters/room.ts';
import { spreadFilter } from './filters/spread.ts';
import { diskFilter, exclusiveFilter } from './filters/storage.ts';

const MOST_REASONS = 8;

/** What depends on where the other pods are. It holds until the board next changes. The pod must be off the board. */
export const companyFilter = (board: Board, occupant: Occupant): Filter =>
  allOf([
    exclusiveFilter(board, occupant),
    podAffinityFilter(board, occupant),
    spreadFilter(board, occupant.pod),
    roomFilter(board, occupant),
  ]);

/** The scheduler's verdict on each node. */
export const schedulerFilter = (board: Board, occupant: Occupant): Filter =>
  allOf([
    nodeFilter(board, occupant.pod.spec),
    ...board.disksOf(occupant).map((disk) => diskFilter(board, disk)),
    companyFilter(board, occupant),
  ]);

/** `a1, a2: cordoned; b1: no pod slot free`, commonest first, and other pools last so that they are what is cut. */
export function reasonsOf(sites: Site[], filter: Filter): string {
  const groups = [...Map.groupBy(sites, filter)]
    .flatMap(([reason, group]) => (reason ? [{ reason, names: group.map(({ name }) => name) }] : []))
    .sort(
      (a, b) =>
        Number(isOtherPoolReason(a.reason)) - Number(isOtherPoolReason(b.reason)) || b.names.length - a.names.length,
    );
  const rest = groups.splice(MOST_REASONS).flatMap(({ names }) => names);
  if (rest.length > 0) groups.push({ reason: 'other reasons', names: rest });
  return groups.map(({ reason, names }) => `${listOf(names)}: ${reason}`).join('; ') || 'there are no nodes';
}
