import { holderOf } from '../journal/lease.ts';
import type { SetRef } from '../journal/lock.ts';
import { companionMetadata, journalMetadata } from '../journal/names.ts';
import type { Operation } from '../journal/record.ts';
import { reportIn, type RunnerReport } from '../journal/run-report.ts';
import { readJournal } from '../journal/store.ts';
import { readTrail, type TrailEntry } from '../journal/trail.ts';
import type { Cluster } from '../kube/cluster.ts';
import { CONFIGMAPS, LEASES } from '../kube/kinds.ts';
import { unlessForbidden } from '../kube/read.ts';
import type { Plan } from '../model/plan.ts';
import { isPending } from './detached-run.ts';

/** An entry that comes from the journal has `plan` in place of `change`. */
export type HistoryEntry = TrailEntry & { outcome: string; plan?: Plan };

function entryOf({
  id,
  goal,
  plan,
  state,
  startedAt,
  finishedAt,
  startedBy,
  replicas,
  window,
}: Operation): TrailEntry & { plan: Plan } {
  const downtime = Object.entries(replicas).flatMap(([name, { downtimeSeconds }]) =>
    downtimeSeconds ? [[name, downtimeSeconds] as const] : [],
  );
  const outcome = state === 'running' ? undefined : state === 'prepared' ? 'waiting' : state;
  const times = { startedAt, finishedAt };
  return {
    id,
    operation: id,
    command: goal.command,
    change: '',
    plan,
    window,
    by: startedBy,
    ...times,
    outcome,
    downtime: Object.fromEntries(downtime),
  };
}

/** For a StatefulSet that is still in the queue of a detached run, which has recorded nothing for it yet. */
const entryOfRun = ({ id, command, at, before }: RunnerReport): TrailEntry & { plan?: Plan } => ({
  id,
  command,
  change: '',
  plan: before.plan,
  window: before.terms?.window,
  by: `the detached run ${id}`,
  startedAt: (new Date(at).toJSON() as string | null) ?? '',
  downtime: {},
});

/** The audit trail, oldest first. Operations that are only in the journal are added: their user may not write the trail. */
export async function readHistory(cluster: Cluster, set: SetRef): Promise<HistoryEntry[]> {
  const [trail, { journal }, lease, progress] = await Promise.all([
    readTrail(cluster, set),
    readJournal(cluster, set),
    unlessForbidden(cluster.get(LEASES, journalMetadata(set.namespace, set.name))),
    cluster.get(CONFIGMAPS, companionMetadata(set, 'progress')),
  ]);
  const onlyInJournal = [...journal.history, journal.parked ?? [], journal.operation ?? []]
    .flat()
    .filter(({ id }) => !trail.some(({ operation }) => operation === id));
  const entries = [...onlyInJournal.map(entryOf), ...trail].sort((a, b) => a.startedAt.localeCompare(b.startedAt));
  const running = holderOf(lease, Date.now()) && entries.at(-1);
  const recorded = entries.map((entry) => ({
    ...entry,
    outcome: entry.outcome ?? (entry === running ? 'running' : 'died'),
  }));
  const report = progress && reportIn(progress);
  if (!report || report.phase === 'running' || !isPending(report, journal, Date.now())) return recorded;
  const own = recorded.find(({ id }) => id === report.id);
  return [
    ...recorded.filter((entry) => entry !== own),
    { ...(own ?? entryOfRun(report)), outcome: 'queued', finishedAt: undefined },
  ];
}
