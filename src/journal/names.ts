import { JOURNAL_PREFIX, MANAGED_BY, MANAGED_BY_SELECTOR, ROLE_LABEL, SET_LABEL } from '../model/marks.ts';
import type { Metadata } from '../model/objects.ts';
import { storedName } from '../model/workload.ts';

export const JOURNAL_KEY = 'journal.json';
/** In `binaryData`: the journal's bulky values. */
export const PACKED_KEY = 'packed.json.br';
/**
 * Where `abandon` saves the two keys above if the journal is corrupt. These key names are stored, and must not change.
 */
export const CORRUPT_KEY = 'spoilt.txt';
export const CORRUPT_PACKED_KEY = 'spoilt.json.br';
export const JOURNAL_SELECTOR = `${MANAGED_BY_SELECTOR},${ROLE_LABEL}=journal`;

/** The name of a StatefulSet's journal, and of its lock. */
export const journalName = (set: string): string => JOURNAL_PREFIX + storedName(set);

export const journalMetadata = (namespace: string, set: string): Metadata => ({
  namespace,
  name: journalName(set),
  labels: { ...MANAGED_BY, [SET_LABEL]: storedName(set), [ROLE_LABEL]: 'journal' },
});

/**
 * The metadata of the ConfigMaps that accompany the journal. Their prefix differs from a journal's, so names can't
 * collide.
 */
export const companionMetadata = (set: { namespace: string; name: string }, role: 'trail' | 'progress'): Metadata => ({
  namespace: set.namespace,
  name: `sts-storage.${role}.${storedName(set.name)}`,
  labels: { ...MANAGED_BY, [SET_LABEL]: storedName(set.name), [ROLE_LABEL]: role },
});
