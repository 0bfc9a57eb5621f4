import * as z from 'zod/mini';
import { isApiError, type Cluster } from '../kube/cluster.ts';
import { CONFIGMAPS } from '../kube/kinds.ts';
import type { ConfigMap } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import type { SetRef } from './lock.ts';
import { companionMetadata } from './names.ts';
import { windowSchema } from './schema.ts';

// The audit trail of the commands that have changed a StatefulSet. It is only for display: no decision depends on it.

const TRAIL_KEY = 'trail.json';
const MAX_ENTRIES = 100;
const MAX_CHARACTERS = 250_000;

const text = z.optional(z.string());

const entrySchema = z.looseObject({
  /** The command's id. A runner pod that replaces another continues the same entry. */
  id: z.string(),
  command: z.string(),
  change: z.string(),
  operation: text,
  window: z.optional(windowSchema),
  /** `user@host`, and the name that the API server knows. */
  by: z.string(),
  user: text,
  /** `namespace/job`. */
  runner: text,
  startedAt: z.string(),
  /** These are missing while it runs, and if it died. */
  finishedAt: text,
  outcome: text,
  failure: z.optional(z.object({ id: z.string(), message: z.string() })),
  /** Seconds, by pod name. */
  downtime: z.record(z.string(), z.number()),
});

export type TrailEntry = z.infer<typeof entrySchema>;

function entriesIn(configMap: ConfigMap | undefined): TrailEntry[] | undefined {
  try {
    return z.array(entrySchema).parse(JSON.parse(configMap?.data?.[TRAIL_KEY] ?? '[]'));
  } catch {
    return undefined;
  }
}

export async function readTrail(cluster: Cluster, set: SetRef): Promise<TrailEntry[]> {
  const metadata = companionMetadata(set, 'trail');
  const entries = entriesIn(await cluster.get(CONFIGMAPS, metadata));
  if (entries) return entries;
  throw new Problem('failed', `The ConfigMap ${metadata.name} has been edited, and can't be read.`, {
    id: 'journal-unreadable',
    fix: 'Fix it or delete it. It holds only the history of commands, and no operation depends on it.',
  });
}

/** Adds the entry, or updates the one with its id. Resolves to whether it is new. A corrupt trail is left unchanged. */
export async function noteInTrail(cluster: Cluster, set: SetRef, entry: TrailEntry): Promise<boolean> {
  const metadata = companionMetadata(set, 'trail');
  for (;;) {
    const found = await cluster.get(CONFIGMAPS, metadata);
    const before = entriesIn(found);
    if (!before) return true;
    const former = before.find(({ id }) => id === entry.id);
    const latest = former
      ? { ...entry, startedAt: former.startedAt, downtime: { ...former.downtime, ...entry.downtime } }
      : entry;
    const entries = [...before.filter((each) => each !== former), latest].slice(-MAX_ENTRIES);
    while (entries.length > 1 && JSON.stringify(entries).length > MAX_CHARACTERS) entries.shift();
    const next = { metadata: found?.metadata ?? metadata, data: { [TRAIL_KEY]: JSON.stringify(entries) } };
    try {
      await (found ? cluster.replace(CONFIGMAPS, next) : cluster.create(CONFIGMAPS, next));
      return !former;
    } catch (error) {
      if (!isApiError(error, 409)) throw error;
    }
  }
}
