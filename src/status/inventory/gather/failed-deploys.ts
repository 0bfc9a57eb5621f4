import { isApiError, type Cluster } from '../../../kube/cluster.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import { listAt, valueAt } from '../../../model/json.ts';
import { setKey } from '../../../model/marks.ts';
import type { CustomObject, StatefulSet } from '../../../model/objects.ts';
import { namedClaimsOf } from '../../../model/replicas.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import {
  describeSource,
  FLUX_GROUPS,
  sourcesOf,
  type ArgoSource,
  type FluxSource,
  type HelmSource,
  type Source,
} from '../../../planning/plan/owners/detect.ts';
import { applicationOf } from '../../../planning/plan/owners/gitops.ts';
import { labelOf, rejectionOf, type Rejection } from '../../../planning/plan/owners/rejection.ts';
import type { SetObjects } from '../grouping.ts';
import type { Survey } from '../survey.ts';

/** A deploy that failed on the immutable fields of a StatefulSet, or of a PVC that it mounts by name. */
export interface FailedDeploy extends Rejection {
  source: ArgoSource | FluxSource | HelmSource;
  /** The Helm revision that failed. Helm stores its manifests. */
  revision?: { name: string; namespace: string; version: number };
  /** A Kustomization's directory in its repository. */
  path?: string;
}

type Deployed<S extends Source> = { set: StatefulSet; source: S }[];
type Found = [StatefulSet, FailedDeploy][];

const namespaceOf = ({ metadata }: StatefulSet): string => metadata.namespace ?? '';

/** One value if all are the same, so that a request can be narrowed to it. */
const onlyOne = <T>(values: T[]): T | undefined => (new Set(values).size === 1 ? values[0] : undefined);

async function ofArgo(cluster: Cluster, deployed: Deployed<ArgoSource>): Promise<Found> {
  const { kindIn } = await import('../../../planning/inventory/owners.ts');
  const kind = await kindIn(cluster, 'argoproj.io', 'Application');
  const name = onlyOne(deployed.map(({ source }) => source.name));
  // Applications are large, and only one whose sync has not succeeded matters.
  const slim = (application: CustomObject): CustomObject =>
    valueAt(application, ['status', 'operationState', 'phase']) === 'Succeeded'
      ? { metadata: { name: '' } }
      : application;
  const all = kind ? await cluster.list(kind, { fieldSelector: name && `metadata.name=${name}` }, slim) : [];
  const byName = Map.groupBy(all, ({ metadata }) => metadata.name);
  return deployed.flatMap(({ set, source }): Found => {
    const application = applicationOf(source, byName.get(source.name) ?? [], set);
    const rejection = application && rejectionOf(application, namespaceOf(set));
    return rejection ? [[set, { ...rejection, source }]] : [];
  });
}

function failedRevisionOf(helmRelease: CustomObject): FailedDeploy['revision'] {
  const failed = listAt(helmRelease, ['status', 'history']).find((each) => valueAt(each, ['status']) === 'failed');
  if (!failed) return undefined;
  return {
    name: String(valueAt(failed, ['name'])),
    namespace: String(valueAt(helmRelease, ['status', 'storageNamespace']) ?? helmRelease.metadata.namespace),
    version: Number(valueAt(failed, ['version'])),
  };
}

async function ofFlux(cluster: Cluster, deployed: Deployed<FluxSource>, kindName: FluxSource['kind']): Promise<Found> {
  const { kindIn } = await import('../../../planning/inventory/owners.ts');
  const kind = await kindIn(cluster, FLUX_GROUPS[kindName], kindName);
  if (!kind) return [];
  const groups = [...Map.groupBy(deployed, ({ source }) => describeSource(source)).values()];
  const found = await inParallel(groups, REQUESTS_AT_ONCE, async (group) => {
    const syncer = group[0] && (await cluster.get(kind, group[0].source));
    return group.flatMap(({ set, source }): Found => {
      const rejection = syncer && rejectionOf(syncer, namespaceOf(set));
      const path = String(valueAt(syncer, ['spec', 'path']) ?? '.');
      return rejection ? [[set, { ...rejection, source, path, revision: failedRevisionOf(syncer) }]] : [];
    });
  });
  return found.flat();
}

async function ofHelm(cluster: Cluster, deployed: Deployed<HelmSource>): Promise<Found> {
  const { readFailedUpgrades } = await import('../../../planning/inventory/helm.ts');
  const sources = deployed.map(({ source }) => source);
  const upgrades = await readFailedUpgrades(cluster, sources, onlyOne(sources.map(({ namespace }) => namespace)));
  return deployed.flatMap(({ set, source }): Found => {
    const { name, namespace } = source;
    const upgrade = upgrades.get(setKey(namespace, name));
    return upgrade ? [[set, { ...upgrade, source, revision: { name, namespace, version: upgrade.version } }]] : [];
  });
}

/** Asks each tool once, however many StatefulSets it deploys. What the user may not read is left out. */
export async function readFailedDeploys(cluster: Cluster, survey: Survey, groups: SetObjects[]): Promise<void> {
  const all = groups.flatMap(({ exists, set, name }) =>
    exists && set && isStatefulSet(name) ? sourcesOf(set).map((source) => ({ set, source })) : [],
  );
  async function ask<S extends Source>(
    isOf: (source: Source) => boolean,
    read: (deployed: Deployed<S>) => Promise<Found>,
  ): Promise<Found> {
    const deployed = all.filter(({ source }) => isOf(source)) as Deployed<S>;
    if (deployed.length === 0) return [];
    return read(deployed).catch((error: unknown) => (isApiError(error) ? [] : Promise.reject(error)));
  }
  // The outermost tool comes last, and so wins: Flux runs Helm.
  const found = await Promise.all([
    ask<HelmSource>(
      ({ tool }) => tool === 'helm',
      (deployed) => ofHelm(cluster, deployed),
    ),
    ask<ArgoSource>(
      ({ tool }) => tool === 'argo',
      (deployed) => ofArgo(cluster, deployed),
    ),
    ...(['Kustomization', 'HelmRelease'] as const).map((kind) =>
      ask<FluxSource>(
        (source) => source.tool === 'flux' && source.kind === kind,
        (deployed) => ofFlux(cluster, deployed, kind),
      ),
    ),
  ]);
  for (const [set, deploy] of found.flat()) {
    const own = [labelOf(set), ...namedClaimsOf(set).map(({ claimName }) => `PersistentVolumeClaim ${claimName}`)];
    const objects = deploy.objects.filter((label) => own.includes(label));
    if (objects.length > 0)
      survey.failedDeploys.set(setKey(namespaceOf(set), set.metadata.name), { ...deploy, objects });
  }
}
