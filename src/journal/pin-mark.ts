import { parseJson } from '../model/json.ts';
import { PINNED } from '../model/marks.ts';
import type { StatefulSet } from '../model/objects.ts';
import type { PinRecord } from './record.ts';
import { pinSchema } from './schema.ts';

/** What an unfinished pin has noted on the StatefulSet itself. */
export function pinMarkedOn(set: StatefulSet | undefined): PinRecord | undefined {
  const mark = parseJson(set?.metadata.annotations?.[PINNED]);
  return pinSchema.safeParse(mark).success ? (mark as PinRecord) : undefined;
}
