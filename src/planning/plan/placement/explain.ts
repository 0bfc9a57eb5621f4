import type { Pod } from '../../../model/objects.ts';
import { claimNamesOf, isFinished } from '../../../model/pods.ts';
import type { Topology } from '../../../model/snapshot.ts';
import { allOf, Board } from './board.ts';
import { healthFilter, nodeFilter } from './filters/node.ts';
import { diskFilter } from './filters/storage.ts';
import { companyFilter, reasonsOf, schedulerFilter } from './fit.ts';

export interface Explanation {
  message: string;
  /** A copy of its volumes, elsewhere, would rescue it. */
  volumeBound: boolean;
}

/** Why no node takes a Pending pod. Nothing for a pod that has a node, or that we think should get one. */
export function explainPending(topology: Topology, pod: Pod): Explanation | undefined {
  if (pod.spec.nodeName || isFinished(pod) || topology.nodes.length === 0) return undefined;
  const { name, namespace } = pod.metadata;
  const gates = (pod.spec.schedulingGates ?? []).map((gate) => gate.name);
  if (gates.length > 0)
    return { message: `${name} waits for the scheduling gate ${gates.join(', ')}.`, volumeBound: false };

  const board = new Board(topology);
  const missing = claimNamesOf(pod).find((claim) => !board.claim(namespace, claim));
  if (missing) return { message: `${name} waits for the claim ${missing}, which doesn't exist.`, volumeBound: false };

  const occupant = { pod };
  const filter = schedulerFilter(board, occupant);
  if (board.sites.some((site) => !filter(site))) return undefined;
  const disks = board.disksOf(occupant).map((disk) => diskFilter(board, disk));
  const otherwise = allOf([healthFilter(board), nodeFilter(board, pod.spec), companyFilter(board, occupant)]);
  return {
    message: `No node can take ${name}. ${reasonsOf(board.sites, filter)}.`,
    volumeBound: board.sites.some(
      (site) =>
        !otherwise(site) &&
        board.disksOf(occupant).every((disk, index) => disk.kind === 'bound' || !disks[index]?.(site)),
    ),
  };
}
