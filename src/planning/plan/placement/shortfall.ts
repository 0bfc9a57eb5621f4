import { amountOf } from '../../../model/quantity.ts';
import { count } from '../../../model/wording.ts';
import type { Board, Occupant, Site } from './board.ts';
import { antiAffinityTermsOf } from './filters/pod-affinity.ts';
import { addTo, type Amounts } from './requests.ts';
import { zonesOfVolume } from './volumes.ts';

/** A pod that no remaining node takes. */
export interface Homeless {
  occupant: Occupant;
  origin?: Site;
  /** Pods of one family that are on different nodes now are kept so. */
  family?: string;
  /** The zones that it has been told to go to. */
  zones?: string[];
}

interface NewNode {
  zone?: string;
  like?: Site;
  used: Amounts;
  pods: Homeless[];
}

function zoneFor(board: Board, { occupant, origin, zones: asked }: Homeless): string | undefined {
  const zones = board
    .disksOf(occupant)
    .flatMap((disk) => (disk.kind === 'bound' ? zonesOfVolume(disk.volume) : []))
    .filter((zone) => asked?.includes(zone) ?? true);
  return origin?.zone && zones.includes(origin.zone) ? origin.zone : (zones[0] ?? asked?.join(' or '));
}

function takes({ like, used, pods }: NewNode, requests: Amounts, { family, origin, occupant }: Homeless): boolean {
  const limitOf = (resource: string): number => amountOf(resource, like?.node.status?.allocatable?.[resource]);
  const repels = antiAffinityTermsOf(occupant.pod.spec).length > 0;
  return (
    pods.length < limitOf('pods') &&
    [...requests].every(([resource, amount]) => (used.get(resource) ?? 0) + amount <= limitOf(resource)) &&
    !pods.some((other) => family !== undefined && other.family === family && (repels || other.origin !== origin))
  );
}

/** `2 nodes in zone-a and 1 node in zone-b`: enough for these pods, if each is the size of a node that they leave. */
export function nodesNeeded(board: Board, homeless: Homeless[]): string {
  const added: NewNode[] = [];
  const zoned = homeless.map((pod) => ({ pod, zone: zoneFor(board, pod) }));
  for (const { pod, zone } of zoned.sort((a, b) => Number(!a.zone) - Number(!b.zone))) {
    const { requests } = board.loadOf(pod.occupant);
    let node = added.find((each) => (!zone || each.zone === zone) && takes(each, requests, pod));
    if (!node) added.push((node = { zone, like: pod.origin, used: new Map(), pods: [] }));
    addTo(node.used, requests);
    node.pods.push(pod);
  }
  const parts = [...Map.groupBy(added, ({ zone }) => zone ?? 'any zone')]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([zone, nodes]) => `${count(nodes.length, 'node')} in ${zone}`);
  return new Intl.ListFormat('en-GB').format(parts);
}
