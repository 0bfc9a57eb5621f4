import type { Cluster } from '../../kube/cluster.ts';
import { NODES } from '../../kube/kinds.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { Finding } from '../../model/finding.ts';
import { CORDONED_BY, cordonHolders, EVACUATE_HOLDER } from '../../model/marks.ts';
import type { Node } from '../../model/objects.ts';
import { readTopology } from '../../planning/inventory/topology.ts';
import { drainReport } from '../../planning/plan/placement/evacuation.ts';
import { withHostPathAffinity } from '../../planning/plan/placement/host-paths.ts';
import { addressOf, type Session } from '../../planning/session.ts';
import type { Evacuation } from '../../planning/submission.ts';
import { updateWith } from '../context/updating.ts';
import { cordonPatch } from '../temporary/cordon.ts';

/** The cordons of `evacuate` don't belong to a single StatefulSet, so these patches take no lock. */
async function patchNodes(
  cluster: Cluster,
  names: string[],
  change: (node: Node) => object | undefined,
): Promise<void> {
  const update = updateWith(cluster);
  await inParallel(names, REQUESTS_AT_ONCE, (name) => update(NODES, { name }, change));
}

/** Removes our annotation. The node stays cordoned, as if the user had cordoned it. */
const handOverPatch = (node: Node): object | undefined =>
  cordonHolders(node).includes(EVACUATE_HOLDER) ? { metadata: { annotations: { [CORDONED_BY]: null } } } : undefined;

export const cordonEvacuated = ({ cluster }: Session, { nodes }: Evacuation): Promise<void> =>
  patchNodes(cluster, nodes, (node) => cordonPatch(node, EVACUATE_HOLDER));

/** Leaves the nodes cordoned for the user. Resolves to findings about what still prevents their removal. */
export async function handOverEvacuated(session: Session, evacuation: Evacuation): Promise<Finding[]> {
  const { cluster } = session;
  await patchNodes(cluster, evacuation.nodes, handOverPatch);
  return drainReport(
    withHostPathAffinity(await readTopology(cluster), session.given.accept),
    evacuation,
    addressOf(session, cluster.namespace),
  );
}
