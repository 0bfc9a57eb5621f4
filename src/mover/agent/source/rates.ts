import type { Backlog } from '../../spec/report.ts';
import type { Traffic } from './thread-context.ts';

type Rate = 'fileRate' | 'scanRate' | 'writeRate';

/** How fast each kind of work went in the warm passes, for the plugin's estimate of the final one. */
export class Rates {
  readonly latest: Pick<Backlog, Rate> = { fileRate: 0, scanRate: 0, writeRate: 0 };
  readonly #weights = new Map<Rate, number>();

  /** Records a measurement, unless the previous one covered more than `slack` times as much work. */
  note(rate: Rate, weight: number, ms: number, slack = 1): void {
    if (weight === 0 || weight * slack < (this.#weights.get(rate) ?? 0)) return;
    this.#weights.set(rate, weight);
    this.latest[rate] = Math.round((weight * 1000) / Math.max(10, ms));
  }

  /** For `bytes` of large files, or a device. */
  noteBlocks(bytes: number, { read, written, ms }: Traffic & { ms: number }, flushMs: number): void {
    if (written * 2 > read) this.note('writeRate', written, ms + flushMs);
    // The page cache and the load come and go, so a later scan counts even if it was smaller.
    else this.note('scanRate', bytes, ms, 4);
  }
}
