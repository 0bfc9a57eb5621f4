import { readJournal } from '../../journal/store.ts';
import { isApiError } from '../../kube/cluster.ts';
import { setKey } from '../../model/marks.ts';
import { Problem } from '../../model/problem.ts';
import type { Run } from '../context/run.ts';

/**
 * A run records its operation before it annotates a node, and closes it afterwards. So an annotation without an open
 * operation is stale.
 */
async function isDead({ cluster }: Run, holder: string): Promise<boolean> {
  const [, namespace, name] = /^([-a-z0-9]+)\/([-a-z0-9.]+)$/.exec(holder) ?? [];
  if (!namespace || !name) return false;
  try {
    return (await readJournal(cluster, { namespace, name })).journal.operation === undefined;
  } catch (error) {
    if (isApiError(error, 403) || (error instanceof Problem && error.kind === 'refused')) return false;
    throw error;
  }
}

/** The other holders in a node's annotation that no run will ever remove, such as one whose namespace was deleted. */
export async function staleHoldersAmong(run: Run, holders: string[]): Promise<string[]> {
  const others = [...new Set(holders)].filter((holder) => holder !== setKey(run.namespace, run.name));
  const verdicts = await Promise.all(others.map((holder) => isDead(run, holder)));
  return others.filter((_, index) => verdicts[index]);
}
