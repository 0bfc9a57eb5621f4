import type * as z from 'zod/mini';
import { valueAt, withoutNulls } from '../model/json.ts';
import { moverTemplateSchema, type MoverTemplate } from '../model/mover-template.ts';
import { profileSchema, type Profile } from '../model/profile.ts';
import { parseDocuments } from '../status/inventory/file/documents.ts';
import { badFile } from '../status/inventory/file/limits.ts';
import { decode, fileLabel, readBytes } from '../status/inventory/file/text.ts';

/** A mover template is stored in the journal and in each mover pod, and a profile's script is sent in a URL. */
const MAX_BYTES = 32 * 1024;

async function readSettingsFile<T>(path: string, schema: z.ZodMiniType<T>, noun: string, fix: string): Promise<T> {
  const file = fileLabel(path);
  const tooLarge = badFile(`${file} is larger than ${MAX_BYTES / 1024} KiB, which is the limit.`, fix);
  const text = decode(await readBytes(path, { bytes: MAX_BYTES, refusal: tooLarge }));
  const [document, ...others] = parseDocuments(text, file).filter(({ value }) => value !== null && value !== undefined);
  if (!document || others.length > 0) throw badFile(`${file} must hold one document.`, fix);
  const { data, error } = schema.safeParse(withoutNulls(document.value));
  const [issue] = error?.issues ?? [];
  if (!issue) return data as T;
  const at = [...issue.path, ...(issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [])] as string[];
  const causes: Partial<Record<typeof issue.code, string>> = {
    unrecognized_keys: `a ${noun} can't set this`,
    invalid_type: 'expected' in issue ? `expected ${issue.expected.replace(/object|record/, 'a mapping')}` : undefined,
    invalid_value: 'values' in issue ? `expected ${issue.values.join(' or ')}` : undefined,
  };
  const where = [`${file}, line ${document.lineOf(at)}`, at.join('.')].filter(Boolean).join(': ');
  const isMissing =
    issue.code === 'invalid_type' && at.length > 0 && valueAt(withoutNulls(document.value), at) === undefined;
  throw badFile(`${where}: ${isMissing ? 'it is missing' : (causes[issue.code] ?? issue.message)}.`, fix);
}

export const readMoverTemplate = (path: string): Promise<MoverTemplate> =>
  readSettingsFile(
    path,
    moverTemplateSchema,
    'template',
    'A mover template is a Pod that has only metadata.labels, metadata.annotations, spec.priorityClassName, ' +
      'spec.tolerations and the resources of one container.',
  );

export const readProfile = (path: string): Promise<Profile> =>
  readSettingsFile(
    path,
    profileSchema,
    'profile',
    'A profile needs name, hasLeader and state. See docs/profiles.md for the other fields.',
  );
