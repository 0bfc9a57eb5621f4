import type { Cluster } from '../../kube/cluster.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { Finding } from '../../model/finding.ts';
import { PERMISSIONS, type PermissionGroup, type PermissionRule } from '../../model/permissions.ts';
import type { Session } from '../session.ts';

const REVIEWS = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';

interface Question {
  verb: string;
  group: string;
  resource: string;
  namespace?: string;
  name?: string;
}

/** Cached, since a run over many StatefulSets asks the same questions for each. */
const answers = new WeakMap<Cluster, Map<string, Promise<boolean>>>();

function mayWe(cluster: Cluster, question: Question): Promise<boolean> {
  const known = answers.get(cluster) ?? new Map<string, Promise<boolean>>();
  answers.set(cluster, known);
  const [resource, subresource] = question.resource.split('/');
  const body = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectAccessReview',
    spec: { resourceAttributes: { ...question, resource, subresource } },
  };
  const key = JSON.stringify(question);
  const answer =
    known.get(key) ??
    cluster.request<{ status: { allowed: boolean } }>('POST', REVIEWS, { body }).then(({ status }) => status.allowed);
  known.set(key, answer);
  return answer;
}

const questionsOf = ({ group, resource, verbs, scope, names }: PermissionRule, namespace: string): Question[] =>
  verbs.map((verb) => ({
    verb,
    group,
    resource,
    namespace: scope === 'namespace' ? namespace : undefined,
    name: names?.[0],
  }));

/** The rules, each with only the verbs that the user has. */
export function permittedOf(cluster: Cluster, namespace: string, rules: PermissionRule[]): Promise<PermissionRule[]> {
  return inParallel(rules, REQUESTS_AT_ONCE, async (rule) => {
    const allowed = await Promise.all(questionsOf(rule, namespace).map((question) => mayWe(cluster, question)));
    return { ...rule, verbs: rule.verbs.filter((_, index) => allowed[index]) };
  });
}

/** One finding that lists every missing verb and resource, or none. */
export async function permissionFindings(
  cluster: Cluster,
  namespace: string,
  abilities: PermissionGroup[],
): Promise<Finding[]> {
  const questions = abilities
    .flatMap((ability) => PERMISSIONS[ability])
    .flatMap((rule) => questionsOf(rule, namespace));
  const allowed = await inParallel(questions, REQUESTS_AT_ONCE, (question) => mayWe(cluster, question));
  const missing = Map.groupBy(
    questions.filter((_, index) => !allowed[index]),
    ({ resource, group, namespace: scope }) =>
      `${resource}${group && `.${group}`} ${scope ? `in ${scope}` : 'cluster-wide'}`,
  );
  if (missing.size === 0) return [];
  const lines = [...missing].map(([what, each]) => `${[...new Set(each.map(({ verb }) => verb))].join(', ')} ${what}`);
  return [
    {
      id: 'permission',
      severity: 'error',
      message: ['You lack permissions that this needs:', ...lines].join('\n'),
      fix: "Ask for them; the ClusterRoles in the plugin's rbac folder have what each command needs.",
    },
  ];
}

/** Like `permissionFindings`, but empty for a plan that is only printed for review, since someone else will run it. */
export const accessFindings = async (
  { cluster, isForReview }: Session,
  namespace: string,
  abilities: PermissionGroup[],
): Promise<Finding[]> => (isForReview ? [] : permissionFindings(cluster, namespace, abilities));
