import { isApiError } from '../../../kube/cluster.ts';
import type { Pod } from '../../../model/objects.ts';
import { MOVER_CONTAINER } from '../../../mover/spec/names.ts';
import { REPORT_TAIL_LINES } from '../../../mover/spec/report.ts';
import type { Run } from '../../context/run.ts';

/** Resolves to the end of a mover's log. */
export type ReadLog = (mover: Pod) => Promise<string>;

export const logReader =
  (run: Run): ReadLog =>
  async ({ metadata: { name, namespace } }) => {
    try {
      return await run.cluster.logs({ name, namespace }, { container: MOVER_CONTAINER, tailLines: REPORT_TAIL_LINES });
    } catch (error) {
      // The pod has just been deleted, or its kubelet is unreachable for now.
      if (isApiError(error) && error.code !== 403) return '';
      throw error;
    }
  };

/**
 * Returns the last log at once, and refreshes it in the background. With `--max-downtime` it does so more often, to
 * predict an overrun.
 */
export function backgroundLogReader(run: Run): ReadLog {
  const everyMs = run.settings.maxDowntimeSeconds === undefined ? 1500 : 300;
  const logs = new Map<string | undefined, { text: string; dueAt: number }>();
  return async (mover) => {
    const log = logs.get(mover.metadata.uid) ?? { text: '', dueAt: performance.now() + everyMs };
    logs.set(mover.metadata.uid, log);
    if (performance.now() < log.dueAt) return log.text;
    log.dueAt = Infinity;
    void logReader(run)(mover)
      .catch(() => '')
      .then((text) => Object.assign(log, { text: text || log.text, dueAt: performance.now() + everyMs }));
    return log.text;
  };
}
