import { gunzipSync, gzipSync } from 'node:zlib';
import * as z from 'zod/mini';
import { isApiError, type Cluster } from '../../cluster/cluster.ts';
import { CONFIGMAPS } from '../../cluster/kinds.ts';
import { unlessForbidden } from '../../inventory/read.ts';
import type { SetRef } from '../../journal/lock.ts';
import { companionMetadata } from '../../journal/names.ts';
import type { RunEvent } from '../../model/events.ts';
import { ROLE_LABEL, RUN_LABEL } from '../../model/marks.ts';
import type { ConfigMap } from '../../model/objects.ts';
import type { RunResult, SetResult } from '../../plan/outcome.ts';

// A runner reports on each StatefulSet in that one's namespace, and never reads a report back.

const PROGRESS_KEY = 'progress.json.gz';
const ENDING_KEY = 'ending.json';
const LARGEST_UNPACKED = 32 * 1024 * 1024;

export interface Progress extends Pick<RunResult, 'command' | 'context' | 'scope'> {
  version: 1;
  id: string;
  startedAt: number;
  /** When it was written. */
  at: number;
  /** Its place among the run's StatefulSets. */
  index: number;
  /** How many of those there are. */
  sets: number;
  phase: 'queued' | 'running' | 'over';
  /** Counts the pods that have led. Each numbers its events from 1, and `before` is what it found. */
  attempt: number;
  before: SetResult;
  events: (RunEvent & { number: number })[];
  after?: SetResult;
}

/** How the whole run ended. */
export interface Ending extends Pick<RunResult, 'outcome' | 'seconds' | 'failure'> {
  code: number;
  at: number;
  /** The failure is another StatefulSet's, and is told in full only there. */
  isElsewhere?: boolean;
}

export type Report = Progress & { ending?: Ending };

const { array, number, object, optional, string } = z;
const setResult = object({
  namespace: string(),
  name: string(),
  findings: array(object({})),
  replicas: array(object({})),
});
const reportSchema = object({
  version: z.literal(1),
  id: string().check(z.regex(/^[a-z0-9]{1,16}$/)),
  at: number(),
  before: setResult,
  after: optional(setResult),
  events: array(object({ type: string(), number: number() })),
  ending: optional(object({ code: z.int().check(z.gte(0), z.lte(255)), at: number() })),
});

/** Undefined for one that has been spoilt, or that a later release wrote. */
function reportIn({ data, binaryData }: ConfigMap): Report | undefined {
  try {
    const packed = Buffer.from(binaryData?.[PROGRESS_KEY] ?? '', 'base64');
    const progress = JSON.parse(gunzipSync(packed, { maxOutputLength: LARGEST_UNPACKED }).toString()) as Progress;
    const report = { ...progress, ending: JSON.parse(data?.[ENDING_KEY] ?? 'null') ?? undefined };
    reportSchema.parse(report);
    return report;
  } catch {
    return undefined;
  }
}

export async function readReport(cluster: Cluster, set: SetRef): Promise<Report | undefined> {
  const configMap = await cluster.get(CONFIGMAPS, companionMetadata(set, 'progress'));
  return configMap && reportIn(configMap);
}

/** The reports of a run, in its order: all that we may read, which may be just the one that we know it by. */
export async function readRun(cluster: Cluster, { id, scope, before }: Report): Promise<Report[]> {
  const listIn = (namespace?: string): Promise<ConfigMap[] | undefined> =>
    unlessForbidden(
      cluster.list(CONFIGMAPS, { namespace, labelSelector: `${RUN_LABEL}=${id},${ROLE_LABEL}=progress` }),
    );
  const listed = scope === 'many' ? ((await listIn()) ?? (await listIn(before.namespace))) : undefined;
  const reports = listed ? listed.map(reportIn) : [await readReport(cluster, before)];
  return reports.filter((report): report is Report => report?.id === id).sort((a, b) => a.index - b.index);
}

export async function writeProgress(cluster: Cluster, progress: Progress): Promise<void> {
  const base = companionMetadata(progress.before, 'progress');
  const metadata = { ...base, labels: { ...base.labels, [RUN_LABEL]: progress.id } };
  const binaryData = { [PROGRESS_KEY]: gzipSync(JSON.stringify(progress)).toString('base64') };
  try {
    await cluster.patch(CONFIGMAPS, metadata, { metadata, binaryData, data: null });
  } catch (error) {
    if (!isApiError(error, 404)) throw error;
    await cluster.create(CONFIGMAPS, { metadata, binaryData });
  }
}

/** Fails, and writes nothing, if a later run has taken the report's place. */
export async function writeEnding(cluster: Cluster, set: SetRef, id: string, ending: Ending): Promise<void> {
  const patch = [
    { op: 'test', path: `/metadata/labels/${RUN_LABEL.replace('/', '~1')}`, value: id },
    { op: 'add', path: '/data', value: { [ENDING_KEY]: JSON.stringify(ending) } },
  ];
  await cluster.patch(CONFIGMAPS, companionMetadata(set, 'progress'), patch, { type: 'json' });
}
