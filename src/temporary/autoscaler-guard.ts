import { NODES } from '../cluster/kinds.ts';
import { unlessForbidden } from '../inventory/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../model/concurrency.ts';
import { GUARDED_BY, setKey } from '../model/marks.ts';
import type { Node } from '../model/objects.ts';
import { namesOf } from '../model/snapshot.ts';
import { needsTurn } from '../plan/plan.ts';
import type { Run } from '../run/run.ts';

const GUARD_KEYS = ['karpenter.sh/do-not-disrupt', 'cluster-autoscaler.kubernetes.io/scale-down-disabled'];

interface Guard {
  holders: string[];
  /** The annotations that we added. Those that were there before are not ours to remove. */
  keys: string[];
}

function guardOf({ metadata }: Node): Guard {
  try {
    const { holders, keys } = JSON.parse(metadata.annotations?.[GUARDED_BY] ?? '') as Guard;
    return { holders: [...holders], keys: keys.filter((key) => GUARD_KEYS.includes(key)) };
  } catch {
    return { holders: [], keys: [] };
  }
}

function guardPatch(node: Node, holder: string): object | undefined {
  const { holders, keys } = guardOf(node);
  if (holders.includes(holder)) return undefined;
  const added = GUARD_KEYS.filter((key) => node.metadata.annotations?.[key] === undefined);
  const guard: Guard = { holders: [...holders, holder], keys: [...new Set([...keys, ...added])] };
  const guards = Object.fromEntries(added.map((key) => [key, 'true']));
  return { metadata: { annotations: { ...guards, [GUARDED_BY]: JSON.stringify(guard) } } };
}

function unguardPatch(node: Node, holder: string): object | undefined {
  const { holders, keys } = guardOf(node);
  if (!holders.includes(holder)) return undefined;
  const others = holders.filter((each) => each !== holder);
  if (others.length > 0)
    return { metadata: { annotations: { [GUARDED_BY]: JSON.stringify({ holders: others, keys }) } } };
  return { metadata: { annotations: Object.fromEntries([GUARDED_BY, ...keys].map((key) => [key, null])) } };
}

/** Keeps autoscalers from removing the nodes that replicas leave or go to while they look empty. */
export async function ensureGuarded(run: Run): Promise<void> {
  const inPlay = run.operation.plan.replicas.filter(needsTurn).flatMap(({ from, to }) => [from.node, to?.node]);
  const nodes = [...new Set(inPlay)].filter((node) => node !== undefined);
  if (nodes.length === 0) return;
  run.operation.marksNodes = true;
  await run.save();
  const holder = setKey(run.namespace, run.name);
  const guarded = await unlessForbidden(
    inParallel(nodes, REQUESTS_AT_ONCE, (name) => run.update(NODES, { name }, (node) => guardPatch(node, holder))),
  );
  if (guarded) return;
  const message = "You may not patch nodes, so they aren't guarded from Karpenter or cluster-autoscaler for this run.";
  run.emit({ type: 'finding', finding: { id: 'permission', severity: 'warning', message, fix: '' } });
}

export async function ensureUnguarded(run: Run): Promise<void> {
  if (!run.operation.marksNodes) return;
  const holder = setKey(run.namespace, run.name);
  const marked = namesOf((await run.cluster.list(NODES)).filter((node) => unguardPatch(node, holder)));
  await inParallel(marked, REQUESTS_AT_ONCE, (name) =>
    run.update(NODES, { name }, (node) => unguardPatch(node, holder)),
  );
}
