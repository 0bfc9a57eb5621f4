import { formatBytes } from '../../../model/quantity.ts';
import { count } from '../../../model/wording.ts';
import type { MoverReport } from '../../../mover/spec/report.ts';
import type { Health } from './health.ts';

function reportText({ phase, bytesDone, bytesTotal, filesTotal, backlog, verifiedBytes, found }: MoverReport): string {
  if (found) return `the new volume holds ${found.description || found.kind}`;
  if (phase === 'done' && verifiedBytes !== undefined) return `done, ${formatBytes(verifiedBytes)} verified`;
  if (phase === 'resting' && backlog) {
    const { bytes, files } = backlog.behind;
    return `between passes, behind by ${formatBytes(bytes)} in ${count(files, 'file')}`;
  }
  const amount = bytesTotal && `${formatBytes(bytesDone)} of ${formatBytes(bytesTotal)}`;
  return [phase, amount, filesTotal && count(filesTotal, 'file')].filter(Boolean).join(', ');
}

/** What a volume's movers say: the first failure, or else the last report. */
export function wordsOf(healths: (Health | undefined)[]): string | undefined {
  const dead = healths.find((health) => health?.state === 'dead');
  if (dead) return `failed: ${dead.failure.message}`;
  const reports = healths.flatMap((health) => (health && 'report' in health ? health.report : []));
  // That is all that a receiver ever says.
  const latest = reports.findLast(({ phase }) => phase !== 'listening');
  return latest && reportText(latest);
}
