import fs from 'node:fs';
import type { MoverFailure, MoverPhase, MoverReport } from '../spec/report.ts';

/** A termination message holds 4 KiB. */
const LONGEST_TEXT = 600;

const cut = (text: string): string => text.slice(0, LONGEST_TEXT).replace(/\p{Cc}/gu, '?');

type Totals = Pick<MoverReport, 'bytesTotal' | 'filesTotal' | 'largeTotal'>;
type Standing = Partial<Pick<MoverReport, 'caughtUp' | 'answered' | 'lastPassAt' | 'backlog' | 'holdId'>>;
type Result = Pick<MoverReport, 'verifiedBytes' | 'writtenBytes' | 'readBytes' | 'found' | 'failure'>;

/** Writes reports to the log. Each repeats all that is known, so that the plugin needs only the last line. */
export class Reporter {
  /** Fields that every later report repeats. */
  readonly standing: Standing = {};
  trackingStatus?: () => MoverReport['tracking'];
  bytesDone = 0;
  readonly #resultFile: string;
  #phase: MoverPhase = 'starting';
  #totals: Totals = {};
  #began = performance.now();

  constructor(resultFile: string) {
    this.#resultFile = resultFile;
    setInterval(() => this.#tick(), 1000);
  }

  /** Every second at first, then every five. While idle, every minute, since the kubelet rotates logs. */
  #tick(): void {
    const seconds = Math.round((performance.now() - this.#began) / 1000);
    const isIdle = this.#phase === 'resting' || this.#phase === 'listening';
    if (seconds > 0 && seconds % (isIdle ? 60 : seconds > 120 ? 5 : 1) === 0) this.#write();
  }

  #write(result?: Result): string {
    const phaseSeconds = Math.round(performance.now() - this.#began) / 1000;
    const bytesDone = Math.round(this.bytesDone);
    const report: MoverReport = {
      phase: this.#phase,
      ...this.#totals,
      bytesDone,
      bytesPerSecond: bytesDone && phaseSeconds ? Math.round(bytesDone / phaseSeconds) : undefined,
      phaseSeconds,
      caughtUp: false,
      ...this.standing,
      tracking: this.trackingStatus?.(),
      ...result,
    };
    const line = `${JSON.stringify(report)}\n`;
    process.stdout.write(line);
    return line;
  }

  enter(phase: MoverPhase, totals: Totals = {}): void {
    [this.#phase, this.#totals, this.#began, this.bytesDone] = [phase, totals, performance.now(), 0];
    this.#write();
  }

  #end(phase: 'done' | 'failed', result: Result): never {
    [this.#phase, this.#totals, this.bytesDone] = [phase, {}, 0];
    fs.writeFileSync(this.#resultFile, this.#write(result));
    process.exit(phase === 'done' ? 0 : 1);
  }

  done({ found, ...result }: Result = {}): never {
    this.#end('done', { ...result, found: found && { ...found, description: cut(found.description) } });
  }

  fail(failure: MoverFailure): never {
    this.#end('failed', { failure: { ...failure, message: cut(failure.message) } });
  }
}
