import { CopyError } from '../failure.ts';
import type { ThreadData } from '../threads.ts';

/**
 * Each pass is a session. After a connection breaks, a request of an earlier pass may still be on its way, and must not
 * overwrite what a later pass has verified.
 */
export class Sessions {
  readonly #slots: Int32Array;
  readonly #thread: number;

  constructor({ sessions, thread }: ThreadData) {
    this.#slots = sessions;
    this.#thread = thread;
  }

  /** Returns once no thread works for an earlier session. */
  begin(): number {
    const session = Atomics.add(this.#slots, 0, 1) + 1;
    for (let thread = 1; thread < this.#slots.length; thread++) {
      for (let other; (other = Atomics.load(this.#slots, thread)) !== 0 && other < session;) {
        Atomics.wait(this.#slots, thread, other);
      }
    }
    return session;
  }

  requireCurrent(): void {
    if (Atomics.load(this.#slots, 0) === Atomics.load(this.#slots, this.#thread)) return;
    throw new CopyError('transfer', 'A later pass has taken over the new volume.');
  }

  workFor<T>(session: number, work: () => T): T {
    Atomics.store(this.#slots, this.#thread, session);
    try {
      this.requireCurrent();
      return work();
    } finally {
      Atomics.store(this.#slots, this.#thread, 0);
      Atomics.notify(this.#slots, this.#thread);
    }
  }
}
