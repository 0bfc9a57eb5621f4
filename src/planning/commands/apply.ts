import { JOURNAL_SELECTOR, journalName } from '../../journal/names.ts';
import { parseJournal } from '../../journal/parse.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { CLAIMS, CONFIGMAPS, STATEFULSETS } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { byName } from '../../model/cluster-state.ts';
import { inParallel } from '../../model/concurrency.ts';
import { hasErrors, warning, type Finding } from '../../model/finding.ts';
import type { Goal } from '../../model/goal.ts';
import { goalOfManifest } from '../../model/manifest-goal.ts';
import type { SetManifest } from '../../model/manifest.ts';
import { setKey } from '../../model/marks.ts';
import type { Claim, ConfigMap, KubeObject, StatefulSet } from '../../model/objects.ts';
import { templateNamesOf } from '../../model/replicas.ts';
import { FleetPlanner } from '../fleet/planner.ts';
import { withOverrides } from '../plan/checks/all.ts';
import { compareWithManifest, matchesManifest, type LiveObjects } from '../plan/manifest/compare.ts';
import { proposedResult, type Session } from '../session.ts';
import type { PlannedChange, Proposal } from '../submission.ts';

const NAMESPACES_AT_ONCE = 8;

export interface ApplyOptions {
  strategy: Goal['strategy'];
  /** The new name of a volumeClaimTemplate, by its old one. */
  renames: Record<string, string>;
}

interface NamespaceObjects {
  sets: Map<string, StatefulSet>;
  claims: Map<string, Claim>;
  /** Undefined if the user may not list ConfigMaps. */
  journals?: Map<string, ConfigMap>;
}

function withoutManagedFields<T extends KubeObject>(object: T): T {
  object.metadata.managedFields = undefined;
  return object;
}

/** Sends three list requests, so that a StatefulSet that already matches its manifest needs no request of its own. */
async function readNamespace(cluster: Cluster, namespace: string): Promise<NamespaceObjects> {
  const [sets, claims, journals] = await Promise.all([
    cluster.list(STATEFULSETS, { namespace }, withoutManagedFields),
    cluster.list(CLAIMS, { namespace }, withoutManagedFields),
    unlessForbidden(cluster.list(CONFIGMAPS, { namespace, labelSelector: JOURNAL_SELECTOR })),
  ]);
  return { sets: byName(sets), claims: byName(claims), journals: journals && byName(journals) };
}

/** True for a corrupt journal too, which the planner then reports. */
function isUnfinished(journal: ConfigMap | undefined): boolean {
  try {
    return journal !== undefined && parseJournal(journal).operation !== undefined;
  } catch {
    return true;
  }
}

const notDeployed = (namespace: string, name: string): Finding =>
  warning(
    'not-deployed',
    `There is no StatefulSet ${name} in namespace ${namespace}, so your deploy will create it, with new PVCs.`,
    'If it is already deployed, check the namespace, the context and the Helm release name.',
  );

interface Subject {
  namespace: string;
  name: string;
  goal: Goal;
  manifest: SetManifest;
  live?: LiveObjects;
  isUnfinished: boolean;
  needsPlan: boolean;
}

function subjectOf(manifest: SetManifest, found: NamespaceObjects, options: ApplyOptions, session: Session): Subject {
  const { namespace = '', name } = manifest.set.metadata;
  const names = templateNamesOf(manifest.set);
  const renames = Object.fromEntries(Object.entries(options.renames).filter(([, to]) => names.includes(to)));
  const goal = goalOfManifest(manifest.set, manifest.claims, { renames, strategy: options.strategy });
  const set = found.sets.get(name);
  const live = set && { set, claims: found.claims };
  const unfinished = isUnfinished(found.journals?.get(journalName(name)));
  const mayDiffer = live && (!found.journals || goal.renames || !matchesManifest(manifest, live, session.given));
  return { namespace, name, goal, manifest, live, isUnfinished: unfinished, needsPlan: unfinished || !!mayDiffer };
}

/** Adds the comparison to a StatefulSet's plan. One that needed no plan is unchanged. */
function withComparison(subject: Subject, planned: PlannedChange | undefined, session: Session): PlannedChange {
  const { namespace, name, live } = subject;
  const { result = proposedResult(subject, { outcome: 'unchanged' }), ...job } = planned ?? {};
  const compared = live && compareWithManifest(subject.manifest, live, result.plan?.template?.set);
  const own = compared?.findings ?? (planned ? [] : [notDeployed(namespace, name)]);
  const findings = [...withOverrides(own, session.given.accept ?? []), ...result.findings];
  const manifest = compared?.comparison ?? { exists: false, differences: [], leftToDeploy: [] };
  return { ...(!hasErrors(findings) && job), result: proposedResult(subject, { ...result, findings, manifest }) };
}

/** Plans each StatefulSet that differs from its manifest. Those with an unfinished operation come first. */
export async function planApply(
  session: Session,
  manifests: SetManifest[],
  options: ApplyOptions,
): Promise<Proposal['jobs']> {
  const byNamespace = Map.groupBy(manifests, ({ set }) => set.metadata.namespace ?? '');
  const groups = await inParallel([...byNamespace], NAMESPACES_AT_ONCE, async ([namespace, own]) => {
    const found = await readNamespace(session.cluster, namespace);
    return own.map((manifest) => subjectOf(manifest, found, options, session));
  });
  const subjects = groups.flat().sort((a, b) => Number(b.isUnfinished) - Number(a.isUnfinished));

  const keyOf = ({ namespace, name }: { namespace: string; name: string }): string => setKey(namespace, name);
  const goals = new Map(subjects.map((subject) => [keyOf(subject), subject.goal]));
  const refs = subjects.filter(({ needsPlan }) => needsPlan).map(({ namespace, name }) => ({ namespace, name }));
  const jobs = await new FleetPlanner(session, (ref) => goals.get(keyOf(ref)) as Goal).jobsFor(refs);
  const planned = new Map(jobs.map((job) => [keyOf(job.result), job]));
  return subjects.map((subject) => withComparison(subject, planned.get(keyOf(subject)), session));
}
