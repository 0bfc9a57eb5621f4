import { JOURNAL_SELECTOR } from '../../../journal/names.ts';
import type { Cluster } from '../../../kube/cluster.ts';
import { CLAIMS, CONFIGMAPS, LEASES, NODES, PODS, STATEFULSETS, VOLUMES } from '../../../kube/kinds.ts';
import type { UsageSource } from '../../../kube/usage.ts';
import { MANAGED_BY_SELECTOR } from '../../../model/marks.ts';
import { splitOrdinal } from '../../../model/replicas.ts';
import { isSelected, namespacedNameOf, POD_NAME_LABEL, type Survey } from '../survey.ts';
import { readJournals } from './operations.ts';
import { merged, type Reader } from './reader.ts';
import { withoutUnusedFields } from './slim.ts';

/** A namespace or the whole cluster: one paged list for each kind, all at once. */
export async function gatherMany(cluster: Cluster, read: Reader, survey: Survey, usageOf: UsageSource): Promise<void> {
  const { namespace, selector } = survey.scope;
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
  const selected = new Set(sets.filter((set) => isSelected(selector, set)).map(namespacedNameOf));
  const replicas = pods.filter((pod) => selected.has(splitOrdinal(namespacedNameOf(pod))?.prefix ?? ''));
  Object.assign(survey, await usageOf(replicas));
  Object.assign(survey, { sets, pods: merged(pods, movers), claims, volumes, nodes, journals, leases });
}
