import { holderOf } from '../../../journal/lease.ts';
import { journalName } from '../../../journal/names.ts';
import type { Cluster } from '../../../kube/cluster.ts';
import { CLAIMS, CONFIGMAPS, DEPLOYMENTS, LEASES, NODES, PODS, STATEFULSETS, VOLUMES } from '../../../kube/kinds.ts';
import type { UsageSource } from '../../../kube/usage.ts';
import { isTemporary, KEPT_LABEL, MANAGED_BY_SELECTOR } from '../../../model/marks.ts';
import type { Pod, Volume } from '../../../model/objects.ts';
import { claimNamesOf } from '../../../model/pods.ts';
import { namedClaimsOf, splitOrdinal } from '../../../model/replicas.ts';
import { isPodOfSet } from '../../../model/rollout.ts';
import { formatSelector, requirementsOf } from '../../../model/selectors.ts';
import { isStatefulSet, kindOf, objectNameOf, TEMPLATE_HASH } from '../../../model/workload.ts';
import { sharesAZone } from '../../../planning/plan/placement/zones.ts';
import { workloadsOf } from '../grouping.ts';
import { isUnscheduled, POD_NAME_LABEL, type JournalEntry, type Survey } from '../survey.ts';
import { readClaimUsers } from './claim-users.ts';
import { readJournals } from './operations.ts';
import { merged, type Reader } from './reader.ts';

/** Reads the workload into the survey, and resolves to its pods. A PVC's pods are those that mount it. */
async function readWorkload(cluster: Cluster, read: Reader, survey: Survey, name: string): Promise<Pod[]> {
  const { namespace } = cluster;
  const ref = { namespace, name: objectNameOf(name) };
  if (kindOf(name) === 'pvc') {
    const [sets, others, replicas] = await Promise.all([
      read.list(STATEFULSETS, { namespace }),
      readClaimUsers(read, survey, [namespace]),
      read.list(PODS, { namespace, labelSelector: POD_NAME_LABEL }),
    ]);
    survey.sets = sets;
    return [...others, ...replicas].filter((pod) => !isTemporary(pod) && claimNamesOf(pod).includes(ref.name));
  }
  const object = await (isStatefulSet(name) ? cluster.get(STATEFULSETS, ref) : cluster.get(DEPLOYMENTS, ref));
  Object.assign(survey, { [isStatefulSet(name) ? 'sets' : 'deployments']: object ? [object] : [] });
  const ofGone = isStatefulSet(name) ? POD_NAME_LABEL : TEMPLATE_HASH;
  const labelSelector = object ? formatSelector(requirementsOf(object.spec.selector)) : ofGone;
  return (await read.list(PODS, { namespace, labelSelector })).filter((pod) => isPodOfSet(name, pod));
}

/** One workload, in requests that don't grow with the cluster. Each starts as soon as it can. */
export async function gatherOne(
  cluster: Cluster,
  read: Reader,
  survey: Survey,
  name: string,
  usageOf: UsageSource,
): Promise<void> {
  const { namespace } = cluster;

  const replicas = readWorkload(cluster, read, survey, name);

  async function nodes(): Promise<void> {
    const [pods, cordoned] = await Promise.all([
      replicas,
      read.list(NODES, { fieldSelector: 'spec.unschedulable=true' }),
    ]);
    const names = pods.map(({ spec }) => spec.nodeName);
    survey.nodes = merged(cordoned, await read.getEach(NODES, names));
    // All Nodes are needed to say where else a replica could run, and to find annotations left for a deleted StatefulSet.
    const isGone = kindOf(name) !== 'pvc' && survey.sets.length + survey.deployments.length === 0;
    if (pods.some(isUnscheduled) || sharesAZone(pods, survey.nodes) || isGone) survey.nodes = await read.list(NODES);
  }

  async function boundVolumes(): Promise<Volume[]> {
    const [pods, claims] = await Promise.all([replicas, read.list(CLAIMS, { namespace })]);
    survey.claims = claims;
    const set = workloadsOf(survey).find(({ metadata }) => metadata.name === name);
    const byName = (set ? namedClaimsOf(set) : []).map(({ claimName }) => claimName);
    const mounted = new Set([...pods.flatMap(claimNamesOf), ...byName]);
    const ours = claims.filter(
      ({ metadata }) => mounted.has(metadata.name) || splitOrdinal(metadata.name)?.prefix.endsWith(`-${name}`),
    );
    const names = ours.map(({ spec }) => spec.volumeName);
    return read.getEach(VOLUMES, names);
  }

  async function operation(): Promise<void> {
    const names = [journalName(name)];
    const journals = (): Promise<JournalEntry[]> => read.getEach(CONFIGMAPS, names, namespace).then(readJournals);
    survey.journals = await journals();
    if (!survey.journals[0]?.journal?.operation) return;
    survey.leases = await read.getEach(LEASES, names, namespace);
    // An operation that finished between the two reads would look abandoned.
    if (!holderOf(survey.leases[0], survey.now)) survey.journals = await journals();
  }

  const [pods, movers, usage, kept, bound] = await Promise.all([
    replicas,
    read.list(PODS, { namespace, labelSelector: MANAGED_BY_SELECTOR }),
    replicas.then(usageOf),
    read.list(VOLUMES, { labelSelector: `${KEPT_LABEL}=${namespace}`, from: 'cache' }),
    boundVolumes(),
    nodes(),
    operation(),
  ]);
  Object.assign(survey, usage, { pods: merged(pods, movers), volumes: merged(kept, bound) });
}
