// AES-GMAC, under a key that is made for one copy, so that nobody can write data that collides. It calls OpenSSL directly,
// because node:crypto needs a new object for each block, which only a full garbage collection frees.
import { CopyError } from '../failure.ts';
import { addressOf, allocate, bind } from './ffi.ts';
import type { Range } from './ranges.ts';

const [INT, POINTER] = ['int32', 'pointer'] as const;

const openssl = {
  newContext: bind('EVP_CIPHER_CTX_new', [], POINTER),
  cipher: bind('EVP_aes_128_gcm', [], POINTER),
  begin: bind('EVP_EncryptInit_ex', [POINTER, POINTER, POINTER, POINTER, POINTER], INT),
  update: bind('EVP_EncryptUpdate', [POINTER, POINTER, POINTER, POINTER, INT], INT),
  end: bind('EVP_EncryptFinal_ex', [POINTER, POINTER, POINTER], INT),
  control: bind('EVP_CIPHER_CTX_ctrl', [POINTER, INT, INT, POINTER], INT),
};

const GET_TAG = 0x10;

export const DIGEST_BYTES = 16;

/** Only the two movers ever see a digest, so the nonce needn't change. */
const nonce = allocate(12);
const [tag, unusedLength] = [allocate(DIGEST_BYTES), allocate(4)];

function require1(result: number): void {
  if (result !== 1) throw new CopyError('tools', "The image's OpenSSL can't compute AES-GMAC.");
}

export class Digester {
  readonly blockBytes: number;
  readonly #context = openssl.newContext();

  constructor(key: Uint8Array, blockBytes: number) {
    this.blockBytes = blockBytes;
    require1(openssl.begin(this.#context, openssl.cipher(), 0n, addressOf(key), nonce.address));
  }

  #digest(address: bigint, length: number): Buffer {
    require1(openssl.begin(this.#context, 0n, 0n, 0n, nonce.address));
    require1(openssl.update(this.#context, 0n, unusedLength.address, address, length));
    require1(openssl.end(this.#context, tag.address, unusedLength.address));
    require1(openssl.control(this.#context, GET_TAG, DIGEST_BYTES, tag.address));
    return tag.bytes;
  }

  /** One digest for all of it. */
  ofWhole(bytes: Buffer): string {
    return bytes.length === 0 ? '' : this.#digest(addressOf(bytes), bytes.length).toString('latin1');
  }

  /** Where the digest of the block at this offset is, in a list of them. */
  positionOf(offset: number): number {
    return Math.ceil(offset / this.blockBytes) * DIGEST_BYTES;
  }

  /** Fills in the digest of each block in the ranges, which start at blocks. */
  ofBlocks(bytes: Buffer, ranges: Range[], digests: Uint8Array): void {
    const address = addressOf(bytes);
    for (const [first, end] of ranges) {
      for (let start = first; start < end; start += this.blockBytes) {
        const length = Math.min(this.blockBytes, end - start);
        digests.set(this.#digest(address + BigInt(start), length), this.positionOf(start));
      }
    }
  }
}
