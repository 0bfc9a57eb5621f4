import type { Journal } from '../journal/record.ts';
import type { StatefulSet } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import type { JournalEntry } from './inventory/survey.ts';

/** Without what the API server sets, so that `kubectl create -f` takes it. */
function creatable({ metadata, spec }: NonNullable<Journal['savedManifest']>): StatefulSet {
  const { name, namespace, labels, annotations, ownerReferences, finalizers } = metadata;
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { name, namespace, labels, annotations, ownerReferences, finalizers },
    spec,
  };
}

export function savedManifest(entry: JournalEntry | undefined, key: string): StatefulSet {
  if (entry?.fault)
    throw new Problem('failed', entry.fault.message, { id: 'journal-unreadable', fix: entry.fault.fix });
  const manifest = entry?.journal?.savedManifest;
  if (manifest) return creatable(manifest);
  throw new Problem('failed', `No manifest of ${key} has been saved.`, {
    id: 'no-saved-manifest',
    fix: 'One is saved when an operation begins. Check the name and the namespace.',
  });
}
