import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { LockLost } from '../../../journal/lock.ts';
import type { TemplateRecord } from '../../../journal/record.ts';
import { isApiError } from '../../../kube/cluster.ts';
import { STATEFULSETS } from '../../../kube/kinds.ts';
import { readPods, readSet } from '../../../kube/read.ts';
import { named } from '../../../model/cluster-state.ts';
import { FIELD_MANAGER } from '../../../model/marks.ts';
import type { Pod, StatefulSet } from '../../../model/objects.ts';
import { messageOf, Problem } from '../../../model/problem.ts';
import { REPLACE } from '../../../planning/plan/owners/marks.ts';
import { predecessorOf, successorOf } from '../../../planning/plan/successor.ts';
import { isQuotaJustFull } from '../../../planning/preflight/template.ts';
import type { Run } from '../../context/run.ts';
import { ensureNamesTaken } from '../../volumes/rename.ts';
import { ensureDisowned } from './dependents.ts';
import { contentOf } from './orphan.ts';
import type { Recreator } from './recreator.ts';

// While the StatefulSet is missing, nothing replaces a pod that fails. So the code in this file ignores Ctrl-C.

const OPERATOR_TIMEOUT_MS = 30_000;
const CREATE_TIMEOUT_MS = 30_000;

export interface Recreation {
  set: StatefulSet;
  /**
   * An upper bound, counted from when the old StatefulSet was last seen. Unset if the new one already existed at our
   * first read.
   */
  absentSeconds?: number;
  /** Why the new StatefulSet was refused, if we put the old one back. */
  rejection?: string;
}

export const lostPods = ({ before }: TemplateRecord, pods: Pod[]): string[] =>
  Object.entries(before?.pods ?? {}).flatMap(([name, uid]) => {
    const metadata = named(pods, name)?.metadata;
    return metadata?.uid === uid && !metadata.deletionTimestamp ? [] : name;
  });

/** Polls very often at first, because the change usually takes a few milliseconds. Resolves to undefined on timeout. */
async function poll<T>(
  run: Run,
  reason: string,
  timeoutMs: number,
  look: () => Promise<T | undefined>,
): Promise<T | undefined> {
  const since = Date.now();
  const limit = Math.min(timeoutMs, run.settings.timeoutSeconds * 1000);
  let announced = false;
  try {
    for (;;) {
      const found = await look();
      const waited = Date.now() - since;
      if (found !== undefined || waited > limit) return found;
      if (waited > 1000 && !announced) {
        announced = true;
        run.emit({ type: 'waiting', wait: { reason }, since });
      }
      await sleep(Math.min(250, 10 + waited / 20));
    }
  } finally {
    if (announced) run.emit({ type: 'wait-over' });
  }
}

/** The API server accepts edits of a StatefulSet that is terminating. They go into the one that replaces it. */
async function carryOverEdits(run: Run, record: TemplateRecord, old: StatefulSet): Promise<void> {
  const { metadata, ...edited } = successorOf(old, run.operation.plan.template);
  if (isDeepStrictEqual(contentOf({ ...edited, metadata }), contentOf(record.manifest))) return;
  const { labels, annotations, ownerReferences } = metadata;
  const managedFields = metadata.managedFields?.filter(({ manager }) => manager !== FIELD_MANAGER);
  record.manifest = {
    ...edited,
    metadata: { ...record.manifest.metadata, labels, annotations, ownerReferences, managedFields },
  };
  // The edit may restart or remove pods. Don't report that as a failure of the replacement.
  record.before &&= { ...record.before, revision: undefined, pods: {} };
  await run.save();
  run.emit({
    type: 'note',
    message: `${run.name} was edited while it was being replaced, and the new StatefulSet includes the edit`,
  });
}

/** Removes our finalizer, unless the StatefulSet has changed since it was read as `old`. */
async function removeOurFinalizer(run: Run, old: StatefulSet): Promise<void> {
  await ensureDisowned(run, old);
  await run.update(STATEFULSETS, old.metadata, (set) => {
    const { uid, finalizers = [] } = set.metadata;
    const isUnedited = uid === old.metadata.uid && isDeepStrictEqual(contentOf(set), contentOf(old));
    return isUnedited ? { metadata: { finalizers: finalizers.filter((name) => name !== REPLACE) } } : undefined;
  });
}

/** Returns when the old StatefulSet was last seen, and what has already taken its place. */
async function awaitDeletion(
  run: Run,
  record: TemplateRecord,
  seenAt?: number,
): Promise<{ seenAt?: number; set?: StatefulSet }> {
  let finalizers: string[] = [];
  const deletion = await poll(run, 'the garbage collector to orphan the pods', Infinity, async () => {
    const askedAt = Date.now();
    const set = await readSet(run);
    if (set?.metadata.uid !== record.oldUid) return { seenAt, set };
    seenAt = askedAt;
    finalizers = set.metadata.finalizers ?? [];
    await carryOverEdits(run, record, set);
    if (finalizers.includes(REPLACE) && !finalizers.includes('orphan')) await removeOurFinalizer(run, set);
    return undefined;
  });
  if (deletion) return deletion;
  throw new Problem(
    'failed',
    `The old StatefulSet is still terminating, because of these finalizers: ${finalizers.join(', ')}.`,
  );
}

/** Stops waiting as soon as a pod is lost or a read fails. The caller then creates the StatefulSet itself. */
async function awaitOperator(run: Run, record: TemplateRecord, owner: string): Promise<StatefulSet | undefined> {
  const outcome = await poll(
    run,
    `the operator of ${owner} to recreate the StatefulSet`,
    OPERATOR_TIMEOUT_MS,
    async () => {
      const set = await readSet(run);
      return set || run.signal.aborted || lostPods(record, await readPods(run, record.manifest)).length > 0
        ? { set }
        : undefined;
    },
  ).catch(() => undefined);
  return outcome?.set;
}

async function create(run: Run, manifest: StatefulSet): Promise<StatefulSet | undefined> {
  // The journal can be edited, so the kind, name and namespace are not taken from it.
  const { apiVersion, kind } = STATEFULSETS;
  const metadata = { ...manifest.metadata, name: run.name, namespace: run.namespace };
  try {
    return await run.cluster.create(STATEFULSETS, { ...manifest, apiVersion, kind, metadata });
  } catch (error) {
    // Either our own create, whose reply was lost, or someone else's.
    if (isApiError(error, 409)) return readSet(run);
    throw error;
  }
}

/** Creates the new StatefulSet; or, if that is refused, one with the old templates. */
async function createNewOrOld(run: Run, { manifest }: TemplateRecord): Promise<Omit<Recreation, 'absentSeconds'>> {
  const former = predecessorOf(manifest, run.operation.plan.template);
  let rejection: string | undefined;
  let candidates = [manifest, former];
  try {
    // The old StatefulSet may have created a PVC at the last moment.
    const seconds = Math.min(CREATE_TIMEOUT_MS / 1000, run.settings.timeoutSeconds);
    await ensureNamesTaken(run.uninterruptible(seconds), manifest);
  } catch (error) {
    if (error instanceof LockLost || !(isApiError(error) || error instanceof Problem)) throw error;
    // A pod of the new StatefulSet could start on the wrong volume.
    [rejection, candidates] = [messageOf(error), [former]];
  }
  const result = await poll(run, 'the API server to accept the StatefulSet', CREATE_TIMEOUT_MS, async () => {
    for (const candidate of candidates) {
      try {
        const set = await create(run, candidate);
        return set && { set, rejection: candidate === former ? rejection : undefined };
      } catch (error) {
        if (!isApiError(error)) throw error;
        if (candidate === manifest) rejection = messageOf(error);
        if (isQuotaJustFull(error)) break;
      }
    }
    return undefined;
  });
  if (result) return result;
  throw new Problem('failed', 'The API server accepts neither the new StatefulSet nor the old one.', {
    clusterSaid: rejection,
  });
}

/**
 * Waits until the old StatefulSet is gone, then makes sure that a new one exists. `deletedAt` is when we deleted it.
 */
export async function recreateStatefulSet(
  run: Run,
  record: TemplateRecord,
  recreator: Recreator,
  deletedAt?: number,
): Promise<Recreation> {
  const deletion = await awaitDeletion(run, record, deletedAt);
  const made =
    deletion.set ?? (recreator.by === 'operator' ? await awaitOperator(run, record, recreator.owner) : undefined);
  const result = made ? { set: made } : await createNewOrOld(run, record);
  const since = deletion.seenAt ?? (deletion.set ? undefined : record.before?.at);
  return { ...result, absentSeconds: since === undefined ? undefined : (Date.now() - since) / 1000 };
}
