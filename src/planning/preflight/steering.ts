import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { NODES, PODS } from '../../kube/kinds.ts';
import type { ClusterState } from '../../model/cluster-state.ts';
import { warning, type Finding } from '../../model/finding.ts';
import type { Settings } from '../../model/goal.ts';
import { CORDONED_BY, setKey } from '../../model/marks.ts';
import type { ObjectRef, Pod } from '../../model/objects.ts';
import { rebuilds, replacesVolume, type Plan } from '../../model/plan.ts';
import { replicasOf } from '../../model/replicas.ts';
import { listOf } from '../../model/wording.ts';
import { steeringPod } from '../../mover/spec/steering-pod.ts';
import { nextNodesOf } from '../plan/placement/steer.ts';
import { chooseSteering } from '../plan/placement/steering-method.ts';
import { previewOperation } from './mover-preview.ts';

export const STEERING_POD_FIX =
  'Change the quota, limit or policy that it names, or give the pod what it asks for with --mover-template.';

/** The API server's error message, unless a dry run passes or fails with one of the `expected` codes. */
async function refusalOf(dryRun: Promise<unknown>, ...expected: number[]): Promise<string | undefined> {
  try {
    await dryRun;
    return undefined;
  } catch (error) {
    if (!isApiError(error)) throw error;
    return expected.includes(error.code) ? undefined : error.message;
  }
}

export async function refusalOfPods(cluster: Cluster, pods: Pod[]): Promise<string | undefined> {
  const refusals = await Promise.all(pods.map((pod) => refusalOf(cluster.create(PODS, pod, { dryRun: true }), 409)));
  return refusals.find(Boolean);
}

/** A 404 or 409 means yes: RBAC and admission are checked before the pod is found to be missing or already bound. */
export const mayBind = async (cluster: Cluster, { namespace, name }: ObjectRef, node: string): Promise<boolean> =>
  !(await refusalOf(cluster.bind({ namespace, name }, node, { dryRun: true }), 404, 409));

/** Dry-runs a cordon of the first of these nodes. */
export async function cordonRefusals(cluster: Cluster, [name]: string[], holder: string): Promise<Finding[]> {
  if (!name) return [];
  const annotations = { [CORDONED_BY]: JSON.stringify([holder]) };
  const patch = { metadata: { annotations }, spec: { unschedulable: true } };
  const refusal = await refusalOf(cluster.patch(NODES, { name }, patch, { dryRun: true }), 404);
  if (!refusal) return [];
  const message = `The API server would refuse to cordon ${name}: ${refusal}`;
  const fix =
    'Name the destination instead, with relocate and --to-node, --to-node-selector or --to-zone. That edits no node.';
  return [{ id: 'admission', severity: 'error', message, fix }];
}

/** Dry-runs the pods that steer the first moving replica to its node. A replica that stays on its node doesn't need them. */
async function podFindings(
  cluster: Cluster,
  snapshot: ClusterState,
  plan: Plan,
  settings: Settings,
): Promise<Finding[]> {
  const planned = plan.replicas.find(({ to, restart }) => to && restart);
  const replica = replicasOf(snapshot.set, snapshot).find(({ name }) => name === planned?.name);
  // With --pin, the pod's own node affinity does the steering.
  if (!planned?.to || !replica?.pod || plan.pin) return [];
  const { name, ordinal, to } = planned;
  const replaced = planned.volumes.filter(replacesVolume).map(({ claim }) => claim);
  const kept = replica.volumes.flatMap(({ claimName, volume }) => (replaced.includes(claimName) ? [] : (volume ?? [])));
  const next = nextNodesOf(snapshot, snapshot.set, ordinal, to.allowed, kept, replaced);
  // A PV that doesn't exist yet is taken to be zonal.
  const unwanted = next.unwanted.filter(({ zone }) => replaced.length === 0 || zone === to.zone);
  const { pods, isUncertain } = chooseSteering(
    { ...next, unwanted },
    {
      to: to.node,
      mayCordon: plan.cordons,
      mayBind: !rebuilds(planned) && (await mayBind(cluster, replica.pod.metadata, to.node)),
    },
  );
  const steered = { name, namespace: plan.namespace, spec: replica.pod.spec, selector: next.selector };
  const terms = { limitRanges: snapshot.limitRanges, template: settings.moverTemplate };
  const refusal = await refusalOfPods(
    cluster,
    pods.map((steering) =>
      steeringPod(previewOperation(plan, settings), settings, { replica: steered, steering, terms }),
    ),
  );
  if (refusal) {
    const message = `The API server would refuse a pod that steers ${name} to ${to.node}: ${refusal}`;
    return [{ id: 'admission', severity: 'error', message, fix: STEERING_POD_FIX }];
  }
  if (!isUncertain) return [];
  return [
    warning(
      'weak-steering',
      `Too many other nodes could take ${name}, so the scheduler is only asked to prefer ${listOf(to.allowed)}. If the pod lands elsewhere, it is restarted once more.`,
      'Add --pin. Or get permission to create pods/binding, which is enough unless the pod needs another scheduler, a new PV or a device.',
    ),
  ];
}

/** Asks the API server, by dry runs, whether it would admit what steers the plan's replicas. */
export async function steeringFindings(
  cluster: Cluster,
  snapshot: ClusterState,
  plan: Plan,
  settings: Settings,
): Promise<Finding[]> {
  const findings = await Promise.all([
    podFindings(cluster, snapshot, plan, settings),
    cordonRefusals(cluster, plan.cordons ?? [], setKey(plan.namespace, plan.name)),
  ]);
  return findings.flat();
}
