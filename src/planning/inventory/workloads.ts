import { CRON_JOBS, DEPLOYMENTS, STATEFULSETS, type Kind } from '../../kube/kinds.ts';
import type { KubeObject, PodSpec, StatefulSet } from '../../model/objects.ts';
import type { Workload } from '../../model/snapshot.ts';

type List = <T extends KubeObject>(kind: Kind<T>, namespace?: string) => Promise<T[]>;

const claimsIn = (spec: PodSpec | undefined): string[] =>
  (spec?.volumes ?? []).flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);

/** A StatefulSet's neighbours, of the kinds that can be without a pod for a while. */
export async function readWorkloads(list: List, { metadata: { namespace, name } }: StatefulSet): Promise<Workload[]> {
  const [cronJobs, deployments, sets] = await Promise.all([
    list(CRON_JOBS, namespace),
    list(DEPLOYMENTS, namespace),
    list(STATEFULSETS, namespace),
  ]);
  const scalable = [...deployments, ...sets.filter(({ metadata }) => metadata.name !== name)];
  return [
    ...cronJobs.map(({ metadata, spec }) => ({
      label: `CronJob ${metadata.name}`,
      claims: claimsIn(spec.jobTemplate.spec?.template.spec),
      isIdle: spec.suspend === true,
    })),
    ...scalable.map(({ kind, metadata, spec }) => ({
      label: `${kind} ${metadata.name}`,
      claims: claimsIn(spec.template.spec),
      isIdle: spec.replicas === 0,
    })),
  ];
}
