import { newHolder } from '../../journal/holder.ts';
import { acquireLock, type Lock, type SetRef } from '../../journal/lock.ts';
import { parseJournal } from '../../journal/parse.ts';
import type { Journal } from '../../journal/record.ts';
import { asCorruptBackup, emptyJournal, journalWriter, readJournalMap } from '../../journal/store.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { setKey } from '../../model/marks.ts';
import { Problem } from '../../model/problem.ts';
import { describeWorkload } from '../../model/workload.ts';
import type { PlanPrecondition } from '../../planning/read-unlocked.ts';
import type { Session } from '../../planning/session.ts';
import type { Watchdog } from './run.ts';

/** What a run can use while it holds a StatefulSet's lock. */
export interface Locked {
  lock: Lock;
  /** Its writes fail once the lock is lost. */
  cluster: Cluster;
  journal: Journal;
  save(): Promise<void>;
}

/** A watchdog, with what it needs from the code that takes the lock. */
export interface SessionWatchdog extends Watchdog {
  /** The key that signs the journal. The watchdog ignores a journal that is not signed with it. */
  readonly sealKey: string;
  /** Wraps `locked`, so that the watchdog gets permission to patch each PV and node before the run changes it. */
  attach(locked: Locked): Locked;
}

/** A session that executes a plan. It has a watchdog only when it runs on the user's machine. */
export interface EngineSession extends Session {
  watchdog?: SessionWatchdog;
}

const outdated = ({ namespace, name }: SetRef): Problem =>
  new Problem(
    'busy',
    `Another run has changed the journal of ${describeWorkload(name, namespace)} since this plan was made.`,
    {
      id: 'plan-outdated',
      fix: 'This run changed nothing. Run the command again to get a new plan.',
    },
  );

export async function underLock(
  session: EngineSession,
  basis: PlanPrecondition,
  work: (locked: Locked) => Promise<void>,
): Promise<void> {
  const { namespace, name } = basis;
  session.signal.throwIfAborted();
  const lock = await acquireLock(
    session.cluster,
    { namespace, name },
    basis.staleLease,
    newHolder(session.runner?.who),
  );
  lock.stopped.addEventListener('abort', () => session.interrupt(lock.stopped.reason as Problem));
  try {
    const configMap = await readJournalMap(session.cluster, basis);
    if (configMap?.metadata.resourceVersion !== basis.journalVersion) throw outdated(basis);
    const journal = configMap && !basis.isSpoilt ? parseJournal(configMap) : emptyJournal(basis);
    const stored = { journal, configMap: configMap && basis.isSpoilt ? asCorruptBackup(configMap) : configMap };
    const cluster = session.cluster.guarded(() => lock.guard());
    journal.epoch += 1;
    session.emit({ type: 'locked', set: setKey(namespace, name), at: Date.now() });
    const { runner, watchdog } = session;
    const locked = { lock, cluster, journal, save: journalWriter(cluster, stored, (runner ?? watchdog)?.sealKey) };
    await work(watchdog?.attach(locked) ?? locked);
  } finally {
    await lock.release();
  }
}

/**
 * For a namespace that is terminating or deleted. No Lease or journal can be created in it, and no other run can be
 * active there.
 */
export function withoutLock({ cluster }: Session, set: SetRef): Locked {
  const nothing = async (): Promise<void> => {};
  const lock = {
    identity: '',
    tookOver: false,
    lost: new AbortController().signal,
    stopped: new AbortController().signal,
    guard: nothing,
    verify: nothing,
    release: nothing,
  };
  return { lock, cluster, journal: emptyJournal(set), save: nothing };
}
