import { isApiError, type Cluster, type Query } from '../../../kube/cluster.ts';
import type { Kind } from '../../../kube/kinds.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import type { KubeObject } from '../../../model/objects.ts';
import type { SurveyedKind, Survey } from '../survey.ts';
import { withoutUnusedFields } from './slim.ts';

/** Reads what it is allowed to, and notes the rest in the survey. */
export interface Reader {
  /** Objects that fail `keep` are dropped page by page, to bound memory. */
  list<T extends KubeObject>(kind: Kind<T>, query?: Query, keep?: (object: T) => boolean): Promise<T[]>;
  getEach<T extends KubeObject>(kind: Kind<T>, names: (string | undefined)[], namespace?: string): Promise<T[]>;
}

export function readerFor(cluster: Cluster, unread: Survey['unread']): Reader {
  function note(kind: Kind, error: unknown): never[] {
    if (!isApiError(error, 403)) throw error;
    unread.set(kind.plural as SurveyedKind, 'forbidden');
    return [];
  }
  return {
    async list<T extends KubeObject>(kind: Kind<T>, query?: Query, keep?: (object: T) => boolean) {
      const dropped = { metadata: { name: '' } } as T;
      const slim = (object: T): T => (!keep || keep(object) ? withoutUnusedFields(object) : dropped);
      const all = await cluster.list(kind, query, slim).catch((error) => note(kind, error));
      return all.filter((object) => object !== dropped);
    },
    async getEach<T extends KubeObject>(kind: Kind<T>, names: (string | undefined)[], namespace?: string) {
      const found = await inParallel([...new Set(names)], REQUESTS_AT_ONCE, async (name) => {
        if (!name || unread.has(kind.plural as SurveyedKind)) return undefined;
        return cluster.get(kind, { name, namespace }).catch((error) => void note(kind, error));
      });
      return found.filter((object) => object !== undefined).map(withoutUnusedFields);
    },
  };
}

/** Each object once, as the last list has it. */
export const merged = <T extends KubeObject>(...lists: T[][]): T[] => [
  ...new Map(lists.flat().map((object) => [object.metadata.uid, object])).values(),
];
