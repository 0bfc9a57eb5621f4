import { isApiError, type Cluster } from '../kube/cluster.ts';
import { CONFIGMAPS } from '../kube/kinds.ts';
import type { ConfigMap } from '../model/objects.ts';
import { LockLost, type SetRef } from './lock.ts';
import { JOURNAL_KEY, journalMetadata, PACKED_KEY, CORRUPT_KEY, CORRUPT_PACKED_KEY } from './names.ts';
import { bytesIn, packer, type Packed } from './packing.ts';
import { parseJournal } from './parse.ts';
import { JOURNAL_VERSION, type Journal } from './record.ts';
import { neededForRollback } from './rollback-target.ts';
import { sealOn } from './seal.ts';

export const HISTORY_LENGTH = 5;
/**
 * The size above which old history is dropped. Every save sends the whole journal, several times while a replica is
 * down.
 */
const TRIM_ABOVE_BYTES = 250_000;

export interface StoredJournal {
  journal: Journal;
  /** Absent until the first operation. */
  configMap?: ConfigMap;
}

export const emptyJournal = ({ namespace, name }: SetRef): Journal => ({
  version: JOURNAL_VERSION,
  namespace,
  name,
  epoch: 0,
  history: [],
});

export const readJournalMap = (cluster: Cluster, { namespace, name }: SetRef): Promise<ConfigMap | undefined> =>
  cluster.get(CONFIGMAPS, journalMetadata(namespace, name));

export async function readJournal(cluster: Cluster, set: SetRef): Promise<StoredJournal> {
  const configMap = await readJournalMap(cluster, set);
  return { journal: configMap ? parseJournal(configMap, cluster.connectionFlags) : emptyJournal(set), configMap };
}

/** Drops from the history what isn't needed, for as long as it is too long or too large. */
export function trimAndPack(journal: Journal, pack = packer()): Packed {
  const { history, operation, parked } = journal;
  const needed = [...neededForRollback(journal), parked?.plan.undoes?.id, operation ? undefined : history.at(-1)?.id];
  for (;;) {
    const packed = pack(journal);
    const oldest = history.findIndex(({ id }) => !needed.includes(id));
    if (oldest < 0 || (history.length <= HISTORY_LENGTH && bytesIn(packed) < TRIM_ABOVE_BYTES)) return packed;
    history.splice(oldest, 1);
  }
}

/**
 * A journal that was corrupted during the run counts as epoch 0, so it is overwritten: our copy is intact, and a
 * stopped replica may be waiting for the save.
 */
function epochOf(configMap: ConfigMap): number {
  try {
    return parseJournal(configMap).epoch;
  } catch {
    return 0;
  }
}

const holds = (stored: Packed | undefined, { data, binaryData }: Packed): boolean =>
  stored?.data?.[JOURNAL_KEY] === data?.[JOURNAL_KEY] && stored?.binaryData?.[PACKED_KEY] === binaryData?.[PACKED_KEY];

/** Moves a corrupt journal's content to backup keys. It may have the only manifest of a StatefulSet that is missing. */
export function asCorruptBackup({ data, binaryData, ...configMap }: ConfigMap): ConfigMap {
  const packed = binaryData?.[PACKED_KEY];
  return {
    ...configMap,
    data: { [CORRUPT_KEY]: data?.[JOURNAL_KEY] ?? '' },
    binaryData: packed === undefined ? undefined : { [CORRUPT_PACKED_KEY]: packed },
  };
}

/** Returns the function that stores `journal` as it is then. Calls queue up, and never overwrite a later epoch. */
export function journalWriter(
  cluster: Cluster,
  { journal, configMap }: StoredJournal,
  sealKey?: string,
): () => Promise<void> {
  const metadata = journalMetadata(journal.namespace, journal.name);
  const pack = packer();
  let stored = configMap;

  function sealed(next: ConfigMap): ConfigMap {
    if (!sealKey) return next;
    const annotations = { ...next.metadata.annotations, ...sealOn(next, sealKey) };
    return { ...next, metadata: { ...next.metadata, annotations } };
  }

  async function write(): Promise<void> {
    const packed = trimAndPack(journal, pack);
    // The backup of a corrupt journal stays in the ConfigMap until an operation begins.
    const isBlank = !journal.operation && journal.history.length === 0;
    const content = isBlank
      ? { binaryData: configMap?.binaryData, data: { ...configMap?.data, ...packed.data } }
      : packed;
    while (!holds(stored, content)) {
      try {
        const next = sealed({ metadata: stored?.metadata ?? metadata, ...content });
        stored = await (stored ? cluster.replace(CONFIGMAPS, next) : cluster.create(CONFIGMAPS, next));
      } catch (error) {
        if (!isApiError(error, 409) && !(stored && isApiError(error, 404))) throw error;
        const found = await cluster.get(CONFIGMAPS, metadata);
        if (found && epochOf(found) > journal.epoch) throw new LockLost(journal);
        stored = found;
      }
    }
  }

  let queue = Promise.resolve();
  return () => (queue = queue.then(write, write));
}
