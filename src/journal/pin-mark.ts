import { parseJson } from '../model/json.ts';
import { PINNED } from '../model/marks.ts';
import type { StatefulSet } from '../model/objects.ts';
import type { PinRecord } from './record.ts';
import { pinSchema } from './schema.ts';

/** The record that an unfinished --pin has stored in an annotation of the StatefulSet. */
export function pinMarkedOn(set: StatefulSet | undefined): PinRecord | undefined {
  const mark = parseJson(set?.metadata.annotations?.[PINNED]);
  return pinSchema.safeParse(mark).success ? (mark as PinRecord) : undefined;
}
