import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { isRecord } from '../model/json.ts';
import type { ConfigMap } from '../model/objects.ts';
import { JOURNAL_KEY, PACKED_KEY } from './names.ts';
import type { Journal } from './record.ts';

// People read the journal's JSON when they recover by hand, so only large values are moved out and compressed.

/**
 * The fields that can be large, and the length from which each is compressed. Every replica has a list of `allowed`
 * nodes.
 */
const BULKY = new Map([
  ['savedManifest', 32_768],
  ['manifest', 32_768],
  ['allowed', 512],
]);
const MAX_UNPACKED_BYTES = 64 * 2 ** 20;
/** The largest window, because the replicas' node lists are nearly identical. */
const BROTLI = { params: { [constants.BROTLI_PARAM_QUALITY]: 5, [constants.BROTLI_PARAM_LGWIN]: 24 } };

export type Packed = Pick<ConfigMap, 'data' | 'binaryData'>;

export const bytesIn = ({ data, binaryData }: Packed): number =>
  Buffer.byteLength(data?.[JOURNAL_KEY] ?? '') + Buffer.byteLength(binaryData?.[PACKED_KEY] ?? '', 'base64');

/**
 * Large values are replaced and never edited, so a packer caches them, which keeps saves fast while a replica is down.
 */
export function packer(): (journal: Journal) => Packed {
  const texts = new WeakMap<object, string>();
  let last = { values: [] as object[], compressed: '' };
  return (journal) => {
    const values: object[] = [];
    const text = JSON.stringify(journal, (key, value: unknown) => {
      if (!BULKY.has(key) || typeof value !== 'object' || value === null) return value;
      const json = texts.get(value) ?? JSON.stringify(value);
      texts.set(value, json);
      return json.length < (BULKY.get(key) ?? 0) ? value : { packed: values.push(value) - 1 };
    });
    if (values.length === 0) return { data: { [JOURNAL_KEY]: text } };
    if (values.length !== last.values.length || values.some((value, index) => value !== last.values[index])) {
      const list = `[${values.map((value) => texts.get(value)).join()}]`;
      last = { values, compressed: brotliCompressSync(list, BROTLI).toString('base64') };
    }
    return { data: { [JOURNAL_KEY]: text }, binaryData: { [PACKED_KEY]: last.compressed } };
  };
}

export function unpack({ data, binaryData }: Packed): unknown {
  const text = data?.[JOURNAL_KEY] ?? '';
  const compressed = binaryData?.[PACKED_KEY];
  if (compressed === undefined) return JSON.parse(text);
  const list = brotliDecompressSync(Buffer.from(compressed, 'base64'), { maxOutputLength: MAX_UNPACKED_BYTES });
  const values = JSON.parse(list.toString()) as unknown[];
  return JSON.parse(text, (key, value: unknown) =>
    BULKY.has(key) && isRecord(value) && typeof value.packed === 'number' ? values[value.packed] : value,
  );
}
