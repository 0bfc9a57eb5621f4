import { createReadStream } from 'node:fs';
import { messageOf } from '../../../model/problem.ts';
import { badFile, LIMITS, overLimit } from './limits.ts';

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a directory',
  EACCES: 'permission is denied',
};

export const fileLabel = (path: string): string => (path === '-' ? 'standard input' : path);

const tooLarge = (path: string): Error => overLimit(fileLabel(path), `is larger than ${LIMITS.bytes / 2 ** 20} MiB`);

/** Stops at the size limit, so that an endless pipe is refused too. */
export async function readBytes(
  path: string,
  limit = { bytes: LIMITS.bytes, refusal: tooLarge(path) },
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    const stream: AsyncIterable<Buffer> = path === '-' ? process.stdin : createReadStream(path);
    for await (const chunk of stream) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > limit.bytes) break;
    }
  } catch (error) {
    const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw badFile(`Can't read ${fileLabel(path)}: ${cause}.`);
  }
  if (size > limit.bytes) throw limit.refusal;
  return Buffer.concat(chunks);
}

function characters(bytes: Buffer, file: string): string {
  const start = bytes.subarray(0, 4).toString('hex');
  if (/^(1f8b|504b0304)/.test(start)) throw badFile(`${file} is compressed.`, 'Unpack it first.');
  if (/^(fffe0000|0000|..000000)/.test(start)) throw badFile(`${file} is not UTF-8 or UTF-16 text.`);
  const pairs = bytes.subarray(0, bytes.length - (bytes.length % 2));
  // Without a byte order mark, the zero half of the first character gives UTF-16 away.
  if (/^(fffe|..00)/.test(start)) return pairs.toString('utf16le');
  if (/^(feff|00)/.test(start)) return Buffer.from(pairs).swap16().toString('utf16le');
  // Names and sizes are ASCII, so a legacy code page can only spoil a letter in some message.
  return bytes.toString('utf8');
}

/** The text with Unix line ends, and without what editors and bug trackers add. Line numbers are kept. */
export function decode(bytes: Buffer, file: string): string {
  return (
    characters(bytes, file)
      .replace(/\r\r\n|\r\n?/g, '\n')
      .replaceAll('\u00A0', ' ')
      .replace(/^\uFEFF+|^```\w* *$/gm, '')
      // eslint-disable-next-line no-control-regex -- `copy` on Windows ends a file with Ctrl-Z
      .replace(/\x1a\n?$/, '')
  );
}
