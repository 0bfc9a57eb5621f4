import { setTimeout as sleep } from 'node:timers/promises';
import { newId } from '../../journal/history.ts';
import { noteInTrail, type TrailEntry } from '../../journal/trail.ts';
import { asProblem } from '../../kube/as-problem.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { EVENTS } from '../../kube/kinds.ts';
import { objectKindOf } from '../../kube/read.ts';
import { downtimeText, historyText } from '../../model/change-text.ts';
import { formatDuration } from '../../model/duration.ts';
import type { RunEvent } from '../../model/events.ts';
import { FIELD_MANAGER } from '../../model/marks.ts';
import type { SetResult } from '../../model/outcome.ts';
import { objectNameOf, storedName } from '../../model/workload.ts';
import type { EngineSession } from '../context/under-lock.ts';
import { whoIs, type Actor } from './actor.ts';

/** Events and history are written in the background. At the end, the command waits at most this long for them. */
const LONGEST_FLUSH_MS = 3000;
const LONGEST_MESSAGE = 1000;

const WATCHDOG_WARNING = 'WatchdogWarning';

const END_REASONS: Record<string, string> = {
  done: 'OperationDone',
  waiting: 'OperationWaiting',
  interrupted: 'OperationStopped',
  failed: 'OperationFailed',
};

/** A watchdog is both the command and the one who runs it. */
const commandAndActor = (entry: TrailEntry): string =>
  entry.command === 'watchdog' ? entry.command : `${entry.command} by ${whoIs(entry)}`;

/** Writes one command's Events and history entry for one StatefulSet, in order. Errors are ignored. */
class Trail {
  readonly #cluster: Cluster;
  readonly #result: SetResult;
  readonly #entry: TrailEntry;
  /** The downtime that earlier commands of the same operation had caused. */
  readonly #before: Map<string, number>;
  #queue?: Promise<unknown>;

  constructor(cluster: Cluster, actor: Actor, operation: string | undefined, result: SetResult) {
    this.#cluster = cluster;
    this.#result = result;
    this.#before = new Map(result.replicas.map(({ name, downtimeSeconds }) => [name, downtimeSeconds]));
    const change = historyText(result);
    this.#entry = {
      ...actor,
      operation,
      change,
      window: result.terms?.window,
      startedAt: new Date().toISOString(),
      downtime: {},
    };
  }

  hear(event: RunEvent): void {
    const entry = this.#entry;
    if (event.type === 'locked') {
      this.#later(async () => {
        const isNew = await this.#store().catch(() => true);
        const runner = entry.runner ? `, run by the Job ${entry.runner}` : '';
        const message = `${commandAndActor(entry)}${runner}${entry.change && `: ${entry.change}`}`;
        await this.#announce(isNew ? 'OperationStarted' : 'OperationResumed', message);
      });
    }
    // A watchdog has no terminal and its log is deleted with its pod, so its warnings become Events.
    if (event.type === 'finding' && entry.command === 'watchdog')
      this.#later(() => this.#announce(WATCHDOG_WARNING, event.finding.message));
    if (event.type === 'down')
      this.#later(() => this.#announce('ReplicaStopped', `${event.replica} is down for its turn`));
    if (event.type === 'up') {
      this.#noteDowntime(event.replica, event.downtimeSeconds);
      const message = `${event.replica} is back after ${formatDuration(entry.downtime[event.replica] ?? 0)}`;
      this.#later(() => this.#announce('ReplicaBack', message));
      this.#later(() => this.#store());
    }
  }

  async end(ending: Pick<TrailEntry, 'outcome' | 'failure'>): Promise<void> {
    if (!this.#queue) return;
    const entry = Object.assign(this.#entry, ending, { finishedAt: new Date().toISOString() });
    for (const { name, downtimeSeconds } of this.#result.replicas) this.#noteDowntime(name, downtimeSeconds);
    const downtime = downtimeText(entry.downtime);
    const words = [
      `${commandAndActor(entry)}: ${entry.outcome}.`,
      entry.failure?.message,
      downtime && `Downtime: ${downtime}`,
    ];
    this.#later(() => this.#store());
    this.#later(() =>
      this.#announce(END_REASONS[entry.outcome ?? ''] ?? 'OperationDone', words.filter(Boolean).join(' ')),
    );
    await Promise.race([this.#queue, sleep(LONGEST_FLUSH_MS, undefined, { ref: false })]);
  }

  #noteDowntime(replica: string, total: number): void {
    const seconds = Math.round((total - (this.#before.get(replica) ?? 0)) * 1000) / 1000;
    if (seconds > 0) this.#entry.downtime[replica] = seconds;
  }

  #later(work: () => Promise<unknown>): void {
    this.#queue = (this.#queue ?? Promise.resolve()).then(work).catch(() => {});
  }

  #store(): Promise<boolean> {
    return noteInTrail(this.#cluster, this.#result, this.#entry);
  }

  /**
   * Reads the UID each time: `kubectl describe` finds Events by UID, which changes when the StatefulSet is recreated.
   */
  async #announce(reason: string, message: string): Promise<void> {
    const { namespace } = this.#result;
    const [name, objectKind] = [objectNameOf(this.#result.name), objectKindOf(this.#result.name)];
    const { apiVersion, kind } = objectKind;
    const uid = (await this.#cluster.get(objectKind, { namespace, name }))?.metadata.uid;
    const now = new Date().toISOString();
    await this.#cluster.create(EVENTS, {
      // Event timestamps are whole seconds, so the name keeps the order within a second.
      metadata: { namespace, name: `${storedName(this.#result.name)}.${Date.now().toString(16)}${newId()}` },
      involvedObject: { apiVersion, kind, namespace, name, uid },
      type: [END_REASONS.failed, WATCHDOG_WARNING].includes(reason) ? 'Warning' : 'Normal',
      reason,
      message: message.slice(0, LONGEST_MESSAGE),
      source: { component: FIELD_MANAGER },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    });
  }
}

/** Runs `work` on one StatefulSet, and records it in Events and in the history from the moment the lock is taken. */
export async function withTrail(
  session: EngineSession,
  { actor, operationId, result }: { actor: Actor; operationId?: string; result: SetResult },
  work: (session: EngineSession) => Promise<void>,
): Promise<void> {
  const trail = new Trail(session.cluster, actor, operationId, result);
  const emit = (event: RunEvent): void => {
    trail.hear(event);
    session.emit(event);
  };
  try {
    await work({ ...session, emit });
  } catch (error) {
    const { kind, message, details } = asProblem(error);
    const failure = { id: details.id ?? kind, message: message.slice(0, LONGEST_MESSAGE) };
    await trail.end({ outcome: kind === 'interrupted' ? kind : 'failed', failure });
    throw error;
  }
  await trail.end({ outcome: result.outcome });
}
