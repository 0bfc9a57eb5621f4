import { gzipSync } from 'node:zlib';
import type { SetRef } from '../../journal/lock.ts';
import { companionMetadata } from '../../journal/names.ts';
import {
  ENDING_KEY,
  PROGRESS_KEY,
  reportIn,
  type RunEnding,
  type RunnerProgress,
  type RunnerReport,
} from '../../journal/run-report.ts';
import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { CONFIGMAPS } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { ROLE_LABEL, RUN_LABEL } from '../../model/marks.ts';
import type { ConfigMap } from '../../model/objects.ts';

// A runner writes a progress report in the namespace of each StatefulSet. The runner itself never reads them.

export async function readRunnerReport(cluster: Cluster, set: SetRef): Promise<RunnerReport | undefined> {
  const configMap = await cluster.get(CONFIGMAPS, companionMetadata(set, 'progress'));
  return configMap && reportIn(configMap);
}

/** The reports of a run, in order. If the user can't list ConfigMaps, only the given StatefulSet's report. */
export async function readRun(cluster: Cluster, { id, scope, before }: RunnerReport): Promise<RunnerReport[]> {
  const listIn = (namespace?: string): Promise<ConfigMap[] | undefined> =>
    unlessForbidden(
      cluster.list(CONFIGMAPS, { namespace, labelSelector: `${RUN_LABEL}=${id},${ROLE_LABEL}=progress` }),
    );
  const listed = scope === 'many' ? ((await listIn()) ?? (await listIn(before.namespace))) : undefined;
  const reports = listed ? listed.map(reportIn) : [await readRunnerReport(cluster, before)];
  return reports.filter((report): report is RunnerReport => report?.id === id).sort((a, b) => a.index - b.index);
}

export async function writeProgress(cluster: Cluster, progress: RunnerProgress): Promise<void> {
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

/** Fails, and writes nothing, if a later run has replaced the report. */
export async function writeEnding(cluster: Cluster, set: SetRef, id: string, ending: RunEnding): Promise<void> {
  const patch = [
    { op: 'test', path: `/metadata/labels/${RUN_LABEL.replace('/', '~1')}`, value: id },
    { op: 'add', path: '/data', value: { [ENDING_KEY]: JSON.stringify(ending) } },
  ];
  await cluster.patch(CONFIGMAPS, companionMetadata(set, 'progress'), patch, { type: 'json' });
}
