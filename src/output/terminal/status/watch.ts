import type { StatusReport } from '../../../status/report.ts';
import { factsOf } from '../../format/status/screen.ts';
import { keepHeapSmall } from '../memory.ts';
import { printLines, showsLive, write } from '../terminal.ts';
import { printReport, type StatusFormat } from './print.ts';

export interface Watcher {
  show(report: StatusReport): Promise<void>;
  /** Leaves the last report, whole, in the scrollback. */
  close(): Promise<void>;
}

/** A timestamped line for each thing that changes; with `-o`, a document whenever one does. */
async function loggingWatcher(first: StatusReport, format: StatusFormat): Promise<Watcher> {
  let facts = factsOf(first);
  await printReport(first, format);
  return {
    async show(report) {
      const latest = factsOf(report);
      const news = [...new Set([...latest.keys(), ...facts.keys()])].filter(
        (key) => latest.get(key) !== facts.get(key),
      );
      facts = latest;
      if (news.length === 0) return;
      if (format === 'yaml') write(process.stdout, '---\n');
      if (format === 'json' || format === 'yaml') return printReport(report, format);
      const time = new Date().toISOString().replace(/\.\d+/, '');
      printLines(
        process.stdout,
        news.map((key) => `${time} ${key}: ${latest.get(key) ?? 'no longer listed'}`),
      );
    },
    close: async () => {},
  };
}

export async function openWatcher(first: StatusReport, format: StatusFormat): Promise<Watcher> {
  if (format === 'json' || format === 'yaml' || !showsLive(process.stdout)) return loggingWatcher(first, format);
  keepHeapSmall();
  return new (await import('../live/status.tsx')).LiveStatus(first, format);
}
