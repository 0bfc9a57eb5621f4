import type { Run } from '../../context/run.ts';

const MOST_SECONDS = 45;

/** Tells a passing trouble from a lasting one, well before `--timeout` would. */
export class Patience {
  readonly #since = new Map<string, number>();
  readonly #seconds: number;

  constructor(run: Run, mostSeconds = MOST_SECONDS) {
    this.#seconds = Math.min(mostSeconds, run.settings.timeoutSeconds / 2);
  }

  /** How long it is since this was first asked about. */
  secondsOf(subject: string): number {
    const since = this.#since.get(subject) ?? performance.now();
    this.#since.set(subject, since);
    return (performance.now() - since) / 1000;
  }

  isOverFor(trouble: string): boolean {
    return this.secondsOf(trouble) > this.#seconds;
  }
}
