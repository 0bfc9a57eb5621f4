import type { Cluster } from '../cluster/cluster.ts';
import { acquireLock, awaitUnlocked, type Lock, type SetRef } from '../journal/lock.ts';
import type { Journal } from '../journal/record.ts';
import { journalWriter, readJournal, type StoredJournal } from '../journal/store.ts';
import type { Lease } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import type { Session } from './session.ts';

/** A StatefulSet's journal and lock, as they were when we planned. */
export interface Seen extends StoredJournal {
  abandoned?: Lease;
}

/** The time for which we hold a StatefulSet's lock. */
export interface Locked {
  lock: Lock;
  /** Writes only while the lock is ours. */
  cluster: Cluster;
  journal: Journal;
  save(): Promise<void>;
}

/** Throws if another process is at work on the StatefulSet. */
export async function readUnlocked(session: Session, set: SetRef): Promise<Seen> {
  const abandoned = await awaitUnlocked(session.cluster, set, session);
  return { ...(await readJournal(session.cluster, set)), abandoned };
}

export async function underLock(session: Session, seen: Seen, work: (locked: Locked) => Promise<void>): Promise<void> {
  const { namespace, name } = seen.journal;
  session.signal.throwIfAborted();
  const lock = await acquireLock(session.cluster, { namespace, name }, seen.abandoned);
  try {
    const stored = await readJournal(session.cluster, { namespace, name });
    if (stored.configMap?.metadata.resourceVersion !== seen.configMap?.metadata.resourceVersion) {
      throw new Problem('busy', `Someone else has worked on ${namespace}/${name} since this plan was made.`, {
        id: 'plan-outdated',
        fix: 'Nothing was changed here. Give the command again, for a fresh plan.',
      });
    }
    const cluster = session.cluster.guarded(() => lock.guard());
    stored.journal.epoch += 1;
    await work({ lock, cluster, journal: stored.journal, save: journalWriter(cluster, stored) });
  } finally {
    await lock.release();
  }
}
