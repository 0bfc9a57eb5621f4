import type { KubeObject } from '../model/objects.ts';
import { isApiError, type Query } from './cluster.ts';
import type { Kind } from './kinds.ts';
import { collectionPath, withQuery, type Parameters } from './paths.ts';
import type { ApiSession } from './session.ts';

export interface Page<T> {
  metadata: { resourceVersion?: string; continue?: string };
  items: T[] | null;
}

const PAGE_SIZE = 500;
const MAX_RESTARTS = 3;

export const queryPath = (kind: Kind, { namespace, labelSelector, fieldSelector }: Query, more: Parameters): string =>
  withQuery(collectionPath(kind, namespace), { labelSelector, fieldSelector, ...more });

export async function listAll<T extends KubeObject>(
  session: ApiSession,
  kind: Kind<T>,
  query: Query,
  slim: (item: T) => T,
): Promise<T[]> {
  for (let restarts = 0; ; restarts++) {
    try {
      const items: T[] = [];
      let next: string | undefined;
      do {
        const resourceVersion = query.from === 'cache' && !next ? '0' : undefined;
        const path = queryPath(kind, query, { limit: PAGE_SIZE, continue: next, resourceVersion });
        const page = await session.json<Page<T>>({ method: 'GET', path });
        for (const item of page.items ?? [])
          items.push(slim({ apiVersion: kind.apiVersion, kind: kind.kind, ...item }));
        next = page.metadata.continue;
      } while (next);
      return items;
    } catch (error) {
      // 410 means that the continue token has expired. Start again, so that all pages come from one resourceVersion.
      if (!isApiError(error, 410) || restarts === MAX_RESTARTS) throw error;
    }
  }
}
