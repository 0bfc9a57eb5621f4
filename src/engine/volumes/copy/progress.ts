import type { CopyProgress, ReplicaStep, RunEventBody } from '../../../model/events.ts';
import type { MoverReport } from '../../../mover/spec/report.ts';
import type { Run } from '../../context/run.ts';

/** Checksumming one huge file shows no progress until it ends. It gets as long as this rate would need. */
const SLOWEST_RATE = 10 * 2 ** 20;
/** Likewise a listing, whose length nobody knows beforehand. */
const LONGEST_LISTING_SECONDS = 3600;
const SAMPLE_SECONDS = { least: 5, enough: 60 };
const MOST_EXTRAPOLATION = 20;

const sum = (amounts: number[]): number => amounts.reduce((total, amount) => total + amount, 0);

/** Differs from one look to the next for as long as the movers get on. */
export const headwayOf = (reports: MoverReport[], limit = Infinity): string =>
  reports
    .map(({ phase, bytesDone, bytesTotal, lastPassAt, phaseSeconds }) => {
      const allowance =
        bytesTotal === undefined ? LONGEST_LISTING_SECONDS : bytesTotal / Math.min(SLOWEST_RATE, limit / 2);
      return [phase, bytesDone, lastPassAt, Math.min(phaseSeconds, allowance)].join();
    })
    .join();

/** A copy's first seconds go to listing and connecting, so their rate says little of the hours to come. */
function secondsLeftOf({ bytesDone, bytesTotal = 0, bytesPerSecond, phaseSeconds }: MoverReport): number {
  if (bytesDone >= bytesTotal) return 0;
  const seconds = bytesPerSecond ? (bytesTotal - bytesDone) / bytesPerSecond : NaN;
  const isFounded = phaseSeconds >= SAMPLE_SECONDS.enough || seconds <= MOST_EXTRAPOLATION * phaseSeconds;
  return phaseSeconds >= SAMPLE_SECONDS.least && isFounded ? seconds : NaN;
}

export function progressOf(reports: MoverReport[]): CopyProgress | undefined {
  const measured = reports.filter(({ bytesTotal }) => bytesTotal);
  if (measured.length === 0) return undefined;
  const bytesTotal = sum(measured.map((report) => report.bytesTotal ?? 0));
  const bytesDone = Math.min(bytesTotal, sum(measured.map((report) => report.bytesDone)));
  const bytesPerSecond = sum(measured.map((report) => report.bytesPerSecond ?? 0)) || undefined;
  // Volumes are copied side by side.
  const secondsLeft = Math.max(...measured.map(secondsLeftOf)) || undefined;
  return { bytesDone, bytesTotal, bytesPerSecond, secondsLeft };
}

/** Turns the reports of a replica's movers into events, each sent only when it says something new. */
export class ProgressEvents {
  readonly #run: Run;
  readonly #replica: string;
  readonly #sent = new Map<string, string>();

  constructor(run: Run, replica: string) {
    this.#run = run;
    this.#replica = replica;
  }

  step(step: ReplicaStep, detail?: string): void {
    this.#send({ type: 'step', replica: this.#replica, step, detail });
  }

  progress(reports: MoverReport[]): void {
    const progress = progressOf(reports);
    if (progress) this.#send({ type: 'progress', replica: this.#replica, progress });
  }

  #send(event: RunEventBody): void {
    const text = JSON.stringify(event);
    if (this.#sent.get(event.type) !== text) this.#run.emit(event);
    this.#sent.set(event.type, text);
  }
}
