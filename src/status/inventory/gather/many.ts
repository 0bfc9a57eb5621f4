import { JOURNAL_SELECTOR } from '../../../journal/names.ts';
import type { Cluster } from '../../../kube/cluster.ts';
import { CLAIMS, CONFIGMAPS, LEASES, NODES, PODS, STATEFULSETS, VOLUMES } from '../../../kube/kinds.ts';
import type { UsageSource } from '../../../kube/usage.ts';
import { MANAGED_BY_SELECTOR } from '../../../model/marks.ts';
import { splitOrdinal } from '../../../model/replicas.ts';
import { isStatefulSet, workloadOfPod } from '../../../model/workload.ts';
import { claimOwnerFinder, isOfKind } from '../../../planning/plan/owners/claim-owner.ts';
import { isSelected, namespacedNameOf, POD_NAME_LABEL, type Survey } from '../survey.ts';
import { readClaimUsers } from './claim-users.ts';
import { readJournals } from './operations.ts';
import { merged, type Reader } from './reader.ts';
import { withoutUnusedFields } from './slim.ts';

/** A namespace or the whole cluster: one paged list for each kind, all at once. */
export async function gatherMany(cluster: Cluster, read: Reader, survey: Survey, usageOf: UsageSource): Promise<void> {
  const { namespace, selector, kinds } = survey.scope;
  // The selector is applied later: a StatefulSet that it hides must not be taken for one that is gone.
  const [sets, pods, movers, claims, volumes, nodes, journals, leases] = await Promise.all([
    cluster.list(STATEFULSETS, { namespace }, withoutUnusedFields),
    read.list(PODS, { namespace, labelSelector: POD_NAME_LABEL }),
    read.list(PODS, { namespace, labelSelector: MANAGED_BY_SELECTOR }),
    read.list(CLAIMS, { namespace }),
    read.list(VOLUMES),
    read.list(NODES),
    read.list(CONFIGMAPS, { namespace, labelSelector: JOURNAL_SELECTOR }).then(readJournals),
    read.list(LEASES, { namespace, labelSelector: JOURNAL_SELECTOR }),
  ]);
  // Where every PVC is a StatefulSet's, nothing more is read.
  const ownerOf = claimOwnerFinder({ sets, pods });
  const withOthers = [
    ...claims.filter((claim) => !isOfKind(ownerOf(claim), 'StatefulSet')).map(({ metadata }) => metadata),
    ...journals.filter(({ name }) => !isStatefulSet(name)),
  ];
  const listsDeployments = kinds?.includes('deployment');
  const others = readClaimUsers(
    read,
    survey,
    listsDeployments ? [namespace] : withOthers.map((each) => each.namespace),
  );

  const selected = new Set(sets.filter((set) => isSelected(selector, set)).map(namespacedNameOf));
  const replicas = pods.filter((pod) => selected.has(splitOrdinal(namespacedNameOf(pod))?.prefix ?? ''));
  const ofDeployments = listsDeployments ? (await others).filter(workloadOfPod) : [];
  const [usage, otherPods] = await Promise.all([usageOf([...replicas, ...ofDeployments]), others]);
  Object.assign(survey, usage, {
    sets,
    pods: merged(pods, otherPods, movers),
    claims,
    volumes,
    nodes,
    journals,
    leases,
  });
}
