import { isDeepStrictEqual } from 'node:util';
import type { TemplateRecord } from '../../../journal/record.ts';
import { isApiError } from '../../../kube/cluster.ts';
import { STATEFULSETS } from '../../../kube/kinds.ts';
import { readSet } from '../../../kube/read.ts';
import type { StatefulSet } from '../../../model/objects.ts';
import { REPLACE } from '../../../planning/plan/owners/marks.ts';
import { successorOf } from '../../../planning/plan/successor.ts';
import type { Run } from '../../context/run.ts';

const ATTEMPTS = 10;

/** Converts to JSON and back, like the journal's copy, so that an undefined field equals a missing one. */
export const contentOf = ({ spec, metadata: { labels, annotations, ownerReferences } }: StatefulSet): unknown =>
  JSON.parse(JSON.stringify({ spec, labels, annotations, ownerReferences }));

export const isIntact = (set: StatefulSet | undefined, record: TemplateRecord): set is StatefulSet =>
  set?.metadata.uid === record.oldUid && !set.metadata.deletionTimestamp;

/**
 * Deletes the StatefulSet and leaves its pods, on condition that nobody has edited it since it was journaled.
 * Other finalizers are removed first: they would block the delete, or make their controllers delete related resources.
 * Our own finalizer keeps the StatefulSet until no PVC has an ownerReference to it and its last state is journaled.
 */
export async function orphan(run: Run, journaled: StatefulSet, record: TemplateRecord): Promise<'deleted' | 'edited'> {
  const finalizers = [REPLACE];
  const known = [...(journaled.metadata.finalizers ?? []), REPLACE];
  let sent = false;

  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const set = await readSet(run);
    // After a lost reply, our own delete looks like a conflict.
    if (!isIntact(set, record)) return sent ? 'deleted' : 'edited';
    const present = set.metadata.finalizers ?? [];
    if (!isDeepStrictEqual(contentOf(set), contentOf(journaled))) return 'edited';
    if (present.some((name) => !known.includes(name))) return 'edited';
    try {
      const { uid, resourceVersion } = set.metadata;
      const ready = isDeepStrictEqual(present, finalizers)
        ? set
        : await run.cluster.patch(STATEFULSETS, set.metadata, { metadata: { resourceVersion, finalizers } });
      sent = true;
      await run.cluster.remove(STATEFULSETS, set.metadata, {
        propagation: 'Orphan',
        uid,
        resourceVersion: ready.metadata.resourceVersion,
      });
      return 'deleted';
    } catch (error) {
      if (!isApiError(error, 404, 409)) throw error;
    }
  }
  return isIntact(await readSet(run), record) ? 'edited' : 'deleted';
}

/** Undoes what `orphan` did to a StatefulSet that it didn't get to delete. */
export async function ensureFinalizersBack(run: Run, { oldUid, manifest }: TemplateRecord): Promise<void> {
  await run.update(STATEFULSETS, { namespace: run.namespace, name: run.name }, ({ metadata }) => {
    const present = metadata.finalizers ?? [];
    // Finalizers can't be added to an object that is being deleted.
    const saved = metadata.deletionTimestamp ? [] : (manifest.metadata.finalizers ?? []);
    const finalizers = [...new Set([...saved, ...present])].filter((name) => name !== REPLACE);
    return metadata.uid !== oldUid || isDeepStrictEqual(present, finalizers) ? undefined : { metadata: { finalizers } };
  });

  // Restoring the finalizers made us their field manager. If nothing else was edited, restore the saved managedFields.
  await run.update(STATEFULSETS, manifest.metadata, (set) => {
    const { managedFields } = manifest.metadata;
    const successor = successorOf(set, run.operation.plan.template);
    const isUnedited = set.metadata.uid === oldUid && isDeepStrictEqual(contentOf(successor), contentOf(manifest));
    const isStale = !isDeepStrictEqual(set.metadata.managedFields, managedFields);
    return managedFields && isUnedited && isStale ? { metadata: { managedFields } } : undefined;
  });
}
