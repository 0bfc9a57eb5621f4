import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { readMoverReport, type MoverReport } from '../../src/mover/spec/report.ts';

export type TimedReport = MoverReport & { at: number };

/** The output of a running agent. */
export class ReportLog {
  readonly reports: TimedReport[] = [];
  readonly exited: Promise<unknown>;
  hasEnded = false;
  log = '';
  readonly #news = new EventEmitter();

  constructor(outputs: Readable[], exited: Promise<unknown>) {
    for (const input of outputs) {
      createInterface({ input }).on('line', (line) => {
        const report = readMoverReport(line);
        this.log += `${line}\n`;
        if (report) this.reports.push({ ...report, at: performance.now() });
        this.#news.emit('news');
      });
    }
    this.exited = exited.then(() => {
      this.hasEnded = true;
      this.#news.emit('news');
    });
  }

  async reported(matches: (report: MoverReport) => boolean): Promise<TimedReport> {
    for (;;) {
      const report = this.reports.find(matches);
      if (report) return report;
      if (this.hasEnded) throw new Error(`The mover ended:\n${this.log.slice(-3000)}`);
      await once(this.#news, 'news');
    }
  }
}
