import { gunzipSync } from 'node:zlib';
import { load } from 'js-yaml';
import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { CLAIMS, SECRETS, STATEFULSETS } from '../../kube/kinds.ts';
import { queryPath, type Page } from '../../kube/list.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { inParallel } from '../../model/concurrency.ts';
import { isRecord, listAt, valueAt } from '../../model/json.ts';
import { setKey } from '../../model/marks.ts';
import { parseShape, type KnownKind } from '../../model/object-schemas.ts';
import type { Claim, KubeObject, Secret, StatefulSet } from '../../model/objects.ts';
import { KUBECTL_YAML } from '../../model/yaml.ts';
import type { HelmSource } from '../plan/owners/detect.ts';
import {
  isClaim,
  renderedAs,
  setOfClaim,
  withLiveValues,
  type Release,
  type Rendered,
} from '../plan/owners/helm/release.ts';
import { rejectedIn, type Rejection } from '../plan/owners/rejection.ts';

const MAX_RELEASE_BYTES = 64 * 1024 * 1024;
const RELEASE_NAME = /^[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?$/;

function overlay(base: unknown, over: unknown): unknown {
  if (!isRecord(base) || !isRecord(over) || Array.isArray(over)) return over ?? base;
  const keys = Object.keys({ ...base, ...over });
  return Object.fromEntries(keys.map((key) => [key, overlay(base[key], over[key])]));
}

function textAt(document: unknown, ...path: string[]): string | undefined {
  const value = valueAt(document, path);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

const fromBase64 = (text = ''): Buffer => Buffer.from(text, 'base64');

function renderedIn(manifest: string): Rendered[] {
  return manifest.split(/^---.*$/m).flatMap((text) => {
    const kind = /^"?kind"?: *["']?(StatefulSet|PersistentVolumeClaim)\b/m.exec(text)?.[1] as KnownKind | undefined;
    const object = kind && parseShape(kind, load(text, KUBECTL_YAML)).data;
    if (!object) return [];
    const set = kind === 'StatefulSet' ? (object as StatefulSet) : setOfClaim(object as Claim);
    return { set, file: /^# Source: [^/]+\/(.*)$/m.exec(text)?.[1] ?? '' };
  });
}

function recordIn({ data }: Secret): Record<string, unknown> {
  const json = gunzipSync(fromBase64(fromBase64(data?.release).toString()), { maxOutputLength: MAX_RELEASE_BYTES });
  return JSON.parse(json.toString()) as Record<string, unknown>;
}

const versionOf = ({ metadata }: KubeObject): number => Number(metadata.labels?.version);
const newestFirst = <T extends KubeObject>(secrets: T[]): T[] =>
  secrets.toSorted((a, b) => versionOf(b) - versionOf(a));

function unpack({ name, namespace }: HelmSource, secret: Secret): Release {
  const { chart, config, manifest } = recordIn(secret);
  return {
    name,
    namespace,
    chart: { name: textAt(chart, 'metadata', 'name') ?? 'CHART', version: textAt(chart, 'metadata', 'version') },
    values: overlay(valueAt(chart, ['values']), config),
    userValues: config,
    files: new Map(
      listAt(chart, ['templates']).map((file) => [
        textAt(file, 'name') ?? '',
        fromBase64(textAt(file, 'data')).toString(),
      ]),
    ),
    subcharts: listAt(chart, ['metadata', 'dependencies']).flatMap(
      (each) => textAt(each, 'alias') ?? textAt(each, 'name') ?? [],
    ),
    rendered: renderedIn(textAt(manifest) ?? ''),
  };
}

async function withLiveObjects(cluster: Cluster, release: Release): Promise<Release> {
  const { rendered: all, namespace } = release;
  const claimCount = all.filter(({ set }) => isClaim(set)).length;
  const [sets = [], claims = []] = await Promise.all([
    all.length > Math.max(1, claimCount) ? unlessForbidden(cluster.list(STATEFULSETS, { namespace })) : [],
    claimCount > 0 ? unlessForbidden(cluster.list(CLAIMS, { namespace })) : [],
  ]);
  for (const live of sets) {
    const rendered = renderedAs(release, live);
    if (rendered) rendered.live = live;
  }
  for (const claim of claims) {
    const rendered = renderedAs(release, setOfClaim(claim));
    if (rendered) rendered.live = withLiveValues(rendered, claim);
  }
  return release;
}

/** The Helm release is used only for advice, so it is not an error if it is stored elsewhere or can't be parsed. */
export async function readRelease(cluster: Cluster, source: HelmSource): Promise<Release | 'forbidden' | undefined> {
  // The name is from an annotation, and goes into a selector.
  if (!RELEASE_NAME.test(source.name) || !source.namespace) return undefined;
  try {
    const labelSelector = `owner=helm,status=deployed,name=${source.name}`;
    const secrets = await cluster.list(SECRETS, { namespace: source.namespace, labelSelector });
    const [latest] = newestFirst(secrets);
    return latest && (await withLiveObjects(cluster, unpack(source, latest)));
  } catch (error) {
    return isApiError(error, 403) ? 'forbidden' : undefined;
  }
}

export type FailedUpgrade = Rejection & { version: number };

/** `revisions` are those of one release. An upgrade with `--atomic` is followed by its rollback. */
async function readFailedUpgrade(cluster: Cluster, revisions: KubeObject[]): Promise<FailedUpgrade | undefined> {
  const latest = newestFirst(revisions);
  const position = latest.findIndex(({ metadata }) => metadata.labels?.status === 'failed');
  const failed = latest[position];
  if (!failed || versionOf(latest[0] ?? failed) > versionOf(failed) + 1) return undefined;
  const { namespace, labels, creationTimestamp } = failed.metadata;
  const labelSelector = `owner=helm,name=${labels?.name},version in (${versionOf(failed)},${versionOf(failed) + 1})`;
  const secrets = newestFirst(await cluster.list(SECRETS, { namespace, labelSelector })).reverse();
  try {
    const [error = '', next] = secrets.map((secret) => textAt(recordIn(secret), 'info', 'description') ?? '');
    if (next !== undefined && !next.startsWith('Rollback')) return undefined;
    return { objects: rejectedIn(error), at: creationTimestamp, version: versionOf(failed) };
  } catch {
    // It is not in Helm's format.
    return undefined;
  }
}

/**
 * Of these releases, those whose last upgrade failed, by `namespace/name`. A release can be megabytes, so all others
 * are read only as metadata.
 */
export async function readFailedUpgrades(
  cluster: Cluster,
  sources: HelmSource[],
  namespace: string | undefined,
): Promise<Map<string, FailedUpgrade | undefined>> {
  const path = queryPath(SECRETS, { namespace, labelSelector: 'owner=helm,status in (deployed,failed)' }, {});
  const accept = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
  const { items } = await cluster.request<Page<KubeObject>>('GET', path, { accept });
  const byRelease = Map.groupBy(items ?? [], ({ metadata }) =>
    setKey(metadata.namespace ?? '', metadata.labels?.name ?? ''),
  );
  const keys = [...new Set(sources.map((source) => setKey(source.namespace, source.name)))];
  return new Map(
    await inParallel(
      keys,
      4,
      async (key) => [key, await readFailedUpgrade(cluster, byRelease.get(key) ?? [])] as const,
    ),
  );
}
