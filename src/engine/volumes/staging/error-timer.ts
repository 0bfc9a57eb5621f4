import type { Run } from '../../context/run.ts';

const MOST_SECONDS = 45;

/** Times how long each error has lasted, so that a lasting one fails well before `--timeout`. */
export class ErrorTimer {
  readonly #since = new Map<string, number>();
  readonly #seconds: number;

  constructor(run: Run, mostSeconds = MOST_SECONDS) {
    this.#seconds = Math.min(mostSeconds, run.settings.timeoutSeconds / 2);
  }

  /** Seconds since the first call with this subject. */
  secondsOf(subject: string): number {
    const since = this.#since.get(subject) ?? performance.now();
    this.#since.set(subject, since);
    return (performance.now() - since) / 1000;
  }

  isOverFor(trouble: string): boolean {
    return this.secondsOf(trouble) > this.#seconds;
  }
}
