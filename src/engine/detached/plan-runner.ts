import { randomBytes } from 'node:crypto';
import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { CLUSTER_ROLES, NAMESPACES, ROLES } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { Finding } from '../../model/finding.ts';
import type { Settings } from '../../model/goal.ts';
import { DEFAULT_MOVER_IMAGE } from '../../model/mover-image.ts';
import type { RunResult } from '../../model/outcome.ts';
import { namespacesOf } from '../../model/rename.ts';
import { permissionFindings, permittedOf } from '../../planning/preflight/permissions.ts';
import type { Submission } from '../../planning/submission.ts';
import { newActor } from '../execution/actor.ts';
import { runnerName, type RunnerAssignment } from './assignment.ts';
import { manifestsOf, type RunnerSpec } from './manifests.ts';
import { grantsFor } from './permissions.ts';

/** From --runner-image and --runner-namespace. */
export interface RunnerOptions {
  image?: string;
  namespace?: string;
}

export interface RunnerRequest extends RunnerOptions {
  /** Who creates the objects: this user now, or whoever applies the printed manifests. */
  madeBy: 'user' | 'reviewer';
  again: string;
}

const NOBODY = 65532;
/** A Secret holds at most 1 MiB. This limit is on its size in base64. */
const LARGEST_OBJECT = 1_300_000;

const refusal = (id: Finding['id'], message: string, fix: string): Finding => ({ id, severity: 'error', message, fix });

async function namespaceFindings(cluster: Cluster, { assignment, makesNamespace }: RunnerSpec): Promise<Finding[]> {
  const { namespace, proposals } = assignment;
  const fix =
    'Choose a namespace that only administrators can edit, or omit --runner-namespace to have one created for this run.';
  if (proposals.some((set) => namespacesOf(set.plan ?? set).includes(namespace))) {
    const message = `The runner Job can't run in ${namespace}, the StatefulSet's own namespace: anyone who can create a pod there could use the runner's permissions.`;
    return [refusal('runner-namespace', message, fix)];
  }
  const isMissing =
    !makesNamespace && (await unlessForbidden(cluster.get(NAMESPACES, { name: namespace }).then((found) => !found)));
  return isMissing ? [refusal('runner-namespace', `There is no namespace ${namespace} for the runner Job.`, fix)] : [];
}

/** Checks that the user can create the runner. The API server lets nobody grant a permission that they don't have. */
async function grantFindings(cluster: Cluster, blueprint: RunnerSpec): Promise<Finding[]> {
  const { assignment, makesNamespace } = blueprint;
  const namespaces = [...new Set(assignment.proposals.flatMap((set) => namespacesOf(set.plan ?? set)))];
  const missing = [
    ...(await permissionFindings(cluster, assignment.namespace, [
      'host-runner',
      ...(makesNamespace ? (['make-namespace'] as const) : []),
    ])),
    ...(await inParallel(namespaces, 1, (namespace) => permissionFindings(cluster, namespace, ['detach']))).flat(),
  ];
  if (missing.length > 0) return missing;
  const roles = manifestsOf(blueprint).filter(
    ({ kind, object }) =>
      kind === CLUSTER_ROLES || (kind === ROLES && object.metadata.namespace !== assignment.namespace),
  );
  try {
    await inParallel(roles, REQUESTS_AT_ONCE, ({ kind, object }) => cluster.create(kind, object, { dryRun: true }));
    return [];
  } catch (error) {
    if (!isApiError(error)) throw error;
    const message = `The API server would refuse the runner's RBAC roles: ${error.message}`;
    return [
      refusal(
        'runner-refused',
        message,
        'Run it without --detach, or ask an administrator to apply the output of --dry-run -o manifests.',
      ),
    ];
  }
}

function sizeFindings(blueprint: RunnerSpec): Finding[] {
  if (manifestsOf(blueprint).every(({ object }) => JSON.stringify(object).length < LARGEST_OBJECT)) return [];
  return [
    refusal(
      'runner-refused',
      'The plans are too large for the Secret that passes them to the runner Job.',
      'Select fewer StatefulSets at a time.',
    ),
  ];
}

/** `sample` is a namespace that shows whether the cluster assigns user ids. */
export async function podOptionsFor(
  cluster: Cluster,
  home: RunnerOptions,
  given: Partial<Settings>,
  sample: string,
): Promise<Omit<RunnerSpec, 'assignment' | 'grants'>> {
  const found = await unlessForbidden(cluster.get(NAMESPACES, { name: sample }));
  return {
    makesNamespace: home.namespace === undefined,
    // Reuse an image that the user named, because the cluster may not be able to pull any other.
    image: home.image ?? given.moverImage ?? DEFAULT_MOVER_IMAGE,
    pullSecret: home.namespace && given.moverPullSecret,
    uid: found?.metadata.annotations?.['openshift.io/sa.scc.uid-range'] ? undefined : NOBODY,
  };
}

/** Plans the runner for a submission, and checks that it can be created. It changes nothing in the cluster. */
export async function planRunner(
  cluster: Cluster,
  submission: Submission,
  { context, scope, sets }: RunResult,
  request: RunnerRequest,
): Promise<{ blueprint: RunnerSpec; findings: Finding[] }> {
  const { command, orders, given } = submission;
  const actor = await newActor(cluster, command);
  const namespace = request.namespace ?? runnerName(actor.id);
  const assignment: RunnerAssignment = {
    actor: { ...actor, runner: `${namespace}/${runnerName(actor.id)}` },
    namespace,
    context,
    scope,
    submission,
    proposals: orders.flatMap(({ basis }) =>
      sets.filter((set) => set.namespace === basis.namespace && set.name === basis.name),
    ),
    connectionFlags: cluster.connectionFlags,
    again: request.again,
    secret: randomBytes(32).toString('hex'),
    unowned: [],
  };
  const used = (await inParallel(orders, REQUESTS_AT_ONCE, (order) => grantsFor(cluster, order, given))).flat();
  const grants =
    request.madeBy === 'reviewer'
      ? used
      : await inParallel(used, 1, async (grant) => ({
          ...grant,
          rules: await permittedOf(cluster, grant.namespace, grant.rules),
        }));
  const options = await podOptionsFor(cluster, request, given, orders[0]?.basis.namespace ?? namespace);
  const blueprint: RunnerSpec = { assignment, grants, ...options };

  const findings = [...(await namespaceFindings(cluster, blueprint)), ...sizeFindings(blueprint)];
  if (findings.length > 0 || request.madeBy === 'reviewer') return { blueprint, findings };
  return { blueprint, findings: await grantFindings(cluster, blueprint) };
}
