import type { Finding } from '../../../model/finding.ts';
import type { Where } from '../../../model/goal.ts';
import type { Pod, StatefulSet, Volume } from '../../../model/objects.ts';
import { replicasOf, type ReplicaVolume } from '../../../model/replicas.ts';
import { named, type Topology } from '../../../model/snapshot.ts';
import { count, listOf } from '../../../model/wording.ts';
import { allOf, Board, type Filter, type Occupant } from './board.ts';
import type { Copying } from './candidates.ts';
import { controllerOf, fateOf, fullNameOf } from './drain.ts';
import { healthFilter, nodeFilter } from './filters/node.ts';
import { diskFilter, provisionFilter } from './filters/storage.ts';
import { refusal } from './findings.ts';
import { companyFilter, reasonsOf, schedulerFilter } from './fit.ts';
import { type Homeless, nodesNeeded } from './shortfall.ts';
import { reaches } from './volumes.ts';
import { destinationTest, evacuatedNodes, withEvacuated, zonesNamedBy } from './where.ts';

export { drainReport } from './drain.ts';
export { evacuatedNodes };

const MOST_EXPLAINED = 3;

/** The cluster with these moves made, so that the next StatefulSet is planned around them. */
export function topologyAfter<T extends Topology>(
  topology: T,
  set: StatefulSet,
  moves: Map<number, { node: string; copies?: string[] }>,
): T {
  const pods = new Map<Pod, Pod>();
  const volumes = new Map<Volume, Volume>();
  for (const replica of replicasOf(set, topology)) {
    const { pod } = replica;
    const move = moves.get(replica.ordinal);
    if (!move || !named(topology.nodes, move.node)) continue;
    if (pod) pods.set(pod, { ...pod, spec: { ...pod.spec, nodeName: move.node }, status: { phase: 'Running' } });
    for (const { claimName, volume } of replica.volumes) {
      if (!volume || !move.copies?.includes(claimName)) continue;
      // It stands for the copy: the same driver and claim, and no longer tied to the place that it left.
      volumes.set(volume, {
        metadata: { name: volume.metadata.name },
        spec: { ...volume.spec, nodeAffinity: undefined, hostPath: undefined, local: undefined },
      });
    }
  }
  return {
    ...topology,
    pods: topology.pods.map((pod) => pods.get(pod) ?? pod),
    volumes: topology.volumes.map((volume) => volumes.get(volume) ?? volume),
  };
}

/** Whether a StatefulSet has a replica on the evacuated nodes, or one without a node that only they could take. */
export function concernTest(topology: Topology, where: Where): (set: StatefulSet) => boolean {
  const evacuated = evacuatedNodes(where, topology.nodes);
  const destination = topology.nodes.filter(destinationTest(where));
  const isStranded = ({ volume }: ReplicaVolume): boolean =>
    !!volume && evacuated.some((node) => reaches(node, volume)) && !destination.some((node) => reaches(node, volume));
  return (set) =>
    replicasOf(set, topology).some(({ pod, volumes }) =>
      pod?.spec.nodeName ? named(evacuated, pod.spec.nodeName) : volumes.some(isStranded),
    );
}

/** The scheduler's verdict, were each volume that can't follow to be copied. */
const copyingFilter = (board: Board, occupant: Occupant): Filter =>
  allOf([
    nodeFilter(board, occupant.pod.spec),
    ...board.disksOf(occupant).map((disk): Filter => {
      const [follows, provision] = [diskFilter(board, disk), provisionFilter(board, disk)];
      return (site) => follows(site) && provision(site);
    }),
    companyFilter(board, occupant),
  ]);

/**
 * Whether the pods that are still on the evacuated nodes, and that a drain would send elsewhere, fit there.
 * Replicas among them are left for another `evacuate` like this one, so they must fit in its destination.
 */
export function displacedFindings(topology: Topology, where: Where, copying: Copying = 'forbidden'): Finding[] {
  const board = new Board(withEvacuated(topology, where));
  const evacuated = new Set(evacuatedNodes(where, topology.nodes).map(({ metadata }) => metadata.name));
  const remaining = board.sites.filter(({ name }) => !evacuated.has(name));
  const isDestination = destinationTest(where);
  const destination = remaining.filter(({ node }) => isDestination(node));
  const sizeOf = (occupant: Occupant, resource: string): number => board.loadOf(occupant).requests.get(resource) ?? 0;
  const displaced = board.sites
    .flatMap(({ name, occupants }) => (evacuated.has(name) ? [...occupants] : []))
    .filter(({ pod }) => ['replica', 'replaced'].includes(fateOf(pod)))
    .sort((a, b) => sizeOf(b, 'memory') - sizeOf(a, 'memory') || sizeOf(b, 'cpu') - sizeOf(a, 'cpu'))
    .map((occupant) => ({ occupant, origin: occupant.site, family: controllerOf(occupant.pod)?.uid }));
  for (const { occupant } of displaced) board.put(occupant, undefined);

  const homeless: Homeless[] = [];
  const details: string[] = [];
  for (const each of displaced) {
    const { occupant } = each;
    const isReplica = fateOf(occupant.pod) === 'replica';
    const takes = isReplica && copying === 'allowed' ? copyingFilter : schedulerFilter;
    const fits = allOf([healthFilter(board), takes(board, occupant)]);
    const sites = isReplica ? destination : remaining;
    const site = sites.find((candidate) => !fits(candidate));
    if (site) {
      board.put(occupant, site);
      continue;
    }
    const keepsApart = isReplica || occupant.pod.spec.affinity?.podAntiAffinity;
    homeless.push({
      ...each,
      family: keepsApart ? each.family : undefined,
      zones: isReplica ? zonesNamedBy(where) : undefined,
    });
    if (details.length < MOST_EXPLAINED) details.push(`${fullNameOf(occupant.pod)}: ${reasonsOf(sites, fits)}`);
  }
  if (homeless.length === 0) return [];
  const names = listOf(homeless.map(({ occupant }) => fullNameOf(occupant.pod)));
  return [
    refusal(
      'displaced-pods',
      [`A drain would leave ${count(homeless.length, 'pod')} with nowhere to go: ${names}.`, ...details].join('\n'),
      `Add ${nodesNeeded(board, homeless)}, as large as those being emptied. An autoscaler adds none until pods are Pending.`,
    ),
  ];
}
