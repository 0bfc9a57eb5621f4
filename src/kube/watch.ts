import type { Readable } from 'node:stream';
import type { KubeObject } from '../model/objects.ts';
import { messageOf } from '../model/problem.ts';
import { isApiError, type OnChange, type Query } from './cluster.ts';
import type { Kind } from './kinds.ts';
import { queryPath, type Page } from './list.ts';
import { backOffSeconds } from './retry.ts';
import { pause, type ApiSession } from './session.ts';

type WatchEvent<T> = { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T } | { type: 'ERROR' };

/** The server ends each watch after this long, so a longer silence means a dead connection. */
const WATCH_SECONDS = 45;

/**
 * Never rejects. If the watch keeps failing, as when it is forbidden, each retry calls `onChange`, so the caller polls.
 */
export async function watchChanges<T extends KubeObject>(
  session: ApiSession,
  kind: Kind<T>,
  query: Query,
  onChange: OnChange<T>,
  until: AbortSignal,
): Promise<void> {
  const signal = AbortSignal.any([until, session.closed]);
  const limits = { silenceSeconds: WATCH_SECONDS + 10, signal };
  let resourceVersion: string | undefined;
  let failures = 0;

  const notify: OnChange<T> = (object, isGone) => {
    try {
      if (!signal.aborted) onChange(object, isGone);
    } catch (error) {
      session.log.say(`Warning: a change to ${kind.plural} could not be handled: ${messageOf(error)}`);
    }
  };

  async function findPresent(): Promise<void> {
    const path = queryPath(kind, query, { limit: 1 });
    const read = async (body: Readable): Promise<Page<T>> => JSON.parse((await body.toArray()).join(''));
    const outcome = await session.attempt({ method: 'GET', path }, read, limits);
    if ('value' in outcome) resourceVersion = outcome.value.metadata?.resourceVersion;
    notify();
  }

  async function follow(body: Readable): Promise<void> {
    for await (const line of linesOf(body)) {
      const event = JSON.parse(line) as WatchEvent<T>;
      resourceVersion = event.type === 'ERROR' ? undefined : event.object.metadata.resourceVersion;
      if (event.type === 'ERROR') return;
      failures = 0;
      if (event.type !== 'BOOKMARK') notify(event.object, event.type === 'DELETED');
    }
  }

  while (!signal.aborted) {
    if (!resourceVersion) await findPresent();
    if (resourceVersion) {
      const parameters = { watch: 'true', allowWatchBookmarks: 'true', timeoutSeconds: WATCH_SECONDS, resourceVersion };
      const outcome = await session.attempt(
        { method: 'GET', path: queryPath(kind, query, parameters) },
        follow,
        limits,
      );
      if ('error' in outcome && isApiError(outcome.error)) resourceVersion = undefined;
    }
    await pause(backOffSeconds(++failures), signal);
  }
}

async function* linesOf(body: Readable): AsyncGenerator<string> {
  let partial = '';
  for await (const chunk of body) {
    const lines = (partial + chunk).split('\n');
    partial = lines.pop() ?? '';
    yield* lines.filter(Boolean);
  }
}
