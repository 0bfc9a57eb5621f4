import { gunzipSync } from 'node:zlib';
import { CORE_SCHEMA, load, mergeTag } from 'js-yaml';
import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { SECRETS, STATEFULSETS } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { isRecord, listAt, valueAt } from '../../model/json.ts';
import { parseShape } from '../../model/object-schemas.ts';
import type { StatefulSet } from '../../model/objects.ts';
import type { HelmSource } from '../plan/owners/detect.ts';
import { renderedAs, type Release, type Rendered } from '../plan/owners/helm/release.ts';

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

function statefulSetsIn(manifest: string): Rendered[] {
  return manifest
    .split(/^---.*$/m)
    .filter((text) => /^"?kind"?: *["']?StatefulSet\b/m.test(text))
    .flatMap((text) => {
      // Helm lets a chart repeat a key, and `json` does the same.
      const object = load(text, { json: true, schema: CORE_SCHEMA.withTags(mergeTag) });
      const set = parseShape('StatefulSet', object).data as StatefulSet | undefined;
      return set ? { set, file: /^# Source: [^/]+\/(.*)$/m.exec(text)?.[1] ?? '' } : [];
    });
}

function unpack({ name, namespace }: HelmSource, packed: string | undefined): Release {
  const json = gunzipSync(fromBase64(fromBase64(packed).toString()), { maxOutputLength: MAX_RELEASE_BYTES });
  const { chart, config, manifest } = JSON.parse(json.toString()) as Record<string, unknown>;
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
    statefulSets: statefulSetsIn(textAt(manifest) ?? ''),
  };
}

async function withLiveSets(cluster: Cluster, release: Release): Promise<Release> {
  if (release.statefulSets.length < 2) return release;
  for (const live of (await unlessForbidden(cluster.list(STATEFULSETS, { namespace: release.namespace }))) ?? []) {
    const rendered = renderedAs(release, live);
    if (rendered) rendered.live = live;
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
    const [latest] = secrets.sort((a, b) => Number(b.metadata.labels?.version) - Number(a.metadata.labels?.version));
    return latest && (await withLiveSets(cluster, unpack(source, latest.data?.release)));
  } catch (error) {
    return isApiError(error, 403) ? 'forbidden' : undefined;
  }
}
