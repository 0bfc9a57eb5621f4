import { holderOf } from '../../../journal/lease.ts';
import { journalName } from '../../../journal/names.ts';
import type { Cluster } from '../../../kube/cluster.ts';
import { CLAIMS, CONFIGMAPS, LEASES, NODES, PODS, STATEFULSETS, VOLUMES } from '../../../kube/kinds.ts';
import type { UsageSource } from '../../../kube/usage.ts';
import { KEPT_LABEL, MANAGED_BY_SELECTOR } from '../../../model/marks.ts';
import type { Volume } from '../../../model/objects.ts';
import { claimNamesOf } from '../../../model/pods.ts';
import { namedClaimsOf, splitOrdinal } from '../../../model/replicas.ts';
import { formatSelector, requirementsOf } from '../../../model/selectors.ts';
import { sharesAZone } from '../../../planning/plan/placement/zones.ts';
import { isUnscheduled, POD_NAME_LABEL, type JournalEntry, type Survey } from '../survey.ts';
import { readJournals } from './operations.ts';
import { merged, type Reader } from './reader.ts';

/** One StatefulSet, in requests that don't grow with the cluster. Each starts as soon as it can. */
export async function gatherOne(
  cluster: Cluster,
  read: Reader,
  survey: Survey,
  name: string,
  usageOf: UsageSource,
): Promise<void> {
  const { namespace } = cluster;

  const replicas = (async () => {
    const set = await cluster.get(STATEFULSETS, { namespace, name });
    survey.sets = set ? [set] : [];
    const labelSelector = set ? formatSelector(requirementsOf(set.spec.selector)) : POD_NAME_LABEL;
    const pods = await read.list(PODS, { namespace, labelSelector });
    return pods.filter(({ metadata }) => splitOrdinal(metadata.name)?.prefix === name);
  })();

  async function nodes(): Promise<void> {
    const [pods, cordoned] = await Promise.all([
      replicas,
      read.list(NODES, { fieldSelector: 'spec.unschedulable=true' }),
    ]);
    const names = pods.map(({ spec }) => spec.nodeName);
    survey.nodes = merged(cordoned, await read.getEach(NODES, names));
    // All Nodes are needed to say where else a replica could run, and to find annotations left for a deleted StatefulSet.
    if (pods.some(isUnscheduled) || sharesAZone(pods, survey.nodes) || survey.sets.length === 0)
      survey.nodes = await read.list(NODES);
  }

  async function boundVolumes(): Promise<Volume[]> {
    const [pods, claims] = await Promise.all([replicas, read.list(CLAIMS, { namespace })]);
    const byName = survey.sets.flatMap(namedClaimsOf).map(({ claimName }) => claimName);
    const mounted = new Set([...pods.flatMap(claimNamesOf), ...byName]);
    const ours = claims.filter(
      ({ metadata }) => mounted.has(metadata.name) || splitOrdinal(metadata.name)?.prefix.endsWith(`-${name}`),
    );
    survey.claims = claims;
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
