import { setTimeout as sleep } from 'node:timers/promises';
import { isApiError, type Cluster } from '../../../cluster/cluster.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import { ROLE_LABEL } from '../../../model/marks.ts';
import type { ConfigMap } from '../../../model/objects.ts';
import { MOVER_CONTAINER } from '../../../mover/names.ts';
import { REPORT_TAIL_LINES } from '../../../mover/report.ts';
import type { SetObjects } from '../grouping.ts';
import { keyOf, type JournalEntry, type Survey } from '../survey.ts';

const PATIENCE_MS = 5000;

/** The parser is slow to load, and most StatefulSets have no journal. */
export async function readJournals(configMaps: ConfigMap[]): Promise<JournalEntry[]> {
  if (configMaps.length === 0) return [];
  const { journalEntry } = await import('../journals.ts');
  return configMaps.map(journalEntry);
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
      if (log !== undefined) survey.moverLogs.set(keyOf(mover), log);
    } catch (error) {
      if (!isApiError(error)) throw error;
      if (error.code === 403) survey.unread.set('pods/log', 'forbidden');
    }
  });
}
