import { isApiError, type Cluster } from '../../kube/cluster.ts';
import type { Kind } from '../../kube/kinds.ts';
import type { CustomObject, KubeObject } from '../../model/objects.ts';
import type { Deployer } from '../plan/owners/check-source.ts';
import {
  FLUX_GROUPS,
  groupOf,
  labelledRefOf,
  resourceRefOf,
  sourcesOf,
  type ArgoSource,
  type FluxSource,
} from '../plan/owners/detect.ts';
import { applicationOf } from '../plan/owners/gitops.ts';
import { operatorFor } from '../plan/owners/known-operators.ts';
import type { Owner } from '../plan/owners/resource.ts';

export interface ReadOwner extends Owner {
  kind?: Kind<CustomObject>;
}

/** The message of an error from the API server. Any other error is rethrown. */
export function refusalOf(error: unknown): string {
  if (isApiError(error)) return error.message;
  throw error;
}

async function discover<T>(cluster: Cluster, path: string): Promise<T | undefined> {
  try {
    return await cluster.request<T>('GET', path);
  } catch (error) {
    if (isApiError(error, 404)) return undefined;
    throw error;
  }
}

async function kindAt(cluster: Cluster, apiVersion: string, kind: string): Promise<Kind<CustomObject> | undefined> {
  const path = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  const list = await discover<{ resources: { name: string; kind: string; namespaced: boolean }[] }>(cluster, path);
  const found = list?.resources.find((each) => each.kind === kind && !each.name.includes('/'));
  return found && { apiVersion, kind, plural: found.name, scope: found.namespaced ? 'namespace' : 'cluster' };
}

export async function kindIn(cluster: Cluster, group: string, kind: string): Promise<Kind<CustomObject> | undefined> {
  const served = await discover<{ versions: { groupVersion: string }[] }>(cluster, `/apis/${group}`);
  for (const { groupVersion } of served?.versions ?? []) {
    const found = await kindAt(cluster, groupVersion, kind);
    if (found) return found;
  }
  return undefined;
}

/** Undefined if no operator owns the object. */
export async function readOwner(cluster: Cluster, object: KubeObject): Promise<ReadOwner | undefined> {
  const ref = resourceRefOf(object) ?? labelledRefOf(object);
  if (!ref) return undefined;
  const group = groupOf(ref.apiVersion);
  const owner = { ref, operator: operatorFor(group, ref.kind) };
  try {
    // An owner reference can name a version that is no longer served.
    const kind =
      (await kindAt(cluster, ref.apiVersion, ref.kind)) ?? (group && (await kindIn(cluster, group, ref.kind)));
    // An owner that is known only from labels counts only if its resource exists.
    if (!kind) return ref.uid ? { ...owner, unreadable: `the cluster doesn't serve ${ref.kind}` } : undefined;
    const namespace = kind.scope === 'namespace' ? object.metadata.namespace : undefined;
    const resource = await cluster.get(kind, { name: ref.name, namespace });
    if (!ref.uid) return resource && { ...owner, kind, resource };
    return resource?.metadata.uid === ref.uid ? { ...owner, kind, resource } : { ...owner, unreadable: 'it is gone' };
  } catch (error) {
    return { ...owner, unreadable: refusalOf(error) };
  }
}

/** Undefined if the label that hinted at Argo CD turns out not to be its own. */
async function readArgo(cluster: Cluster, source: ArgoSource, object: KubeObject): Promise<Deployer | undefined> {
  const kind = await kindIn(cluster, 'argoproj.io', 'Application');
  const query = { namespace: source.namespace, fieldSelector: `metadata.name=${source.name}` };
  const syncer = kind && applicationOf(source, await cluster.list(kind, query), object);
  if (syncer) return { source, syncer };
  return source.evidence === 'hint' ? undefined : { source, unreadable: 'the Application is not in this cluster' };
}

async function readFlux(cluster: Cluster, source: FluxSource): Promise<Deployer> {
  const kind = await kindIn(cluster, FLUX_GROUPS[source.kind], source.kind);
  const syncer = kind && (await cluster.get(kind, { name: source.name, namespace: source.namespace }));
  return syncer ? { source, syncer } : { source, unreadable: `the ${source.kind} is not in this cluster` };
}

/** The outermost tool that deploys the object. */
export async function readDeployer(cluster: Cluster, object: KubeObject): Promise<Deployer | undefined> {
  const sources = sourcesOf(object);
  for (const source of sources) {
    if (source.tool === 'kubectl' || source.tool === 'helm') return { source };
    try {
      const deployer = await (source.tool === 'argo' ? readArgo(cluster, source, object) : readFlux(cluster, source));
      if (deployer) return deployer;
    } catch (error) {
      // Argo CD creates no Helm release. So if there is one, the label most likely comes from the chart, not from Argo CD.
      const isChartLabel =
        source.tool === 'argo' && source.evidence === 'hint' && sources.some(({ tool }) => tool === 'helm');
      const unreadable = refusalOf(error);
      if (!isChartLabel) return { source, unreadable };
    }
  }
  return undefined;
}
