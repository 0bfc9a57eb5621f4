import type { Settings } from '../model/goal.ts';
import type { KubeObject, Node } from '../model/objects.ts';
import { named, type Snapshot } from '../model/snapshot.ts';
import type { Plan } from '../plan/plan.ts';
import { keysSecret, moverPolicy } from './connection.ts';
import { copiesOf, type Copy } from './copies.ts';
import { applicationIdentity, enforcedLevel, ROOT, type Identity } from './identity.ts';
import { moverPod, type MoverPart } from './pod.ts';
import { stagingClaim } from './staging-claim.ts';

/** A level can also be the cluster's default. The run tries root first; here we preview what is sure to be its fallback. */
function identityFor(snapshot: Snapshot, plan: Plan, { application, volume }: Copy): Identity {
  const level = enforcedLevel(named(snapshot.namespaces, plan.namespace));
  const mayBeRestricted = level === undefined || level === 'restricted';
  return (mayBeRestricted ? applicationIdentity(application, volume.template) : undefined) ?? ROOT;
}

const crossesNodes = ({ replica }: Copy): boolean => !!replica.to && replica.to.node !== replica.from.node;

/** One of each object that the copy would create, for a server-side dry run. */
export function previewObjects(snapshot: Snapshot, plan: Plan, settings: Settings): KubeObject[] {
  const copies = copiesOf(snapshot, plan);
  const copy = copies.find(crossesNodes) ?? copies[0];
  if (!copy) return [];
  const { replica, claim } = copy;
  const operation = { id: 'preview', set: plan.name };
  const nodeCalled = (name = 'unknown'): Node => named(snapshot.nodes, name) ?? { metadata: { name } };
  const receiver = crossesNodes(copy) ? '192.0.2.1' : undefined;
  const parts: MoverPart[] = [{ role: 'source', node: nodeCalled(replica.from.node), receiver, signal: '' }];
  if (receiver) parts.push({ role: 'receiver', node: nodeCalled(replica.to?.node) });
  const identity = identityFor(snapshot, plan, copy);
  const spec = { ...copy, replica: replica.name, operation, settings, identity, quotas: snapshot.quotas, madeFor: '' };
  const onePerTemplate = new Map(copies.map((each) => [each.volume.template, each]));
  return [
    ...[...onePerTemplate.values()].map((each) => stagingClaim(operation, each.claim, each.volume.to)),
    ...parts.map((part) => moverPod(spec, part)),
    ...(receiver
      ? [keysSecret(operation, plan.namespace, claim.metadata.name), moverPolicy(operation, plan.namespace)]
      : []),
  ];
}
