import { setTimeout as sleep } from 'node:timers/promises';
import { companionMetadata } from '../../../journal/names.ts';
import { WATCHDOG_SELECTOR } from '../../../journal/watchdog.ts';
import { isApiError, type Cluster } from '../../../kube/cluster.ts';
import { CONFIGMAPS, LEASES } from '../../../kube/kinds.ts';
import { unlessForbidden } from '../../../kube/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import { MANAGED_BY_SELECTOR, ROLE_LABEL, SET_LABEL, setKey } from '../../../model/marks.ts';
import type { ConfigMap } from '../../../model/objects.ts';
import { MOVER_CONTAINER } from '../../../mover/spec/names.ts';
import { REPORT_TAIL_LINES } from '../../../mover/spec/report.ts';
import type { SetObjects } from '../grouping.ts';
import { namespacedNameOf, type JournalEntry, type Scope, type Survey } from '../survey.ts';
import type { Reader } from './reader.ts';

const PATIENCE_MS = 5000;

/** The parser is slow to load, and most StatefulSets have no journal. */
export async function readJournals(configMaps: ConfigMap[]): Promise<JournalEntry[]> {
  if (configMaps.length === 0) return [];
  const { journalEntry } = await import('../journals.ts');
  return configMaps.map(journalEntry);
}

export async function readRuns(read: Reader, { namespace, name }: Scope): Promise<Survey['runs']> {
  const configMaps = await (namespace !== undefined && name !== undefined
    ? read.getEach(CONFIGMAPS, [companionMetadata({ namespace, name }, 'progress').name], namespace)
    : read.list(CONFIGMAPS, { namespace, labelSelector: `${MANAGED_BY_SELECTOR},${ROLE_LABEL}=progress` }));
  if (configMaps.length === 0) return new Map();
  const { reportIn } = await import('../../../journal/run-report.ts');
  return new Map(
    configMaps.flatMap((configMap) => {
      const { namespace: home = '', labels } = configMap.metadata;
      const report = reportIn(configMap);
      return report ? [[setKey(home, labels?.[SET_LABEL] ?? ''), { ...report, events: [] }] as const] : [];
    }),
  );
}

/** Only a StatefulSet with an unfinished operation can have a watchdog. */
export async function readWatchdogs(cluster: Cluster, survey: Survey): Promise<void> {
  if (!survey.journals.some(({ journal }) => journal?.operation)) return;
  const query = { namespace: survey.scope.namespace, labelSelector: WATCHDOG_SELECTOR };
  const leases = await unlessForbidden(cluster.list(LEASES, query));
  survey.leases.push(...(leases ?? []));
  survey.areWatchdogsKnown = leases !== undefined;
}

export async function readMoverLogs(cluster: Cluster, survey: Survey, wanted: SetObjects[]): Promise<void> {
  const movers = wanted
    .flatMap(({ movers }) => movers)
    .filter(({ metadata, status }) => metadata.labels?.[ROLE_LABEL] === 'source' && status?.phase === 'Running');
  await inParallel(movers, REQUESTS_AT_ONCE, async (mover) => {
    if (survey.unread.has('pods/log')) return;
    try {
      const reading = cluster.logs(mover.metadata, { container: MOVER_CONTAINER, tailLines: REPORT_TAIL_LINES });
      // The log of a mover on a lost node never comes.
      const log = await Promise.race([reading, sleep(PATIENCE_MS, undefined, { ref: false })]);
      if (log !== undefined) survey.moverLogs.set(namespacedNameOf(mover), log);
    } catch (error) {
      if (!isApiError(error)) throw error;
      if (error.code === 403) survey.unread.set('pods/log', 'forbidden');
    }
  });
}
