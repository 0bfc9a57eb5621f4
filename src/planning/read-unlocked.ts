import { awaitUnlocked, readHolder, type SetRef } from '../journal/lock.ts';
import type { Journal } from '../journal/record.ts';
import { readJournal } from '../journal/store.ts';
import type { Lease } from '../model/objects.ts';
import type { Session } from './session.ts';

/** A StatefulSet's journal and lock at planning time. The plan is executed only if they haven't changed. */
export interface PlanPrecondition extends SetRef {
  journalVersion?: string;
  /** The Lease of a lock holder that has died. */
  staleLease?: Lease;
  /** The journal is corrupt, and will be replaced with an empty one. */
  isSpoilt?: boolean;
}

export interface JournalAtPlanning {
  journal: Journal;
  basis: PlanPrecondition;
  /** Set only in a preview: another process is working on the StatefulSet. */
  isBusy?: boolean;
}

/** Throws if another process is at work on the StatefulSet. */
export async function readUnlocked(session: Session, { namespace, name }: SetRef): Promise<JournalAtPlanning> {
  const staleLease = await awaitUnlocked(session.cluster, { namespace, name }, session);
  const { journal, configMap } = await readJournal(session.cluster, { namespace, name });
  const isBusy = session.isPreview && (await readHolder(session.cluster, { namespace, name })) !== undefined;
  return {
    journal,
    basis: { namespace, name, staleLease, journalVersion: configMap?.metadata.resourceVersion },
    isBusy,
  };
}
