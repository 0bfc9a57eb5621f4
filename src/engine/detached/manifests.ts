import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import * as kinds from '../../kube/kinds.ts';
import type { Kind } from '../../kube/kinds.ts';
import { MANAGED_BY, RUN_LABEL, RUN_NAMESPACE, RUN_SETS, setKey } from '../../model/marks.ts';
import type { KubeObject, Labels, Role } from '../../model/objects.ts';
import { everywhere, here, RBAC, type PermissionRule } from '../../model/permissions.ts';
import code from '../../pod-main.ts?bundle';
import { runnerName, setsOf, stateName, type RunnerAssignment } from './assignment.ts';
import { jobSpec, type PodOptions } from './job-spec.ts';
import { OWNED_KINDS } from './ownership.ts';
import type { Grant } from './permissions.ts';

export interface Manifest {
  kind: Kind;
  object: KubeObject;
}

export interface RunnerSpec extends PodOptions {
  assignment: RunnerAssignment;
  grants: Grant[];
  /** The namespace is created for this run, and deleted with it. */
  makesNamespace: boolean;
}

const named = (rule: PermissionRule, ...names: string[]): PermissionRule => ({ ...rule, names });

/** One rule for each resource. */
function policyOf(rules: PermissionRule[]): Role['rules'] {
  const alike = Map.groupBy(
    rules.filter(({ verbs }) => verbs.length > 0),
    ({ group, resource, names }) => JSON.stringify([group, resource, names]),
  );
  return [...alike.values()].flatMap((same) =>
    same.slice(0, 1).map(({ group, resource, names }) => ({
      apiGroups: [group],
      resources: [resource],
      resourceNames: names,
      verbs: [...new Set(same.flatMap(({ verbs }) => verbs))],
    })),
  );
}

/** The permissions that the runner needs to elect a leader, to store its state, and to remove itself. */
function ownGrant({ actor: { id }, namespace }: RunnerAssignment): Grant {
  const [name, leases] = [runnerName(id), 'coordination.k8s.io'];
  const rules = [
    here('pods', 'get'),
    here('leases', 'create', leases),
    named(here('leases', 'get update patch delete', leases), name),
    named(here('configmaps', 'get patch'), stateName(id)),
    named(everywhere('clusterroles', 'get delete', RBAC), name),
  ];
  return { namespace, rules };
}

/** With the OwnerReferencesPermissionEnforcement admission plugin, setting an owner reference also needs `delete`. */
function adoptionGrants({ namespace: home, unowned }: RunnerAssignment): Grant[] {
  return unowned.flatMap(({ kind, namespace = home, name }) =>
    OWNED_KINDS.filter((each) => each.kind === kind).map(({ apiVersion, plural, scope }) => {
      const group = apiVersion.includes('/') ? (apiVersion.split('/')[0] ?? '') : '';
      return { namespace, rules: [{ ...named(here(plural, 'patch delete', group), name), scope }] };
    }),
  );
}

/** A runner's objects, in the order in which to create them. The first will own the rest, and the last is the Job. */
export function manifestsOf({ assignment, grants, makesNamespace, ...options }: RunnerSpec): Manifest[] {
  const { namespace: home, actor } = assignment;
  const name = runnerName(actor.id);
  const labels: Labels = { ...MANAGED_BY, [RUN_LABEL]: actor.id };
  const make = (kind: Kind, metadata: Partial<KubeObject['metadata']>, rest: object = {}): Manifest => ({
    kind,
    object: { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { name, labels, ...metadata }, ...rest },
  });
  const binding = ({ kind }: Kind): object => ({
    roleRef: { apiGroup: RBAC, kind, name },
    subjects: [{ kind: 'ServiceAccount', namespace: home, name }],
  });

  const all = [...grants, ownGrant(assignment), ...adoptionGrants(assignment)];
  const rulesIn = (some: Grant[], scope: PermissionRule['scope']): object => ({
    rules: policyOf(some.flatMap(({ rules }) => rules).filter((rule) => rule.scope === scope)),
  });
  const sets = JSON.stringify(setsOf(assignment).map((set) => setKey(set.namespace, set.name)));
  const files = [gzipSync(code), gzipSync(JSON.stringify(assignment))];
  const [packedCode, packedOrders] = files.map((bytes) => bytes.toString('base64'));
  const digests = files.map((bytes) => createHash('sha256').update(bytes).digest('hex'));
  const restricted = { ...labels, 'pod-security.kubernetes.io/enforce': 'restricted' };
  return [
    make(kinds.CLUSTER_ROLES, { annotations: { [RUN_SETS]: sets, [RUN_NAMESPACE]: home } }, rulesIn(all, 'cluster')),
    ...(makesNamespace ? [make(kinds.NAMESPACES, { name: home, labels: restricted })] : []),
    make(kinds.SERVICE_ACCOUNTS, { namespace: home }),
    make(kinds.CLUSTER_ROLE_BINDINGS, {}, binding(kinds.CLUSTER_ROLES)),
    ...[...Map.groupBy(all, ({ namespace }) => namespace)].flatMap(([namespace, own]) => [
      make(kinds.ROLES, { namespace }, rulesIn(own, 'namespace')),
      make(kinds.ROLE_BINDINGS, { namespace }, binding(kinds.ROLES)),
    ]),
    make(
      kinds.CONFIGMAPS,
      { namespace: home, name: `${name}-code` },
      { immutable: true, binaryData: { 'code.gz': packedCode } },
    ),
    make(
      kinds.SECRETS,
      { namespace: home, name: `${name}-orders` },
      { immutable: true, data: { 'orders.gz': packedOrders } },
    ),
    make(kinds.CONFIGMAPS, { namespace: home, name: stateName(actor.id) }),
    make(kinds.JOBS, { namespace: home }, { spec: jobSpec(assignment, { labels, digests }, options) }),
  ];
}

/**
 * Manifests to apply later. They can't contain their owner's UID, so the runner sets the owner references when it
 * starts.
 */
export function standaloneManifests(blueprint: RunnerSpec): Manifest[] {
  const unowned = manifestsOf(blueprint)
    .slice(1)
    .map(({ kind: { kind }, object: { metadata } }) => ({ kind, namespace: metadata.namespace, name: metadata.name }));
  const { assignment } = blueprint;
  const submission = { ...assignment.submission, given: { ...assignment.submission.given, isReviewed: true } };
  return manifestsOf({ ...blueprint, assignment: { ...assignment, submission, unowned } });
}
