import { isApiError, type Cluster } from '../kube/cluster.ts';
import { KRUISE_STATEFULSETS, NAMESPACES, STATEFULSETS } from '../kube/kinds.ts';
import { objectKindOf } from '../kube/read.ts';
import { namesOf } from '../model/cluster-state.ts';
import { Problem } from '../model/problem.ts';
import { namedClaimsOf, ordinalAfter, templateNamesOf } from '../model/replicas.ts';
import { suggest } from '../model/suggest.ts';
import { KRUISE_UNSUPPORTED, listOf } from '../model/wording.ts';
import { describeWorkload, isStatefulSet, nounOf, objectNameOf, workloadName } from '../model/workload.ts';
import type { StatusReport } from '../status/report.ts';

/** Hints are optional, so an API error while looking for one counts as an empty list. */
const unlessForbidden = <T>(reading: Promise<T[]>): Promise<T[]> =>
  reading.catch((error: unknown) => (isApiError(error) ? [] : Promise.reject(error)));

/** The Deployments and PVCs with this name, as the commands take them. */
async function namesakesOf(cluster: Cluster, name: string): Promise<string[]> {
  const query = { namespace: cluster.namespace, fieldSelector: `metadata.name=${name}` };
  const found = await Promise.all(
    [workloadName('deployment', name), workloadName('pvc', name)].map(async (each) =>
      (await unlessForbidden(cluster.list(objectKindOf(each), query))).map(() => each),
    ),
  );
  return found.flat();
}

async function hintFor(cluster: Cluster, name: string): Promise<string> {
  const { namespace } = cluster;
  if (!isStatefulSet(name)) {
    const others = namesOf(await unlessForbidden(cluster.list(objectKindOf(name), { namespace })));
    if (others.length === 0) return `This namespace has no ${nounOf(name)}s. Choose another with -n.`;
    return suggest(objectNameOf(name), others, `${nounOf(name)}s here`);
  }
  const sets = await unlessForbidden(cluster.list(STATEFULSETS, { namespace }));
  for (const set of sets) {
    const owner = set.metadata.name;
    if (ordinalAfter(owner, name) !== undefined) return `That is a pod's name. Did you mean ${owner}?`;
    const isNamed = namedClaimsOf(set).some(({ claimName }) => claimName === name);
    if (isNamed || templateNamesOf(set).some((template) => ordinalAfter(`${template}-${owner}`, name) !== undefined)) {
      return `That is a PVC's name. Did you mean ${owner}?`;
    }
  }
  const [namesake] = await namesakesOf(cluster, name);
  if (namesake) return `That is a ${nounOf(namesake)}'s name. Did you mean ${namesake}?`;
  const sameName = await unlessForbidden(cluster.list(STATEFULSETS, { fieldSelector: `metadata.name=${name}` }));
  const elsewhere = `A StatefulSet with that name is in namespace ${listOf(sameName.map(({ metadata }) => metadata.namespace ?? ''))}. Select it with -n.`;
  if (sets.length > 0) {
    return [suggest(name, namesOf(sets), 'StatefulSets here'), ...(sameName.length > 0 ? [elsewhere] : [])].join(' ');
  }
  const namespaces = namesOf(await unlessForbidden(cluster.list(NAMESPACES)));
  if (namespaces.length > 0 && !namespaces.includes(namespace)) {
    return `There is no namespace ${namespace} either. ${suggest(namespace, namespaces, 'namespaces')}`;
  }
  return sameName.length > 0 ? elsewhere : 'This namespace has no StatefulSets. Choose another with -n.';
}

export async function notFound(cluster: Cluster, name: string, fix?: string): Promise<Problem> {
  const query = { namespace: cluster.namespace, fieldSelector: `metadata.name=${name}` };
  if ((await unlessForbidden(cluster.list(KRUISE_STATEFULSETS, query))).length > 0) {
    return new Problem('usage', `${name} in namespace ${cluster.namespace} is ${KRUISE_UNSUPPORTED}.`, {
      id: 'not-found',
      fix: 'Only apps/v1 StatefulSets are supported. To have OpenKruise expand the PVCs, see its volumeClaimUpdateStrategy.',
    });
  }
  return new Problem('usage', `There is no ${describeWorkload(name)} in namespace ${cluster.namespace}.`, {
    id: 'not-found',
    fix: fix ?? (await hintFor(cluster, name)),
  });
}

export async function requireReported(cluster: Cluster, { name, statefulSets }: StatusReport): Promise<void> {
  if (name !== undefined && statefulSets.length === 0) throw await notFound(cluster, name);
}
