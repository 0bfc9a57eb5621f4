import { isApiError } from '../../kube/cluster.ts';
import { NODES } from '../../kube/kinds.ts';
import { namesOf } from '../../model/cluster-state.ts';
import { pluginCommand } from '../../model/command-line.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import { GUARD_KEYS, GUARDED_BY, guardOf, setKey, type Guard } from '../../model/marks.ts';
import type { Node } from '../../model/objects.ts';
import { guardedNodesOf } from '../../model/plan.ts';
import { listOf } from '../../model/wording.ts';
import type { Run } from '../context/run.ts';
import { staleHoldersAmong } from './holders.ts';

function guardPatch(node: Node, holder: string): object | undefined {
  const { holders, keys } = guardOf(node);
  if (holders.includes(holder)) return undefined;
  const added = GUARD_KEYS.filter((key) => node.metadata.annotations?.[key] === undefined);
  const guard: Guard = { holders: [...holders, holder], keys: [...new Set([...keys, ...added])] };
  const guards = Object.fromEntries(added.map((key) => [key, 'true']));
  return { metadata: { annotations: { ...guards, [GUARDED_BY]: JSON.stringify(guard) } } };
}

function unguardPatch(node: Node, leaving: string[]): object | undefined {
  const { holders, keys } = guardOf(node);
  const others = holders.filter((each) => !leaving.includes(each));
  if (others.length === holders.length) return undefined;
  if (others.length > 0)
    return { metadata: { annotations: { [GUARDED_BY]: JSON.stringify({ holders: others, keys }) } } };
  return { metadata: { annotations: Object.fromEntries([GUARDED_BY, ...keys].map((key) => [key, null])) } };
}

/** Annotates the nodes that replicas leave or move to, so that autoscalers don't remove them while they look empty. */
export async function ensureGuarded(run: Run): Promise<void> {
  const nodes = guardedNodesOf(run.operation.plan);
  if (nodes.length === 0) return;
  run.operation.guards = true;
  await run.save();
  const holder = setKey(run.namespace, run.name);
  try {
    await inParallel(nodes, REQUESTS_AT_ONCE, (name) =>
      run.update(NODES, { name }, (node) => guardPatch(node, holder)),
    );
  } catch (error) {
    // An admission policy can refuse with any of these codes.
    if (!isApiError(error, 400, 403, 422)) throw error;
    const message = `You may not patch nodes, so Karpenter or cluster-autoscaler could remove a node that this run needs: ${error.message}`;
    run.emit({ type: 'finding', finding: { id: 'permission', severity: 'warning', message, fix: '' } });
  }
}

export async function ensureUnguarded(run: Run): Promise<void> {
  if (!run.operation.guards) return;
  const holder = setKey(run.namespace, run.name);
  const marked = (await run.cluster.list(NODES)).filter((node) => unguardPatch(node, [holder]));
  const dead = await staleHoldersAmong(
    run,
    marked.flatMap((node) => guardOf(node).holders),
  );
  try {
    await inParallel(marked, REQUESTS_AT_ONCE, ({ metadata: { name } }) =>
      run.update(NODES, { name }, (node) => unguardPatch(node, [holder, ...dead])),
    );
  } catch (error) {
    if (!isApiError(error, 400, 403, 422)) throw error;
    const message = `Autoscalers still can't remove ${listOf(namesOf(marked))}, since this plugin's annotations could not be removed: ${error.message}`;
    const fix = `Once this run has ended, have someone who may patch nodes run:\n${pluginCommand(run.address, 'abandon', run.name)}`;
    run.emit({ type: 'finding', finding: { id: 'guard-left', severity: 'warning', message, fix } });
  }
  run.operation.guards = undefined;
}
