import { CRON_JOBS, DEPLOYMENTS, PODS } from '../../../kube/kinds.ts';
import type { Pod, PodSpec } from '../../../model/objects.ts';
import { POD_NAME_LABEL, type Survey } from '../survey.ts';
import type { Reader } from './reader.ts';

/** With more namespaces than this, one list for the whole cluster is quicker. */
const MOST_NAMESPACES = 8;

const mountsClaim = (spec: PodSpec | undefined): boolean =>
  spec?.volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim) ?? false;

/**
 * Reads what mounts PVCs in these namespaces, other than StatefulSets and their pods. Pods that mount none are
 * dropped as they arrive. Resolves to the pods.
 */
export async function readClaimUsers(read: Reader, survey: Survey, namespaces: (string | undefined)[]): Promise<Pod[]> {
  const distinct = [...new Set(namespaces)];
  const scopes = distinct.length > MOST_NAMESPACES ? [undefined] : distinct;
  const inEach = async <T>(list: (namespace?: string) => Promise<T[]>): Promise<T[]> =>
    (await Promise.all(scopes.map(list))).flat();
  const labelSelector = `!${POD_NAME_LABEL}`;
  const [deployments, cronJobs, pods] = await Promise.all([
    inEach((namespace) => read.list(DEPLOYMENTS, { namespace })),
    inEach((namespace) =>
      read.list(CRON_JOBS, { namespace }, ({ spec }) => mountsClaim(spec.jobTemplate.spec?.template.spec)),
    ),
    inEach((namespace) => read.list(PODS, { namespace, labelSelector }, ({ spec }) => mountsClaim(spec))),
  ]);
  Object.assign(survey, { deployments, cronJobs });
  return pods;
}
