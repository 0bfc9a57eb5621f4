// Checks whether a run can have a watchdog, and builds its objects: a runner's Job, with one pod and fewer permissions.

import { newId } from '../../journal/history.ts';
import { companionMetadata, journalName } from '../../journal/names.ts';
import { WATCHDOG_HOLDER, watchdogLeaseMetadata } from '../../journal/watchdog.ts';
import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { CLUSTER_ROLES, LEASES, NAMESPACES, ROLE_BINDINGS, ROLES } from '../../kube/kinds.ts';
import { inParallel } from '../../model/concurrency.ts';
import type { Finding } from '../../model/finding.ts';
import type { Settings } from '../../model/goal.ts';
import { MANAGED_BY, OWNER, ROLE_LABEL, setKey } from '../../model/marks.ts';
import type { SetResult } from '../../model/outcome.ts';
import {
  everywhere,
  groupsToRead,
  here,
  permissionGroupsFor,
  PERMISSIONS,
  RBAC,
  type PermissionGroup,
  type PermissionRule,
} from '../../model/permissions.ts';
import { rebuilds, type Plan } from '../../model/plan.ts';
import { namespacesOf } from '../../model/rename.ts';
import { permissionFindings, permittedOf } from '../../planning/preflight/permissions.ts';
import type { Session } from '../../planning/session.ts';
import type { WorkOrder } from '../../planning/submission.ts';
import { runnerName, stateName, type RunnerAssignment } from '../detached/assignment.ts';
import { manifestsOf, type Manifest } from '../detached/manifests.ts';
import { grantsFor } from '../detached/permissions.ts';
import { podOptionsFor, type RunnerOptions } from '../detached/plan-runner.ts';
import { watchdogGrantsFor } from '../rename/grants.ts';

const COORDINATION = 'coordination.k8s.io';
/**
 * Of a runner's permissions, a watchdog keeps those on `KEPT` resources in the namespace, and read access to `READ`
 * ones.
 */
const KEPT = /^(statefulsets|pods|pods\/eviction|persistentvolumeclaims|volumesnapshots|events|.*\/finalizers)$/;
const READ = /^(nodes|persistentvolumes|storageclasses|volumeattachments)$/;

const PERMISSIONS_FIX = 'Ask an administrator for the ClusterRole sts-storage-detach.';
export const IMAGE_OR_NAMESPACE_FIX =
  'Choose its image, which needs Node.js 22 or later, with --runner-image, and its namespace with --runner-namespace.';

/** `why` is a sentence. */
export const noWatchdog = (why: string, fix: string): Finding => ({
  id: 'no-watchdog',
  severity: 'warning',
  message: `No watchdog: if this machine goes offline while a replica is stopped, that replica stays down until someone runs resume. ${why}`,
  fix,
});

/** Returns a warning if the user isn't allowed to create a watchdog for StatefulSets in these namespaces. */
export async function missingPermissionsWarning(
  cluster: Cluster,
  home: RunnerOptions,
  namespaces: string[],
): Promise<Finding | undefined> {
  if (home.namespace !== undefined && namespaces.includes(home.namespace)) {
    return noWatchdog(
      `It can't run in ${home.namespace}, the StatefulSet's own namespace, where others could use its permissions.`,
      IMAGE_OR_NAMESPACE_FIX,
    );
  }
  const own: PermissionGroup[] = ['host-runner', ...(home.namespace ? [] : (['make-namespace'] as const))];
  const [[patching], ...missing] = await Promise.all([
    // The run adds the name of each PV and node to the watchdog's ClusterRole just before it works on it.
    permittedOf(cluster, '', [everywhere('clusterroles', 'patch', RBAC)]),
    permissionFindings(cluster, home.namespace ?? runnerName('watchdog'), own),
    inParallel(namespaces, 1, (namespace) => permissionFindings(cluster, namespace, ['detach'])),
  ]);
  if (patching?.verbs.length && missing.flat(2).length === 0) return undefined;
  return noWatchdog('You lack the permissions to create one.', PERMISSIONS_FIX);
}

export const newWatchdogId = (): string => `watchdog-${newId()}`;

/**
 * The plan's warnings about the watchdog. Its pod can't be dry-run before its namespace exists, so a rejected pod is
 * reported only later, before the first replica stops.
 */
export async function watchdogFindings(
  { cluster, given }: Session,
  home: RunnerOptions,
  all: SetResult[],
): Promise<Finding[]> {
  const mayStop = ({ plan, outcome }: SetResult): boolean =>
    outcome === 'planned' &&
    plan !== undefined &&
    (plan.rename ? plan.rename.from.replicas > 0 : permissionGroupsFor(plan, given).includes('restart'));
  const sets = given.prepare ? [] : all.filter(mayStop);
  if (sets.length === 0) return [];
  const lack = await missingPermissionsWarning(cluster, home, [
    ...new Set(sets.flatMap((set) => namespacesOf(set.plan ?? set))),
  ]);
  if (lack) return [lack];
  const metadata = { name: runnerName(newWatchdogId()), labels: MANAGED_BY };
  const { namespace } = home;
  try {
    await Promise.all([
      cluster.create(CLUSTER_ROLES, { metadata }, { dryRun: true }),
      namespace === undefined
        ? cluster.create(NAMESPACES, { metadata }, { dryRun: true })
        : cluster.create(ROLES, { metadata: { ...metadata, namespace } }, { dryRun: true }),
    ]);
    return [];
  } catch (error) {
    if (!isApiError(error)) throw error;
    return [noWatchdog(`The cluster refuses it: ${error.message}`, IMAGE_OR_NAMESPACE_FIX)];
  }
}

export interface WatchdogRequest {
  id: string;
  order: WorkOrder;
  /** Only this command line's settings: a journal must not choose the image that runs with these permissions. */
  given: Partial<Settings>;
  home: RunnerOptions;
  /** The run's identity on the lock. */
  holder: string;
  sealKey: string;
  /** The nodes that are being emptied. */
  avoid: string[];
  plan?: Plan;
}

async function rulesFor(cluster: Cluster, { id, order, given, plan }: WatchdogRequest): Promise<PermissionRule[]> {
  const set = order.basis;
  const ofRunner = (await grantsFor(cluster, order, { ...given, allowRestart: true }))
    .filter(({ namespace }) => namespace === set.namespace)
    .flatMap(({ rules }) => rules);
  // A rebuilt replica's peers must be told about it.
  const needsExec = plan?.replicas.some(rebuilds);
  const narrowed = ofRunner.flatMap((rule) => {
    if (rule.scope === 'namespace' || rule.names) {
      return KEPT.test(rule.resource) || (needsExec && rule.resource === 'pods/exec') ? rule : [];
    }
    return READ.test(rule.resource) ? { ...rule, verbs: rule.verbs.filter((verb) => /^(get|list)$/.test(verb)) } : [];
  });
  const own = [
    ...groupsToRead(set.name).flatMap((group) => PERMISSIONS[group]),
    // To see whether someone has drained a node, before the run's cordon is lifted.
    ...(plan && permissionGroupsFor(plan, {}).includes('cordon') ? [everywhere('pods', 'list')] : []),
    { ...here('configmaps', 'get update'), names: [journalName(set.name), companionMetadata(set, 'trail').name] },
    here('leases', 'create', COORDINATION),
    {
      ...here('leases', 'get update patch delete', COORDINATION),
      names: [journalName(set.name), watchdogLeaseMetadata(set, id).name],
    },
  ];
  return permittedOf(cluster, set.namespace, [...narrowed, ...own]);
}

/**
 * The watchdog's objects, in the order in which to create them. The ClusterRole is first and owns the rest; the Job is
 * last.
 */
export async function watchdogManifests(
  cluster: Cluster,
  request: WatchdogRequest,
): Promise<[Manifest, ...Manifest[]]> {
  const { id, order, given, home, holder, sealKey, avoid } = request;
  const set = { namespace: order.basis.namespace, name: order.basis.name };
  const namespace = home.namespace ?? runnerName(id);
  const command = 'watchdog';
  const assignment: RunnerAssignment = {
    actor: { id, command, by: WATCHDOG_HOLDER.toLowerCase(), runner: `${namespace}/${runnerName(id)}` },
    namespace,
    context: '',
    scope: 'one',
    submission: {
      command,
      // A profile from a file is not in the journal, and a rebuilt replica needs its hooks.
      given: { moverTemplate: given.moverTemplate, appFile: given.appFile },
      orders: [],
      evacuation: { nodes: avoid, isDue: false },
    },
    proposals: [],
    connectionFlags: [],
    again: '',
    secret: sealKey,
    unowned: [],
    watches: { ...set, holder },
  };
  const [rules, options] = await Promise.all([
    rulesFor(cluster, request),
    podOptionsFor(cluster, home, given, set.namespace),
  ]);
  // A watchdog elects no leader and stores no state, so it needs no permissions in its own namespace.
  const isNeeded = ({ kind, object: { metadata } }: Manifest): boolean =>
    metadata.name !== stateName(id) &&
    !((kind === ROLES || kind === ROLE_BINDINGS) && metadata.namespace === namespace);
  const grants = [{ namespace: set.namespace, rules }, ...(await watchdogGrantsFor(cluster, request.plan?.rename))];
  const [root, ...rest] = manifestsOf({ assignment, grants, ...options }).filter(isNeeded) as [Manifest, ...Manifest[]];
  const { metadata } = root.object;
  metadata.labels = { ...metadata.labels, [ROLE_LABEL]: 'watchdog' };
  metadata.annotations = { ...metadata.annotations, [OWNER]: setKey(set.namespace, set.name) };
  const lease = { metadata: watchdogLeaseMetadata(set, id), spec: {} };
  return [root, ...rest.toSpliced(-1, 0, { kind: LEASES, object: lease })];
}
