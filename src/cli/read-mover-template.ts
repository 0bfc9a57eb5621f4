import { parseDocuments } from '../inventory/survey/file/documents.ts';
import { badFile } from '../inventory/survey/file/limits.ts';
import { decode, fileLabel, readBytes } from '../inventory/survey/file/text.ts';
import { withoutNulls } from '../model/json.ts';
import { moverTemplateSchema, type MoverTemplate } from '../model/mover-template.ts';

/** It is journaled, and goes into each mover beside the scripts. */
const MOST_BYTES = 32 * 1024;

const FIX =
  'A mover template is a Pod that has only metadata.labels, metadata.annotations, spec.priorityClassName, ' +
  'spec.tolerations and the resources of one container.';

export async function readMoverTemplate(path: string): Promise<MoverTemplate> {
  const file = fileLabel(path);
  const tooLarge = badFile(`${file} is larger than ${MOST_BYTES / 1024} KiB, which is the limit.`, FIX);
  const text = decode(await readBytes(path, { bytes: MOST_BYTES, refusal: tooLarge }), file);
  const [document, ...others] = parseDocuments(text, file).filter(({ value }) => value !== null && value !== undefined);
  if (!document || others.length > 0) throw badFile(`${file} must hold one document.`, FIX);
  const { data, error } = moverTemplateSchema.safeParse(withoutNulls(document.value));
  const [issue] = error?.issues ?? [];
  if (!issue) return data ?? {};
  const at = [...issue.path, ...(issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [])] as string[];
  const causes: Partial<Record<typeof issue.code, string>> = {
    unrecognized_keys: "a template can't set this",
    invalid_type: 'expected' in issue ? `expected ${issue.expected.replace(/object|record/, 'a mapping')}` : undefined,
    invalid_value: 'values' in issue ? `expected ${issue.values.join(' or ')}` : undefined,
  };
  const where = [`${file}, line ${document.lineOf(at)}`, at.join('.')].filter(Boolean).join(': ');
  throw badFile(`${where}: ${causes[issue.code] ?? issue.message}.`, FIX);
}
