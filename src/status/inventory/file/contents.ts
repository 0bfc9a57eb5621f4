import { Problem } from '../../../model/problem.ts';
import { parseDocuments } from './documents.ts';
import type { InputFile } from './inputs.ts';
import { objectsIn, type Contents } from './objects.ts';
import { otherOutputIn } from './other-output.ts';
import { decode } from './text.ts';

export interface AllContents extends Contents {
  /** The faults of files that were found in a directory. */
  skipped: Problem[];
  /** The first file that parses, but is known to be the wrong output. */
  mistaken?: Problem;
}

export function contentsOf(inputs: InputFile[]): AllContents {
  const read: Contents[] = [];
  const skipped: Problem[] = [];
  let mistaken: Problem | undefined;
  for (const { label, bytes, origin } of inputs) {
    const text = decode(bytes);
    try {
      const contents = objectsIn(parseDocuments(text, label), label);
      read.push(contents);
      if (!contents.objects.some(({ kind }) => kind === 'StatefulSet')) mistaken ??= otherOutputIn(text, label);
    } catch (error) {
      if (!(error instanceof Problem) || error.details.id !== 'bad-file') throw error;
      const fault = otherOutputIn(text, label) ?? error;
      if (origin === 'named') throw fault;
      skipped.push(fault);
    }
  }
  const objects = read.flatMap((contents) => contents.objects);
  return { objects, unsupported: read.flatMap(({ unsupported }) => unsupported), skipped, mistaken };
}
