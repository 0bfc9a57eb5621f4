import { EventEmitter, once } from 'node:events';
import fs from 'node:fs';

const POLL_MS = 40;

/** What the plugin asks of a source, in an annotation: `catch-up TOKEN`, or `final HOLD VERIFY`. */
export class Requests {
  token = '';
  final?: { holdId: string; verify: 'changed' | 'full' };
  readonly #file: string;
  readonly #stopWarm = new AbortController();
  readonly #news = new EventEmitter();

  constructor(file: string) {
    this.#file = file;
    this.#read();
    setInterval(() => this.#read(), POLL_MS);
  }

  /** Aborts when the final pass is asked for. */
  get signal(): AbortSignal {
    return this.#stopWarm.signal;
  }

  #read(): void {
    let text: string;
    try {
      text = fs.readFileSync(this.#file, 'utf8');
    } catch {
      // The kubelet is replacing the file.
      return;
    }
    const [kind, token = '', verify] = text.trim().split(' ');
    if (this.final || (kind !== 'final' && token === this.token)) return;
    this.token = token;
    if (kind === 'final') {
      this.final = { holdId: token, verify: verify === 'changed' ? verify : 'full' };
      this.#stopWarm.abort();
    }
    this.#news.emit('request');
  }

  /** Waits that long, or until there is a request other than `token`. Throws once the final pass is asked for. */
  async rest(ms: number, token: string): Promise<void> {
    const timer = setTimeout(() => this.#news.emit('request'), Math.min(ms, 2 ** 31 - 1));
    if (this.token === token && !this.final) await once(this.#news, 'request');
    clearTimeout(timer);
    this.signal.throwIfAborted();
  }
}
