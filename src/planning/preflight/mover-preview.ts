import type { Cluster } from '../../kube/cluster.ts';
import { named, type ClusterState } from '../../model/cluster-state.ts';
import type { Settings } from '../../model/goal.ts';
import type { KubeObject, Node } from '../../model/objects.ts';
import type { Plan } from '../../model/plan.ts';
import { keysSecret, moverPolicy } from '../../mover/spec/connection.ts';
import { copiesOf, type Copy } from '../../mover/spec/copies.ts';
import type { OperationRef } from '../../mover/spec/names.ts';
import { isTrackable, moverPod, type MoverPart } from '../../mover/spec/pod.ts';
import { admittedSpec } from './mover-admission.ts';

export const previewOperation = (plan: Plan, { moverTemplate }: Settings): OperationRef => ({
  id: 'preview',
  set: plan.name,
  labels: moverTemplate?.metadata?.labels,
});

const crossesNodes = ({ replica }: Copy): boolean => !!replica.to && replica.to.node !== replica.from.node;

/** One of each object that the movers would need, for a server-side dry run. */
export async function previewMovers(
  cluster: Cluster,
  snapshot: ClusterState,
  plan: Plan,
  settings: Settings,
): Promise<KubeObject[]> {
  const copies = copiesOf(snapshot, plan);
  const copy = copies.find(crossesNodes) ?? copies[0];
  if (!copy) return [];
  const { replica, claim } = copy;
  const operation = previewOperation(plan, settings);
  const nodeCalled = (name = 'unknown'): Node => named(snapshot.nodes, name) ?? { metadata: { name } };
  const node = nodeCalled(replica.from.node);
  const receiver = crossesNodes(copy) ? '192.0.2.1' : undefined;
  const parts: MoverPart[] = [{ role: 'source', node, receiver, signal: '' }];
  if (receiver) parts.push({ role: 'receiver', node: nodeCalled(replica.to?.node) });
  const terms = { limitRanges: snapshot.limitRanges, template: settings.moverTemplate };
  const spec = await admittedSpec(
    cluster,
    { ...copy, replica: replica.name, operation, settings, terms, madeFor: '' },
    { namespace: named(snapshot.namespaces, plan.namespace), node },
  );
  const isTracked = copies.some((each) => isTrackable({ ...each, settings }));
  if (isTracked) parts.push({ role: 'source', node, receiver, signal: '', hasTracker: true });
  return [
    ...parts.map((part) => moverPod(spec, part)),
    ...(receiver
      ? [keysSecret(operation, plan.namespace, claim.metadata.name), moverPolicy(operation, plan.namespace)]
      : []),
  ];
}
