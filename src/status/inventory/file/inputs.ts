import { readdir, stat } from 'node:fs/promises';
import path from 'node:path';
import { badFile, LIMITS, overLimit, SAVE_AGAIN } from './limits.ts';
import { fileLabel, readBytes, unreadable } from './text.ts';

export interface InputFile {
  label: string;
  bytes: Buffer;
  /** One that was `found` in a directory may be anything, so a fault in it isn't fatal. */
  origin: 'named' | 'found';
}

/** The endings that `kubectl apply -f` takes. */
const SAVED = /\.(ya?ml|json)$/i;

const statOf = (file: string): Promise<Awaited<ReturnType<typeof stat>> | undefined> =>
  stat(file).catch(() => undefined);

/** At any depth, by name. Hidden ones are left out, and a link to a directory isn't followed, as it could loop. */
async function filesUnder(root: string): Promise<string[]> {
  const [files, folders]: [string[], string[]] = [[], [root]];
  let seen = 0;
  for (const folder of folders) {
    const entries = await readdir(folder, { withFileTypes: true }).catch((error: unknown) => {
      throw unreadable(folder, error);
    });
    seen += entries.length;
    if (seen > LIMITS.directoryEntries) {
      throw overLimit(root, `has more than ${LIMITS.directoryEntries.toLocaleString('en')} files`);
    }
    for (const entry of entries.filter(({ name }) => !name.startsWith('.'))) {
      const file = path.join(folder, entry.name);
      if (entry.isDirectory()) folders.push(file);
      else if (SAVED.test(entry.name) && (await statOf(file))?.isFile()) files.push(file);
    }
  }
  if (files.length === 0) throw badFile(`There is no .yaml, .yml or .json file in ${root}.`, SAVE_AGAIN);
  return files.sort();
}

/** Every file that the `-f` flags name, within one limit of size. */
export async function readInputs(paths: string[]): Promise<InputFile[]> {
  const inputs: InputFile[] = [];
  const whole = paths.length > 1 ? 'The content of all files together' : fileLabel(paths[0] ?? '');
  const limit = { bytes: LIMITS.bytes, refusal: overLimit(whole, `is larger than ${LIMITS.bytes / 2 ** 20} MiB`) };
  for (const given of paths) {
    const isDirectory = given !== '-' && (await statOf(given))?.isDirectory();
    for (const file of isDirectory ? await filesUnder(given) : [given]) {
      const bytes = await readBytes(file, limit);
      limit.bytes -= bytes.length;
      inputs.push({ label: fileLabel(file), bytes, origin: isDirectory ? 'found' : 'named' });
    }
  }
  return inputs;
}
