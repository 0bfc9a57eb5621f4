import { setTimeout as sleep } from 'node:timers/promises';
import { successionsIn } from '../../journal/history.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { asProblem } from '../../kube/as-problem.ts';
import { pluginCommand } from '../../model/command-line.ts';
import type { RunEventBody } from '../../model/events.ts';
import { setKey } from '../../model/marks.ts';
import type { SetResult } from '../../model/outcome.ts';
import { Problem } from '../../model/problem.ts';
import { splitOrdinal } from '../../model/replicas.ts';
import { count, listOf } from '../../model/wording.ts';
import { describeDisposals, type Disposal } from '../../planning/plan/cleanup.ts';
import { addressOf } from '../../planning/session.ts';
import type { WorkOrderTo } from '../../planning/submission.ts';
import { underLock, type EngineSession, type Locked } from '../context/under-lock.ts';
import { updateWith } from '../context/updating.ts';
import { untilWith } from '../context/waiting.ts';
import { dispose, type CleanupContext } from '../volumes/dispose.ts';

async function disposeAll(
  session: EngineSession,
  { cluster, lock, journal }: Locked,
  disposals: Disposal[],
  result: SetResult,
): Promise<void> {
  const { namespace, name } = journal;
  const emit = (event: RunEventBody): void => session.emit({ ...event, set: setKey(namespace, name), at: Date.now() });
  const changes = { count: () => 0, after: (_: number, milliseconds: number) => sleep(milliseconds) };
  const signal = AbortSignal.any([session.signal, lock.lost]);
  const until = untilWith({ changes, signal, timeoutSeconds: settingsFrom(session.given).timeoutSeconds, emit });
  const update = updateWith(cluster, { lock, epoch: journal.epoch });
  const context: CleanupContext = { cluster, namespace, name, until, update, successions: successionsIn(journal) };

  const gone: Disposal[] = [];
  // A PVC that the pod template mounts by name has no ordinal, so it gets a row of its own.
  const rowOf = ({ claimName }: Disposal): string =>
    splitOrdinal(claimName)?.prefix.endsWith(`-${name}`) ? `${name}-${claimName.split('-').at(-1)}` : claimName;
  for (const [replica, own] of Map.groupBy(disposals, rowOf)) {
    emit({ type: 'step', replica, step: 'deleting' });
    for (const disposal of own) {
      signal.throwIfAborted();
      await dispose(context, replica, disposal);
      gone.push(disposal);
      Object.assign(result, describeDisposals(gone));
    }
    const kinds = Map.groupBy(own, ({ snapshot }) => (snapshot ? 'snapshot' : 'volume'));
    const detail = `${listOf([...kinds].map(([noun, { length }]) => count(length, noun)))} deleted`;
    emit({ type: 'step', replica, step: 'done', detail });
  }
  result.outcome = 'done';
}

export async function cleanUp(
  session: EngineSession,
  { basis, wish, disposals }: WorkOrderTo<'clean-up'>,
  result: SetResult,
): Promise<void> {
  // From now on the result lists what has been deleted, not what was planned, even if taking the lock fails.
  Object.assign(result, describeDisposals([]));
  try {
    await underLock(session, basis, (locked) => disposeAll(session, locked, disposals, result));
  } catch (error) {
    const { kind, message, details } = asProblem(error);
    const age = wish.olderThanSeconds === undefined ? [] : ['--older-than', `${wish.olderThanSeconds}s`];
    const accepted = (session.given.accept ?? []).flatMap((id) => ['--accept', id]);
    const flags = [...(wish.leftovers ? ['--leftovers'] : age), ...accepted];
    const again = pluginCommand(addressOf(session, basis.namespace), 'cleanup', basis.name, ...flags);
    const fix = `${details.fix ?? ''} To continue:\n${again}`.trim();
    throw new Problem(kind, message, { ...details, data: 'No PV that a replica uses was changed.', fix });
  }
}
