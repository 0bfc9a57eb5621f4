import { createHash } from 'node:crypto';

/** The same seed gives the same throws. */
export class Dice {
  readonly #seed: string;
  #throws = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  below(count: number): number {
    return createHash('sha256').update(`${this.#seed} ${this.#throws++}`).digest().readUInt32BE() % count;
  }

  pick<T>(choices: T[]): T {
    return choices[this.below(choices.length)];
  }
}
