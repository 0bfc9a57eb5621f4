import type { CopyProgress, ReplicaStep, RunEventBody } from '../../../model/events.ts';
import type { MoverReport } from '../../../mover/spec/report.ts';
import type { Run } from '../../context/run.ts';

/** A flush shows no progress until it ends. A pass is allowed the time that this rate would need. */
const SLOWEST_RATE = 10 * 2 ** 20;
/** Listing files shows no progress either, and its length isn't known in advance. */
const LONGEST_LISTING_SECONDS = 3600;
const SAMPLE_SECONDS = { least: 5, enough: 60 };
const MOST_EXTRAPOLATION = 20;

const sum = (amounts: number[]): number => amounts.reduce((total, amount) => total + amount, 0);

/** A value that changes between polls for as long as the movers make progress. */
export const progressKeyOf = (reports: MoverReport[], limit = Infinity): string =>
  reports
    .map(({ phase, bytesDone, bytesTotal, lastPassAt, phaseSeconds }) => {
      const allowance =
        bytesTotal === undefined ? LONGEST_LISTING_SECONDS : bytesTotal / Math.min(SLOWEST_RATE, limit / 2);
      return [phase, bytesDone, lastPassAt, Math.min(phaseSeconds, allowance)].join();
    })
    .join();

/** A copy spends its first seconds listing and connecting, so its early rate can't predict a long copy. */
function secondsLeftOf({ bytesDone, bytesTotal = 0, bytesPerSecond, phaseSeconds }: MoverReport): number {
  if (bytesDone >= bytesTotal) return 0;
  const seconds = bytesPerSecond ? (bytesTotal - bytesDone) / bytesPerSecond : NaN;
  const isReliable = phaseSeconds >= SAMPLE_SECONDS.enough || seconds <= MOST_EXTRAPOLATION * phaseSeconds;
  return phaseSeconds >= SAMPLE_SECONDS.least && isReliable ? seconds : NaN;
}

export function copyProgressOf(reports: MoverReport[]): CopyProgress | undefined {
  const measured = reports.filter(({ bytesTotal }) => bytesTotal);
  if (measured.length === 0) return undefined;
  const bytesTotal = sum(measured.map((report) => report.bytesTotal ?? 0));
  const bytesDone = Math.min(bytesTotal, sum(measured.map((report) => report.bytesDone)));
  const bytesPerSecond = sum(measured.map((report) => report.bytesPerSecond ?? 0)) || undefined;
  // Volumes are copied in parallel.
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
    const progress = copyProgressOf(reports);
    if (progress) this.#send({ type: 'progress', replica: this.#replica, progress });
  }

  #send(event: RunEventBody): void {
    const text = JSON.stringify(event);
    if (this.#sent.get(event.type) !== text) this.#run.emit(event);
    this.#sent.set(event.type, text);
  }
}
