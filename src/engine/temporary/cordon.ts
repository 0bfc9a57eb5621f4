import { setTimeout as sleep } from 'node:timers/promises';
import { isApiError } from '../../kube/cluster.ts';
import { NODES, PODS } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { clusterCommand } from '../../model/command-line.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { FindingId } from '../../model/finding.ts';
import { CORDONED_BY, cordonHolders, setKey } from '../../model/marks.ts';
import type { Node } from '../../model/objects.ts';
import { namesOf } from '../../model/snapshot.ts';
import { listOf } from '../../model/wording.ts';
import { fateOf } from '../../planning/plan/placement/drain.ts';
import type { SteeringMethod } from '../../planning/plan/placement/steering-method.ts';
import { DONE, waitFor, type Probe, type Run } from '../context/run.ts';
import { deadAmong } from './holders.ts';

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

/** Takes holders off a node. Once none is left the node is uncordoned, or with `keep`, its cordon is the user's. */
function leavingPatch(node: Node, leaving: string[], keep = false): object | undefined {
  const holders = cordonHolders(node);
  const others = holders.filter((each) => !leaving.includes(each));
  if (others.length === holders.length) return undefined;
  return { metadata: holdersPatch(others), ...(others.length === 0 && !keep && { spec: { unschedulable: null } }) };
}

/** `kubectl drain` leaves no trace on a node that is already cordoned, except that its pods are gone. */
async function looksDrained({ cluster }: Run, name: string): Promise<boolean> {
  const pods = await unlessForbidden(cluster.list(PODS, { fieldSelector: `spec.nodeName=${name}` }));
  return pods?.every((pod) => fateOf(pod) === 'ignored') ?? true;
}

/**
 * For cordons that no process has watched since they were set. Someone may have drained such a node, and now relies on
 * its cordon. So it stays cordoned if it looks drained, unless it is `needed`. Either way the user is told.
 */
async function settleUnwatched(run: Run, nodes: Node[], leaving: string[], needed?: string): Promise<void> {
  const [lifted, kept]: [string[], string[]] = [[], []];
  try {
    await inParallel(namesOf(nodes), REQUESTS_AT_ONCE, async (name) => {
      const keep = name !== needed && (await looksDrained(run, name));
      let wasCordoned = false;
      const node = await run.update(NODES, { name }, (found) => {
        const patch = leavingPatch(found, leaving, keep);
        wasCordoned ||= !!patch && !!found.spec?.unschedulable;
        return patch;
      });
      if (wasCordoned && node && cordonHolders(node).length === 0) (keep ? kept : lifted).push(name);
    });
  } finally {
    const warn = (id: FindingId, message: string, fix: string): void =>
      run.emit({ type: 'finding', finding: { id, severity: 'warning', message, fix } });
    if (lifted.length > 0) {
      warn(
        'cordon-lifted',
        `Uncordoned ${listOf(lifted.sort())}, which an interrupted run had left cordoned.`,
        `If someone has started a drain there since, cordon again:\n${clusterCommand(run.address, 'cordon', ...lifted)}`,
      );
    }
    if (kept.length > 0) {
      warn(
        'cordon-left',
        `Still cordoned: ${listOf(kept.sort())}. An interrupted run set that cordon, and someone may have run kubectl drain since: no pod that a drain evicts is left there.`,
        `If nobody has:\n${clusterCommand(run.address, 'uncordon', ...kept)}`,
      );
    }
  }
}

/** Done unless other runs have cordoned every node that is left for our pod. */
async function probeOpening(run: Run, { open }: SteeringMethod): Promise<Probe<undefined>> {
  const closed: Node[] = [];
  for (const name of open) {
    const node = await run.cluster.get(NODES, { name });
    const others = node?.spec?.unschedulable ? cordonHolders(node) : [];
    if (!node || others.every((holder) => holder === setKey(run.namespace, run.name))) return DONE;
    closed.push(node);
  }
  if (closed.length === 0) return DONE;
  const holders = [...new Set(closed.flatMap(cordonHolders))];
  const dead = await deadAmong(run, holders);
  if (dead.length > 0) await unlessForbidden(settleUnwatched(run, closed, dead));
  const hint = 'If that run has died, resume or abandon it.';
  return waitFor(`the run on ${listOf(holders)} to uncordon ${listOf(open)}`, hint);
}

/** Resolves to whether it had to wait. */
export async function awaitOpening(run: Run, replica: string, steering: SteeringMethod): Promise<boolean> {
  let probes = 0;
  await run.until(replica, () => {
    probes += 1;
    return probeOpening(run, steering);
  });
  return probes > 1;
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

/** One request for a node that nobody has cordoned. */
async function cordonOne(run: Run, name: string, holder: string): Promise<void> {
  const patch = [
    { op: 'test', path: '/spec/unschedulable', value: null },
    { op: 'add', path: HOLDERS_PATH, value: JSON.stringify([holder]) },
    { op: 'add', path: '/spec/unschedulable', value: true },
  ];
  if (!(await tryPatch(run, name, patch))) await run.update(NODES, { name }, (node) => cordonPatch(node, holder));
}

/** One request where we are the only holder. A resourceVersion would conflict with the taint that follows a cordon. */
async function uncordonOne(run: Run, name: string, holder: string): Promise<void> {
  const patch = [
    { op: 'test', path: HOLDERS_PATH, value: JSON.stringify([holder]) },
    { op: 'remove', path: HOLDERS_PATH },
    { op: 'add', path: '/spec/unschedulable', value: false },
  ];
  if (await tryPatch(run, name, patch)) return;
  const node = await run.update(NODES, { name }, (found) => leavingPatch(found, [holder]));
  const dead = await deadAmong(run, node ? cordonHolders(node) : []);
  if (node && dead.length > 0) await settleUnwatched(run, [node], dead);
}

/**
 * Cordons the nodes that the user asked the replica to leave. Two runs can each cordon the other's destination, and
 * would then wait for their pods for ever. Each looks after it has cordoned, so at least one sees that, and gives way.
 */
export async function ensureCordoned(run: Run, replica: string, steering: SteeringMethod): Promise<void> {
  const { cordon } = steering;
  if (cordon.length === 0) return;
  run.operation.cordons = true;
  await run.save();
  const holder = setKey(run.namespace, run.name);
  for (;;) {
    await inParallel(cordon, REQUESTS_AT_ONCE, (name) => cordonOne(run, name, holder));
    const [opening] = await Promise.all([probeOpening(run, steering), sleep(SCHEDULER_LAG_MS)]);
    if ('done' in opening) return;
    run.needFreshReads();
    await inParallel(cordon, REQUESTS_AT_ONCE, (name) => uncordonOne(run, name, holder));
    await sleep(Math.random() * LONGEST_GIVING_WAY_MS);
    await awaitOpening(run, replica, steering);
  }
}

/** Lifts the cordons that this process has just set. */
export async function liftFreshCordons(run: Run, nodes: string[]): Promise<void> {
  if (nodes.length === 0) return;
  await inParallel(nodes, REQUESTS_AT_ONCE, (name) => uncordonOne(run, name, setKey(run.namespace, run.name)));
  run.operation.cordons = undefined;
}

/** Finds by their marks the cordons that an earlier process left. The replica may be unable to start without `needed`. */
export async function ensureUncordoned(run: Run, needed?: string): Promise<void> {
  if (!run.operation.cordons) return;
  const holder = setKey(run.namespace, run.name);
  const marked = (await run.cluster.list(NODES)).filter((node) => cordonHolders(node).includes(holder));
  const dead = await deadAmong(run, marked.flatMap(cordonHolders));
  await settleUnwatched(run, marked, [holder, ...dead], needed);
  run.operation.cordons = undefined;
}
