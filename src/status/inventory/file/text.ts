import { createReadStream } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { messageOf } from '../../../model/problem.ts';
import { badFile } from './limits.ts';

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a directory',
  EACCES: 'permission is denied',
};

export const fileLabel = (path: string): string => (path === '-' ? 'standard input' : path);

export function unreadable(path: string, error: unknown): Error {
  const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
  return badFile(`Can't read ${fileLabel(path)}: ${cause}.`);
}

/** Stops at the size limit, so that an endless pipe is refused too. */
export async function readBytes(path: string, limit: { bytes: number; refusal: Error }): Promise<Buffer> {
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
    throw unreadable(path, error);
  }
  if (size > limit.bytes) throw limit.refusal;
  return Buffer.concat(chunks);
}

/** The text with Unix line ends, no byte order marks and no no-break spaces, which look like indentation but aren't. */
export function decode(bytes: Buffer): string {
  // UTF-8, unless a byte order mark says otherwise. Names and sizes are ASCII, so a legacy code page corrupts neither.
  return legacyHookDecode(bytes)
    .replace(/\r\r\n|\r\n?/g, '\n')
    .replaceAll('\u00A0', ' ')
    .replace(/^\uFEFF+/gm, '');
}
