import type { Cluster } from '../cluster/cluster.ts';
import { LEASES } from '../cluster/kinds.ts';
import { unlessForbidden } from '../inventory/read.ts';
import { holderOf } from '../journal/lease.ts';
import type { SetRef } from '../journal/lock.ts';
import { journalMetadata } from '../journal/names.ts';
import type { Operation } from '../journal/record.ts';
import { readJournal } from '../journal/store.ts';
import { readTrail, type TrailEntry } from '../journal/trail.ts';
import type { Plan } from '../plan/plan.ts';

/** `plan` stands for `change` in an entry that only the journal has. */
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
    by: startedBy,
    ...times,
    outcome,
    downtime: Object.fromEntries(downtime),
  };
}

/** The trail, oldest first, with the journal's operations that it lacks, as those of a user who may not write it. */
export async function readHistory(cluster: Cluster, set: SetRef): Promise<HistoryEntry[]> {
  const [trail, { journal }, lease] = await Promise.all([
    readTrail(cluster, set),
    readJournal(cluster, set),
    unlessForbidden(cluster.get(LEASES, journalMetadata(set.namespace, set.name))),
  ]);
  const untold = [...journal.history, journal.parked ?? [], journal.operation ?? []]
    .flat()
    .filter(({ id }) => !trail.some(({ operation }) => operation === id));
  const entries = [...untold.map(entryOf), ...trail].sort((a, b) => a.startedAt.localeCompare(b.startedAt));
  const running = holderOf(lease, Date.now()) && entries.at(-1);
  return entries.map((entry) => ({ ...entry, outcome: entry.outcome ?? (entry === running ? 'running' : 'died') }));
}
