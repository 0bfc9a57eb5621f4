import type { ClusterState } from '../../model/cluster-state.ts';
import type { Finding } from '../../model/finding.ts';
import type { Claim, KubeObject, Pod, PodSpec } from '../../model/objects.ts';
import type { Plan, ReplicaPlan, VolumePlan } from '../../model/plan.ts';
import { podsOf } from '../../model/rollout.ts';
import { podOfReplica } from '../../model/workload.ts';

/** A volume that a plan copies, with the objects that its movers are made from. */
export interface Copy {
  replica: ReplicaPlan;
  volume: VolumePlan & { action: 'copy' };
  claim: Claim;
  application: PodSpec;
}

export function copiesOf({ claims, pods, set }: ClusterState, plan: Plan): Copy[] {
  const here = <T extends KubeObject>(objects: T[], name: string): T | undefined =>
    objects.find(({ metadata }) => metadata.name === name && metadata.namespace === plan.namespace);
  return plan.replicas.flatMap((replica) => {
    const application = podOfReplica(podsOf(set, pods), replica.name)?.spec ??
      set.spec.template.spec ?? { containers: [] };
    return replica.volumes.flatMap((volume) => {
      const claim = here(claims, volume.claim);
      return claim && volume.action === 'copy' ? [{ replica, volume, claim, application }] : [];
    });
  });
}

/** The scheduler could preempt a replica, outside its turn, to make room for a mover with a higher priority. */
export function preemptionFindings({ spec }: Pod, replicas: PodSpec[]): Finding[] {
  const { priority = 0, preemptionPolicy, priorityClassName } = spec;
  const outranks = replicas.some((replica) => replica.priority !== undefined && replica.priority < priority);
  if (!outranks || preemptionPolicy === 'Never') return [];
  const message = `With the PriorityClass ${priorityClassName}, a mover pod has a higher priority than a replica, and could preempt it.`;
  const fix = "In --mover-template, name the application's own PriorityClass, or one with preemptionPolicy: Never.";
  return [{ id: 'mover-preempts', severity: 'error', message, fix }];
}
