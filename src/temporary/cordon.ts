import { setTimeout as sleep } from 'node:timers/promises';
import { isApiError } from '../cluster/cluster.ts';
import { NODES } from '../cluster/kinds.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../model/concurrency.ts';
import { CORDONED_BY, cordonHolders, setKey } from '../model/marks.ts';
import type { Node } from '../model/objects.ts';
import { namesOf } from '../model/snapshot.ts';
import { listOf } from '../model/wording.ts';
import { DONE, waitFor, type Probe, type Run } from '../run/run.ts';
import { deadAmong } from './holders.ts';

/** How a replica's next pod is kept to its nodes. */
export interface Steering {
  cordon: string[];
  open: string[];
  /** The pod may land elsewhere, at the cost of some time. */
  isOptional?: boolean;
  /** When it was worked out, by `performance.now()`. */
  at: number;
}

/** The scheduler hears of nodes and of pods through separate watches. */
const SCHEDULER_LAG_MS = 100;
/** Two runs that have both given way start again at different moments. */
const LONGEST_GIVING_WAY_MS = 500;

const HOLDERS_PATH = `/metadata/annotations/${CORDONED_BY.replace('/', '~1')}`;

const holdersPatch = (holders: string[]): object => ({
  annotations: { [CORDONED_BY]: holders.length > 0 ? JSON.stringify(holders) : null },
});

/** A cordon that has no holders is someone else's, and is never touched. */
export function cordonPatch(node: Node, holder: string): object | undefined {
  const holders = cordonHolders(node);
  if (!node.spec?.unschedulable) return { metadata: holdersPatch([holder]), spec: { unschedulable: true } };
  return holders.length === 0 || holders.includes(holder)
    ? undefined
    : { metadata: holdersPatch([...holders, holder]) };
}

function uncordonPatch(node: Node, holder: string): object | undefined {
  if (!cordonHolders(node).includes(holder)) return undefined;
  const others = cordonHolders(node).filter((each) => each !== holder);
  return { metadata: holdersPatch(others), ...(others.length === 0 && { spec: { unschedulable: null } }) };
}

/** Done unless other runs have cordoned every node that is left for our pod. */
async function probeOpening(run: Run, { open }: Steering): Promise<Probe<undefined>> {
  const holders = new Set<string>();
  for (const name of open) {
    const node = await run.cluster.get(NODES, { name });
    const others = node?.spec?.unschedulable ? cordonHolders(node) : [];
    if (others.every((holder) => holder === setKey(run.namespace, run.name))) return DONE;
    for (const holder of others) holders.add(holder);
  }
  if (holders.size === 0) return DONE;
  for (const dead of await deadAmong(run, [...holders])) {
    await inParallel(open, REQUESTS_AT_ONCE, (name) =>
      run.update(NODES, { name }, (node) => uncordonPatch(node, dead)),
    );
  }
  const hint = 'If that run has died, resume or abandon it.';
  return waitFor(`the run on ${listOf([...holders])} to uncordon ${listOf(open)}`, hint);
}

export const awaitOpening = (run: Run, replica: string, steering: Steering): Promise<void> =>
  run.until(replica, () => probeOpening(run, steering));

/** Whether roles and admission policies let us cordon a node. */
export async function mayCordon(run: Run, name: string): Promise<boolean> {
  const patch = { metadata: holdersPatch([setKey(run.namespace, run.name)]), spec: { unschedulable: true } };
  try {
    await run.cluster.patch(NODES, { name }, patch, { dryRun: true });
    return true;
  } catch (error) {
    if (isApiError(error)) return false;
    throw error;
  }
}

/** One request for a node that nobody has cordoned. */
async function cordonOne(run: Run, name: string, holder: string): Promise<void> {
  const patch = [
    { op: 'test', path: '/spec/unschedulable', value: null },
    { op: 'add', path: HOLDERS_PATH, value: JSON.stringify([holder]) },
    { op: 'add', path: '/spec/unschedulable', value: true },
  ];
  if (!(await tryPatch(run, name, patch))) await run.update(NODES, { name }, (node) => cordonPatch(node, holder));
}

/** False if the node isn't as the patch expects. A refusal matters only if it turns out to need the change. */
async function tryPatch(run: Run, name: string, patch: object[]): Promise<boolean> {
  try {
    await run.cluster.patch(NODES, { name }, patch, { type: 'json' });
    return true;
  } catch (error) {
    if (isApiError(error, 403, 404, 409, 422)) return false;
    throw error;
  }
}

/**
 * Two runs can each cordon the other's destination, and would then wait for their pods for ever.
 * Each looks after it has cordoned, so at least one of them sees that, and gives way.
 */
export async function ensureCordoned(run: Run, replica: string, steering: Steering): Promise<void> {
  const { cordon } = steering;
  if (cordon.length === 0) return;
  run.operation.cordons = true;
  await run.save();
  const holder = setKey(run.namespace, run.name);
  for (;;) {
    await inParallel(cordon, REQUESTS_AT_ONCE, (name) =>
      cordonOne(run, name, holder).catch((error: unknown) => {
        if (!steering.isOptional || !isApiError(error)) throw error;
      }),
    );
    const [opening] = await Promise.all([probeOpening(run, steering), sleep(SCHEDULER_LAG_MS)]);
    if ('done' in opening) return;
    run.mirror.close();
    await inParallel(cordon, REQUESTS_AT_ONCE, (name) => uncordon(run, name, holder));
    await sleep(Math.random() * LONGEST_GIVING_WAY_MS);
    await awaitOpening(run, replica, steering);
  }
}

/** One request where we are the only holder. A resourceVersion would conflict with the taint that follows a cordon. */
async function uncordon(run: Run, name: string, holder: string): Promise<void> {
  const patch = [
    { op: 'test', path: HOLDERS_PATH, value: JSON.stringify([holder]) },
    { op: 'remove', path: HOLDERS_PATH },
    { op: 'add', path: '/spec/unschedulable', value: false },
  ];
  if (await tryPatch(run, name, patch)) return;
  const node = await run.update(NODES, { name }, (found) => uncordonPatch(found, holder));
  for (const dead of await deadAmong(run, node ? cordonHolders(node) : [])) {
    await run.update(NODES, { name }, (found) => uncordonPatch(found, dead));
  }
}

/** Lifts this StatefulSet's cordons from the given nodes, or from all that carry its mark. */
export async function ensureUncordoned(run: Run, nodes?: string[]): Promise<void> {
  if (!run.operation.cordons) return;
  const holder = setKey(run.namespace, run.name);
  const marked = nodes ?? namesOf((await run.cluster.list(NODES)).filter((node) => uncordonPatch(node, holder)));
  await inParallel(marked, REQUESTS_AT_ONCE, (name) => uncordon(run, name, holder));
  run.operation.cordons = undefined;
}
