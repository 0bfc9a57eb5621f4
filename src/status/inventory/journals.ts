import { parseJournal } from '../../journal/parse.ts';
import { SET_LABEL } from '../../model/marks.ts';
import { parseShape } from '../../model/object-schemas.ts';
import type { ConfigMap, StatefulSet } from '../../model/objects.ts';
import { messageOf, Problem } from '../../model/problem.ts';
import { nameFromStored, storedName } from '../../model/workload.ts';
import type { JournalEntry } from './survey.ts';

/** One tenant's broken journal must not hide everyone's status, so the error is returned and not thrown. */
export function journalEntry(configMap: ConfigMap): JournalEntry {
  const { name, namespace = '', labels } = configMap.metadata;
  const stored = labels?.[SET_LABEL] ?? name;
  const entry = { namespace, name: nameFromStored(stored), configMap: name };
  try {
    const journal = parseJournal(configMap);
    const manifest = parseShape('StatefulSet', journal.operation?.template?.manifest ?? journal.savedManifest);
    // A label has room only for the start of a long name.
    if (storedName(journal.name) === stored) entry.name = journal.name;
    return { ...entry, journal, manifest: manifest.data as StatefulSet | undefined };
  } catch (error) {
    const fix = error instanceof Problem ? error.details.fix : undefined;
    return { ...entry, fault: { message: messageOf(error), fix } };
  }
}
