import { pendingIn } from '../../../journal/progress.ts';
import { CLAIMS } from '../../../kube/kinds.ts';
import { readPods, readPodsOfReplica, requireSet } from '../../../kube/read.ts';
import { named, namesOf } from '../../../model/cluster-state.ts';
import { pluginCommand } from '../../../model/command-line.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import { NUDGE } from '../../../model/marks.ts';
import { needsTurn, volumesOf } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { capacityOf } from '../../../model/replicas.ts';
import { count, listOf } from '../../../model/wording.ts';
import { isStatefulSet, podOfReplica } from '../../../model/workload.ts';
import { PermanentFailure } from '../../context/errors.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { updateReplicaPod } from '../../context/update-pod.ts';
import { restoreAllManagers } from '../field-managers.ts';
import { otherUsersOf } from '../named-claims.ts';
import { growingOf, growthModeOf, patienceOf, requestGrowth, type Growing, type ObservedGrowth } from './request.ts';

const NUDGE_MS = 5000;

const WAITS = {
  requested: 'the CSI resizer to start on',
  controller: 'the provider to grow',
  'needs-detach': 'the provider to grow',
  exhausted: 'the provider to find room for',
  node: 'the kubelet to grow the filesystem of',
} as Record<ObservedGrowth['state'], string>;

async function mountedPods(run: Run): Promise<string[]> {
  const pods = (await readPods(run, await requireSet(run))).filter(({ spec }) => spec.nodeName);
  return run.operation.plan.replicas.flatMap(({ name }) => (podOfReplica(pods, name) ? name : []));
}

/** Restarting one replica neither unmounts nor detaches a PVC that other pods also use. */
async function requireSoleUser(run: Run, { replica, volume, message }: Growing & { message?: string }): Promise<void> {
  const others = await otherUsersOf(run, replica, volume.claim);
  if (others.length === 0) return;
  throw new PermanentFailure(
    `${volume.claim} can't grow while in use, and ${replica.name} shares it with ${listOf(others)}.`,
    {
      id: 'shared-in-use',
      clusterSaid: message,
      fix: 'Stop every pod that mounts it, or all but one replica, and run the same command again.',
    },
  );
}

/** A new PVC doesn't know that its filesystem has yet to grow, so an expansion must be over before a rename. */
function requireNoRename(
  { operation: { plan }, address, name }: Run,
  { volume: stuck, message }: ObservedGrowth,
): void {
  const renames = plan.template?.set?.renames ?? {};
  const volume = volumesOf(plan).find(
    ({ action, template, from }) =>
      action === 'expand' && from.storageClass === stuck.from.storageClass && Object.hasOwn(renames, template),
  );
  if (!volume) return;
  const flags = ['--volume', volume.template, '--size', volume.to.size, '--allow-restart'];
  throw new PermanentFailure(
    `${volume.template} grows only when its pod restarts, so it can't be renamed in the same run.`,
    {
      id: 'needs-restart',
      clusterSaid: message,
      fix: `Run this first, and then apply the manifest:\n${pluginCommand(address, 'resize', name, ...flags)}`,
    },
  );
}

async function agreeToRestarts(run: Run, stuck: ObservedGrowth, growth: 'restart' | 'detached'): Promise<void> {
  await requireSoleUser(run, stuck);
  requireNoRename(run, stuck);
  const { volume, message } = stuck;
  const storageClass = volume.from.storageClass ?? '';
  const when =
    growth === 'restart' ? 'its filesystem grows only when the pod restarts' : 'it grows only while detached';
  const found = `${volume.claim} can't grow while in use: ${when}.`;
  if (!run.settings.allowRestart && !(await run.ask(`${found} Restart the replicas, one at a time?`))) {
    run.signal.throwIfAborted();
    throw new Problem('failed', found, {
      id: 'needs-restart',
      clusterSaid: message,
      fix: 'To let the replicas restart, one at a time, add --allow-restart to the command below.',
    });
  }
  run.operation.growth = { ...run.operation.growth, [storageClass]: growth };
  await run.save();
  run.emit({ type: 'note', message: `StorageClass ${storageClass}: ${when}, so replicas restart one at a time` });
}

/** Grows the PVCs as far as is possible while their pods run. */
async function growInUse(run: Run, batch: Growing[], role: 'trial' | 'rest'): Promise<void> {
  if (batch.length === 0) return;
  for (const { replica } of batch) run.emit({ type: 'step', replica: replica.name, step: 'expanding' });
  const [observe, mounted] = await Promise.all([requestGrowth(run, batch), mountedPods(run)]);
  await restoreAllManagers(run);
  const began = performance.now();
  const nudges = new Map<string, { first: number; last: number }>();

  const isOver = ({ state, replica, volume }: ObservedGrowth): boolean => {
    if (state === 'done') return true;
    if (!mounted.includes(replica.name)) return state === 'node';
    return growthModeOf(run, volume) === 'detached' || (state === 'node' && growthModeOf(run, volume) === 'restart');
  };
  const waitsForRestart = ({ state, message, claim }: ObservedGrowth): boolean => {
    if (state !== 'node') return false;
    // The kubelet leaves the status "in progress" after the driver's refusal.
    if (/FailedPrecondition|in.use/.test(message ?? '')) return true;
    if (claim.status?.allocatedResourceStatuses?.storage === 'NodeResizeInProgress') return false;
    return performance.now() - (nudges.get(claim.metadata.name)?.first ?? Infinity) > patienceOf(run);
  };
  /** Annotates the pod so that the kubelet acts now, and not at its periodic sync, which can be over a minute away. */
  async function nudge({ state, replica, volume }: ObservedGrowth): Promise<void> {
    const now = performance.now();
    const { first = now, last = -Infinity } = nudges.get(volume.claim) ?? {};
    if (state !== 'node' || now - last < NUDGE_MS) return;
    nudges.set(volume.claim, { first, last: now });
    const names = isStatefulSet(replica.name) ? [replica.name] : namesOf(await readPodsOfReplica(run, replica.name));
    for (const name of names)
      await updateReplicaPod(run, name, () => ({ metadata: { annotations: { [NUDGE]: String(Date.now()) } } }));
  }

  await run.until(batch.length === 1 ? batch[0]?.replica.name : undefined, async () => {
    const open = (await observe()).filter((each) => !isOver(each));
    const [first] = open;
    if (!first) return DONE;
    if (role === 'trial' && first.state === 'requested' && performance.now() - began > patienceOf(run)) {
      throw new PermanentFailure(
        `No resizer has acted on PVC ${first.volume.claim}, although its StorageClass allows expansion.`,
        {
          id: 'no-resizer',
          fix: "Check the driver's csi-resizer and resize again, or migrate to another StorageClass with --size.",
        },
      );
    }
    const offline = open.find(({ state, replica }) => state === 'needs-detach' && mounted.includes(replica.name));
    const stuck = offline ?? open.find(waitsForRestart);
    if (stuck) await agreeToRestarts(run, stuck, offline ? 'detached' : 'restart');
    else await inParallel(open, REQUESTS_AT_ONCE, nudge);
    const subject = open.length === 1 ? first.volume.claim : count(open.length, 'PVC');
    return {
      ...waitFor(`${WAITS[first.state]} ${subject}`, first.message),
      progress: open.map(({ state }) => state).join(),
    };
  });
}

/**
 * Grows one PVC of each StorageClass as a trial, then the rest together. Replicas that turn out to need a restart get a
 * turn.
 */
export async function ensureGrownInUse(run: Run): Promise<void> {
  const { operation } = run;
  const all = pendingIn(operation).flatMap(growingOf);
  if (all.length === 0) return;
  const mounted = await mountedPods(run);
  const isMounted = ({ replica }: Growing): boolean => mounted.includes(replica.name);

  for (const group of Map.groupBy(all, ({ volume }) => volume.from.storageClass).values()) {
    const trial = group.find(isMounted) ?? group[0];
    if (!trial) continue;
    if (!growthModeOf(run, trial.volume)) await growInUse(run, [trial], 'trial');
    // A refusal makes the resizer back off for minutes, so request these sizes only after the disks are detached.
    const waitsForDetach = (each: Growing): boolean => isMounted(each) && growthModeOf(run, each.volume) === 'detached';
    await growInUse(
      run,
      group.filter((each) => !waitsForDetach(each)),
      'rest',
    );
  }

  const claims = await run.cluster.list(CLAIMS, { namespace: run.namespace });
  const lagging = all.filter(({ volume }) => {
    const claim = named(claims, volume.claim);
    return claim && capacityOf(claim) < bytesOf(volume.to.size);
  });
  const restarting = lagging.filter((each) => isMounted(each) && growthModeOf(run, each.volume));
  for (const each of restarting) await requireSoleUser(run, each);
  for (const { replica } of restarting) replica.restart = true;
  await run.save();
  for (const replica of new Set(all.map((each) => each.replica))) {
    const unmounted = lagging.some((each) => each.replica === replica)
      ? 'its filesystem grows at the next mount'
      : 'grown';
    const detail = mounted.includes(replica.name) ? 'grown in use' : unmounted;
    run.emit({
      type: 'step',
      replica: replica.name,
      ...(needsTurn(replica) ? { step: 'queued' } : { step: 'done', detail }),
    });
  }
}
