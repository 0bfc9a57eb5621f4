import { createCipheriv, createSecretKey, type KeyObject } from 'node:crypto';

export const DIGEST_BYTES = 16;

/** Only the two helpers ever see a digest, so the nonce needn't change. */
const NONCE = Buffer.alloc(12);

/** AES-GMAC of each block. Its key is made for one copy, so nobody can write data that collides. */
export class Digester {
  readonly blockBytes: number;
  readonly #key: KeyObject;

  constructor(key: Buffer, blockBytes: number) {
    this.#key = createSecretKey(key);
    this.blockBytes = blockBytes;
  }

  blocksIn(bytes: number): number {
    return Math.ceil(bytes / this.blockBytes);
  }

  of(data: Buffer): Buffer {
    const digests = Buffer.allocUnsafe(this.blocksIn(data.length) * DIGEST_BYTES);
    for (let block = 0; block * this.blockBytes < data.length; block++) {
      const cipher = createCipheriv('aes-128-gcm', this.#key, NONCE);
      cipher.setAAD(data.subarray(block * this.blockBytes, (block + 1) * this.blockBytes));
      cipher.final();
      cipher.getAuthTag().copy(digests, block * DIGEST_BYTES);
    }
    return digests;
  }
}

export const digestsAt = (digests: Buffer, block: number, count = 1): Buffer =>
  digests.subarray(block * DIGEST_BYTES, (block + count) * DIGEST_BYTES);

export interface Stretch<Kind> {
  kind: Kind;
  first: number;
  count: number;
}

/** Joins neighbours of the same kind, and leaves out those that have none. */
export function stretchesOf<Kind>(count: number, kindOf: (index: number) => Kind | undefined): Stretch<Kind>[] {
  const stretches: Stretch<Kind>[] = [];
  for (let index = 0; index < count; index++) {
    const [kind, last] = [kindOf(index), stretches.at(-1)];
    if (kind === undefined) continue;
    if (last?.kind === kind && last.first + last.count === index) last.count++;
    else stretches.push({ kind, first: index, count: 1 });
  }
  return stretches;
}
