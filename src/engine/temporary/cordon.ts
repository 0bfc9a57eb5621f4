import { setTimeout as sleep } from 'node:timers/promises';
import { isApiError } from '../../kube/cluster.ts';
import { NODES, PODS } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { namesOf } from '../../model/cluster-state.ts';
import { clusterCommand } from '../../model/command-line.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { FindingId } from '../../model/finding.ts';
import { CORDONED_BY, cordonHolders, setKey } from '../../model/marks.ts';
import type { Node } from '../../model/objects.ts';
import { listOf } from '../../model/wording.ts';
import { drainEffectOf } from '../../planning/plan/placement/displaced.ts';
import type { SteeringMethod } from '../../planning/plan/placement/steering-method.ts';
import { DONE, waitFor, type WaitResult, type Run } from '../context/run.ts';
import { staleHoldersAmong } from './holders.ts';

/** The scheduler watches nodes and pods separately, so it may see a new pod before it sees a cordon. */
const SCHEDULER_LAG_MS = 100;
/** A random delay, so that two runs that have both backed off retry at different times. */
const MAX_BACKOFF_MS = 500;

const HOLDERS_PATH = `/metadata/annotations/${CORDONED_BY.replace('/', '~1')}`;

const holdersPatch = (holders: string[]): object => ({
  annotations: { [CORDONED_BY]: holders.length > 0 ? JSON.stringify(holders) : null },
});

/** A cordon without our annotation was set by someone else, and is never changed. */
export function cordonPatch(node: Node, holder: string): object | undefined {
  const holders = cordonHolders(node);
  if (!node.spec?.unschedulable) return { metadata: holdersPatch([holder]), spec: { unschedulable: true } };
  return holders.length === 0 || holders.includes(holder)
    ? undefined
    : { metadata: holdersPatch([...holders, holder]) };
}

/**
 * Removes holders from a node's annotation. When none is left, uncordons the node, unless `keep` leaves the cordon to
 * the user.
 */
function leavingPatch(node: Node, leaving: string[], keep = false): object | undefined {
  const holders = cordonHolders(node);
  const others = holders.filter((each) => !leaving.includes(each));
  if (others.length === holders.length) return undefined;
  return { metadata: holdersPatch(others), ...(others.length === 0 && !keep && { spec: { unschedulable: null } }) };
}

/** `kubectl drain` leaves no trace on a node that is already cordoned, except that its pods are gone. */
async function looksDrained({ cluster }: Run, name: string): Promise<boolean> {
  const pods = await unlessForbidden(cluster.list(PODS, { fieldSelector: `spec.nodeName=${name}` }));
  return pods?.every((pod) => drainEffectOf(pod) === 'ignored') ?? true;
}

/**
 * Ends cordons that an interrupted run left. Someone may have drained such a node since, and now relies on its cordon.
 * So a node that looks drained stays cordoned, unless it is `needed`. Either way the user is told.
 */
async function endLeftoverCordons(run: Run, nodes: Node[], leaving: string[], needed?: string): Promise<void> {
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
        `If nobody is draining there, uncordon:\n${clusterCommand(run.address, 'uncordon', ...kept)}`,
      );
    }
  }
}

/** Waits while other runs have cordoned every node that this replica's pod may be scheduled on. */
async function probeOpening(run: Run, { open }: SteeringMethod): Promise<WaitResult<undefined>> {
  const closed: Node[] = [];
  for (const name of open) {
    const node = await run.cluster.get(NODES, { name });
    const others = node?.spec?.unschedulable ? cordonHolders(node) : [];
    if (!node || others.every((holder) => holder === setKey(run.namespace, run.name))) return DONE;
    closed.push(node);
  }
  if (closed.length === 0) return DONE;
  const holders = [...new Set(closed.flatMap(cordonHolders))];
  const dead = await staleHoldersAmong(run, holders);
  if (dead.length > 0) await unlessForbidden(endLeftoverCordons(run, closed, dead));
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

/**
 * False if the patch's test fails or the patch is refused. The caller then reads the node, and fails only if a change
 * is really needed.
 */
async function tryPatch(run: Run, name: string, patch: object[]): Promise<boolean> {
  try {
    await run.cluster.patch(NODES, { name }, patch, { type: 'json' });
    return true;
  } catch (error) {
    if (isApiError(error, 403, 404, 409, 422)) return false;
    throw error;
  }
}

/** Takes only one request if the node isn't cordoned yet. */
async function cordonOne(run: Run, name: string, holder: string): Promise<void> {
  const patch = [
    { op: 'test', path: '/spec/unschedulable', value: null },
    { op: 'add', path: HOLDERS_PATH, value: JSON.stringify([holder]) },
    { op: 'add', path: '/spec/unschedulable', value: true },
  ];
  if (!(await tryPatch(run, name, patch))) await run.update(NODES, { name }, (node) => cordonPatch(node, holder));
}

/**
 * Takes only one request if we are the only holder. It sends no resourceVersion, which would conflict with the taint
 * that is added after a cordon.
 */
async function uncordonOne(run: Run, name: string, holder: string): Promise<void> {
  const patch = [
    { op: 'test', path: HOLDERS_PATH, value: JSON.stringify([holder]) },
    { op: 'remove', path: HOLDERS_PATH },
    { op: 'add', path: '/spec/unschedulable', value: false },
  ];
  if (await tryPatch(run, name, patch)) return;
  const node = await run.update(NODES, { name }, (found) => leavingPatch(found, [holder]));
  const dead = await staleHoldersAmong(run, node ? cordonHolders(node) : []);
  if (node && dead.length > 0) await endLeftoverCordons(run, [node], dead);
}

/**
 * Cordons the nodes that the user asked the replica to leave. Two runs could each cordon the other's destination, and
 * then wait for their pods for ever. Each run checks for that after cordoning, so at least one sees it and backs off.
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
    await sleep(Math.random() * MAX_BACKOFF_MS);
    await awaitOpening(run, replica, steering);
  }
}

/** Lifts the cordons that this process has just set. */
export async function liftFreshCordons(run: Run, nodes: string[]): Promise<void> {
  if (nodes.length === 0) return;
  await inParallel(nodes, REQUESTS_AT_ONCE, (name) => uncordonOne(run, name, setKey(run.namespace, run.name)));
  run.operation.cordons = undefined;
}

/**
 * Ends the cordons that an earlier process left, found by their annotation. `needed` is a node that the replica may
 * need in order to start.
 */
export async function ensureUncordoned(run: Run, needed?: string): Promise<void> {
  if (!run.operation.cordons) return;
  const holder = setKey(run.namespace, run.name);
  const marked = (await run.cluster.list(NODES)).filter((node) => cordonHolders(node).includes(holder));
  const dead = await staleHoldersAmong(run, marked.flatMap(cordonHolders));
  await endLeftoverCordons(run, marked, [holder, ...dead], needed);
  run.operation.cordons = undefined;
}
