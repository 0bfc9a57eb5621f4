import type { StatefulSet, Volume } from '../../model/objects.ts';
import { ordinalAfter, podNameOf } from '../../model/replicas.ts';
import type { Topology } from '../../model/snapshot.ts';
import { allOf, Board, type Disk, type Occupant, type Site } from './board.ts';
import { healthFilter } from './filters/node.ts';
import { reasonsOf, schedulerFilter } from './fit.ts';
import { replacementOf } from './replacement.ts';
import { CORDON, tolerates } from './taints.ts';

export interface CordonChoice {
  cordon: string[];
  /** The nodes that are left for the pod. */
  open: string[];
  /** Why no allowed node can take the pod any more. */
  blocked?: string;
}

/** The fewest nodes to cordon so that a replica's next pod, on these volumes, lands on an allowed node. They stand for the claims `covered` too, if it mounts those by name. */
export function nodesToCordon(
  topology: Topology,
  set: StatefulSet,
  ordinal: number,
  allowed: string[],
  volumes: Volume[],
  covered: string[] = [],
): CordonChoice {
  const { name: setName, namespace } = set.metadata;
  const name = podNameOf(setName, ordinal);
  const old = topology.pods.find(({ metadata }) => metadata.name === name && metadata.namespace === namespace);
  // A pod that is terminating may have freed its room by the time that ours is scheduled.
  const board = new Board({
    ...topology,
    pods: topology.pods.filter((pod) => pod !== old && !pod.metadata.deletionTimestamp),
  });
  const pod = replacementOf(set, ordinal, old);
  const shared = (set.spec.template.spec?.volumes ?? []).flatMap(
    (volume) => volume.persistentVolumeClaim?.claimName ?? [],
  );
  const occupant: Occupant = {
    pod,
    disks: [
      ...volumes.map((volume): Disk => ({ kind: 'bound', claim: volume.spec.claimRef?.name ?? '', bytes: 0n, volume })),
      ...board.disksOf({ pod }).filter(({ claim }) => shared.includes(claim) && !covered.includes(claim)),
    ],
  };
  const takes = schedulerFilter(board, occupant);
  const suits = allOf([healthFilter(board), takes]);
  const wanted = allowed.flatMap((node) => board.site(node) ?? []);
  const fitting = wanted.filter((site) => !suits(site));
  if (fitting.length === 0) {
    const reasons = wanted.length > 0 ? reasonsOf(wanted, suits) : `${allowed.join(', ')}: gone`;
    return { cordon: [], open: [], blocked: `No planned node can take ${name} any more. ${reasons}.` };
  }

  // Replicas may share their allowed nodes, so each is kept off those that another has taken meanwhile.
  const siblingsOn = ({ occupants }: Site): number =>
    [...occupants].filter(
      ({ pod: { metadata } }) => metadata.namespace === namespace && ordinalAfter(setName, metadata.name) !== undefined,
    ).length;
  const fewest = Math.min(...fitting.map(siblingsOn));
  const open = new Set(fitting.filter((site) => siblingsOn(site) === fewest));
  const rivals = tolerates(pod.spec, CORDON) ? [] : board.sites.filter((site) => !open.has(site) && !takes(site));
  return { cordon: rivals.map((site) => site.name), open: [...open].map((site) => site.name) };
}
