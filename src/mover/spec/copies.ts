import type { Finding } from '../../model/finding.ts';
import type { Claim, KubeObject, Pod, PodSpec } from '../../model/objects.ts';
import type { Plan, ReplicaPlan, VolumePlan } from '../../model/plan.ts';
import type { Snapshot } from '../../model/snapshot.ts';

/** A volume that a plan copies, with the objects that its movers are made from. */
export interface Copy {
  replica: ReplicaPlan;
  volume: VolumePlan & { action: 'copy' };
  claim: Claim;
  application: PodSpec;
}

export function copiesOf({ claims, pods, set }: Snapshot, plan: Plan): Copy[] {
  const here = <T extends KubeObject>(objects: T[], name: string): T | undefined =>
    objects.find(({ metadata }) => metadata.name === name && metadata.namespace === plan.namespace);
  return plan.replicas.flatMap((replica) => {
    const application = here(pods, replica.name)?.spec ?? set.spec.template.spec ?? { containers: [] };
    return replica.volumes.flatMap((volume) => {
      const claim = here(claims, volume.claim);
      return claim && volume.action === 'copy' ? [{ replica, volume, claim, application }] : [];
    });
  });
}

/** The scheduler would stop a replica, out of turn, to make room for a mover that outranks it. */
export function preemptionFindings({ spec }: Pod, replicas: PodSpec[]): Finding[] {
  const { priority = 0, preemptionPolicy, priorityClassName } = spec;
  const outranks = replicas.some((replica) => replica.priority !== undefined && replica.priority < priority);
  if (!outranks || preemptionPolicy === 'Never') return [];
  const message = `With the priority class ${priorityClassName}, a mover outranks a replica, and could push it off its node.`;
  const fix = "In --mover-template, name the application's own priority class, or one with preemptionPolicy: Never.";
  return [{ id: 'mover-preempts', severity: 'error', message, fix }];
}
