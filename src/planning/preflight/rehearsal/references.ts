import { isApiError, type Cluster } from '../../../kube/cluster.ts';
import { CONFIGMAPS, SECRETS } from '../../../kube/kinds.ts';
import { objectPath } from '../../../kube/paths.ts';
import { unlessForbidden } from '../../../kube/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import type { Finding } from '../../../model/finding.ts';
import { valueAt } from '../../../model/json.ts';
import type { KubeObject, ObjectRef, Pod, PodSpec } from '../../../model/objects.ts';
import { listOf } from '../../../model/wording.ts';
import { answerTo, DRY_RUN, notVerified } from './dry-run.ts';

// A dry run doesn't look up what a pod refers to. The kubelet does, and won't start the pod without it.

interface Reference {
  kind: 'Secret' | 'ConfigMap';
  name?: string;
  keys?: string[];
  optional?: boolean;
}

/** `keys` is absent when they can't be known. */
type Lookup = { is: 'missing' } | { is: 'there'; keys?: string[] } | { is: 'unknown' };

const keysIn = (items: { key: string }[] = []): string[] => items.map(({ key }) => key);

function referencesOf({ containers, initContainers = [], volumes = [] }: PodSpec): Reference[] {
  const all = [...initContainers, ...containers];
  const mounted = all.flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name));
  const of = (
    kind: Reference['kind'],
    source?: { name?: string; key?: string; items?: { key: string }[]; optional?: boolean },
  ): Reference[] =>
    source
      ? [{ kind, name: source.name, optional: source.optional, keys: source.key ? [source.key] : keysIn(source.items) }]
      : [];
  return [
    ...all.flatMap(({ env = [], envFrom = [] }) => [
      ...env.flatMap(({ valueFrom }) => [
        ...of('Secret', valueFrom?.secretKeyRef),
        ...of('ConfigMap', valueFrom?.configMapKeyRef),
      ]),
      ...envFrom.flatMap(({ secretRef, configMapRef }) => [
        ...of('Secret', secretRef),
        ...of('ConfigMap', configMapRef),
      ]),
    ]),
    // The kubelet ignores a volume that no container mounts.
    ...volumes
      .filter(({ name }) => mounted.includes(name))
      .flatMap(({ secret, configMap, projected, csi }) => [
        ...of('Secret', secret && { ...secret, name: secret.secretName }),
        ...of('Secret', csi?.nodePublishSecretRef),
        ...of('ConfigMap', configMap),
        ...(projected?.sources ?? []).flatMap((source) => [
          ...of('Secret', source.secret),
          ...of('ConfigMap', source.configMap),
        ]),
      ]),
  ].filter(({ name, optional }) => name && !optional);
}

interface SecretTable {
  columnDefinitions: { name: string }[];
  rows: { cells: unknown[]; object: KubeObject }[];
}

/** Asks for the row that `kubectl get` shows, which has the number of keys. The keys' names come from managedFields. */
async function readSecretKeys(cluster: Cluster, { namespace = '', name }: ObjectRef): Promise<string[] | undefined> {
  const { columnDefinitions, rows } = await cluster.request<SecretTable>('GET', objectPath(SECRETS, namespace, name), {
    accept: 'application/json;as=Table;v=v1;g=meta.k8s.io',
  });
  const managed = (rows[0]?.object.metadata.managedFields ?? []).flatMap(({ fieldsV1 }) =>
    ['f:data', 'f:stringData'].flatMap((field) => Object.keys(valueAt(fieldsV1, [field]) ?? {})),
  );
  const keys = [...new Set(managed.filter((key) => key.startsWith('f:')).map((key) => key.slice(2)))];
  return keys.length === rows[0]?.cells[columnDefinitions.findIndex((column) => column.name === 'Data')]
    ? keys
    : undefined;
}

async function lookUpSecret(cluster: Cluster, ref: ObjectRef): Promise<Lookup> {
  try {
    return { is: 'there', keys: await readSecretKeys(cluster, ref) };
  } catch (error) {
    if (isApiError(error, 404)) return { is: 'missing' };
    if (!isApiError(error, 403)) throw error;
  }
  // A copy needs permission to create Secrets, and a dry run of that shows whether the name is taken.
  const answer = await answerTo(cluster.create(SECRETS, { metadata: ref }, DRY_RUN));
  if (answer.is !== 'allowed') return { is: 'unknown' };
  return answer.stored ? { is: 'missing' } : { is: 'there' };
}

async function lookUpConfigMap(cluster: Cluster, ref: ObjectRef): Promise<Lookup> {
  const lookup = cluster
    .get(CONFIGMAPS, ref)
    .then((found): Lookup =>
      found ? { is: 'there', keys: Object.keys({ ...found.data, ...found.binaryData }) } : { is: 'missing' },
    );
  return (await unlessForbidden(lookup)) ?? { is: 'unknown' };
}

/** The Secrets, ConfigMaps and keys that a pod needs in order to start, and that are gone. */
export async function referenceFindings(cluster: Cluster, { metadata, spec }: Pod): Promise<Finding[]> {
  const wanted = [...Map.groupBy(referencesOf(spec), ({ kind, name }) => `${kind} ${name}`)];
  const findings = await inParallel(wanted, REQUESTS_AT_ONCE, async ([label, uses]): Promise<Finding[]> => {
    const [{ kind, name = '' }] = uses as [Reference];
    const found = await (kind === 'Secret' ? lookUpSecret : lookUpConfigMap)(cluster, {
      namespace: metadata.namespace,
      name,
    });
    const keys = [...new Set(uses.flatMap((use) => use.keys ?? []))];
    const refusal = (what: string): Finding[] => [
      {
        id: 'pod-reference',
        severity: 'error',
        message: `${metadata.name} couldn't start again: it needs ${what}.`,
        fix: 'Create what is missing, or remove the reference from the pod template.',
      },
    ];
    if (found.is === 'missing') return refusal(`the ${label}, which doesn't exist`);
    if (found.is === 'unknown') return [notVerified(`the ${label} exists`, "You don't have the permission to get it.")];
    if (!found.keys)
      return keys.length > 0
        ? [notVerified(`the ${label} has the key ${listOf(keys)}`, "Its keys can't be listed.")]
        : [];
    const missing = keys.filter((key) => !found.keys?.includes(key));
    return missing.length > 0 ? refusal(`the key ${listOf(missing)}, which the ${label} doesn't have`) : [];
  });
  return findings.flat();
}
