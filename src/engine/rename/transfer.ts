// The steps of a rename, which are the same in both directions. No data is copied, so there is only ever one version of
// it, and going back loses nothing at any point. Each step reads the cluster, and does only what is missing.
import { hasArrived, readRenameState } from '../../journal/rename-mark.ts';
import { CLAIMS } from '../../kube/kinds.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import { failedCheck, Problem } from '../../model/problem.ts';
import {
  CREATED_BY_RENAME,
  describeTarget,
  hasPods,
  isStoppedForRename,
  transferOf,
  type RenamePlan,
  type RenameTarget,
  type Transfer,
} from '../../model/rename.ts';
import { readRemains } from '../../planning/commands/rename/cleanup.ts';
import { refusalsOfRename } from '../../planning/commands/rename/review.ts';
import { isNamespaceGone, kindOfOwner, readPodOwner, readRenameSides } from '../../planning/inventory/rename.ts';
import { sourcesOf } from '../../planning/plan/owners/detect.ts';
import type { ReplicaStep } from '../../model/events.ts';
import { unlessItTimesOut } from '../context/waiting.ts';
import type { Run } from '../context/run.ts';
import {
  awaitAllBound,
  awaitAllLost,
  ensureClaim,
  ensureFenced,
  ensureGiven,
  ensureSourceRetained,
  moveKeptVolumes,
  restoreReplacedVolumes,
  tidyClaims,
} from './volumes.ts';
import {
  awaitReady,
  ensureCreated,
  ensureReleased,
  ensureStopped,
  ensureUnmanaged,
  hasReadyPods,
} from './workloads.ts';

/** For a command that the user may have run precisely because the application doesn't start. */
const LONGEST_START_SECONDS = 60;

/** The pods stop and start together, so the display has one row, which is named after the operation's target. */
const rowOf = ({ operation: { plan } }: Run, { from, to }: RenamePlan): string => (plan.undoes ? from : to).name;

const show = (run: Run, rename: RenamePlan, step: ReplicaStep, detail?: string): void =>
  run.emit({ type: 'step', replica: rowOf(run, rename), step, detail });

/** The target has no pod, and has a PVC for each PV. It is created last, so that its controller finds them. */
async function prepareTarget(run: Run, transfer: Transfer, mayReplace: (volume: string) => boolean): Promise<void> {
  const { source, target, moves } = transfer;
  await ensureStopped(
    run,
    target,
    source,
    moves.map((move) => move.target),
  );
  await inParallel(moves, REQUESTS_AT_ONCE, (move) => ensureClaim(run, target, move.target, mayReplace));
  await ensureCreated(run, target, source);
}

async function rebind(run: Run, rename: RenamePlan, transfer: Transfer): Promise<void> {
  const { source, target, moves } = transfer;
  const stop = (): Promise<void> =>
    ensureStopped(
      run,
      source,
      target,
      moves.map((move) => move.source),
    );
  await stop();
  show(run, rename, 'swapping');
  await ensureFenced(run, rename, transfer);
  // Something may have scaled the source up, and a pod may have mounted a PV just before it was taken away.
  await stop();
  await ensureGiven(run, rename, transfer);
}

async function release(run: Run, transfer: Transfer): Promise<void> {
  await awaitAllBound(run, transfer);
  await ensureReleased(run, transfer.target, transfer.target.replicas);
  run.operation.isRebinding = undefined;
  await run.save();
}

async function awaitServing(run: Run, rename: RenamePlan, { target }: Transfer): Promise<void> {
  show(run, rename, 'starting');
  await awaitReady(run, target, rename.ready);
  const { outage } = run.operation;
  if (outage?.stoppedAt === undefined) return;
  const seconds = outage.seconds + Math.max(0, Date.now() - outage.stoppedAt) / 1000;
  run.operation.outage = { seconds };
  run.emit({ type: 'up', replica: rowOf(run, rename), downtimeSeconds: seconds });
}

function awaitServingBriefly(run: Run, rename: RenamePlan, transfer: Transfer): Promise<void> {
  const brief = run.uninterruptible(Math.min(LONGEST_START_SECONDS, run.settings.timeoutSeconds)).stoppedBy(run.signal);
  return unlessItTimesOut(awaitServing(brief, rename, transfer));
}

/**
 * Ends the outage by the shortest way: under the new name if every PV has it, and otherwise under the old name. The
 * operation stays unfinished. This is what Ctrl-C, a failure and the watchdog do.
 */
export async function endRenameOutage(run: Run, rename: RenamePlan): Promise<void> {
  const state = run.operation.isRebinding && (await readRenameState(run.cluster, rename));
  if (state !== 'renaming' && state !== 'undoing') return;
  const isBack = !(await hasArrived(run.cluster, transferOf(rename, false)));
  const transfer = transferOf(rename, isBack);
  if (isBack) show(run, rename, 'restoring');
  if (!(await hasArrived(run.cluster, transfer))) {
    await prepareTarget(run, transfer, () => false);
    await rebind(run, rename, transfer);
  }
  await release(run, transfer);
  await awaitServingBriefly(run, rename, transfer);
  await run.save();
}

/** Safety rule 12: the checks and dry runs of the plan, again, while the pods still run. */
async function requireStartable(run: Run, rename: RenamePlan, isBack: boolean): Promise<void> {
  const { source, target } = transferOf(rename, isBack);
  const sides = await readRenameSides(run.cluster, source, target);
  const findings = await refusalsOfRename(run.cluster, sides, {
    rename,
    isBack,
    accept: run.settings.accept,
    hasBegun: true,
  });
  const refusal = findings.find(({ severity }) => severity === 'error');
  if (refusal) throw failedCheck(refusal, `No pod was stopped. ${refusal.message}`);
}

/** Whether the new workload is the one that this rename created. Undefined if there is none. */
async function isOurCreation(run: Run, { id, to }: RenamePlan): Promise<boolean | undefined> {
  const workload = await readPodOwner(run.cluster, to);
  return workload && workload.metadata.annotations?.[CREATED_BY_RENAME] === id;
}

/** Deletes a stopped workload, and then the PVCs that have no PV. */
export async function removeRemains(
  { cluster }: Pick<Run, 'cluster'>,
  end: RenameTarget,
  rename: RenamePlan,
): Promise<void> {
  const { workload, claims } = await readRemains(cluster, end, rename);
  if (workload)
    await cluster.remove(kindOfOwner(end), workload.metadata, {
      uid: workload.metadata.uid,
      propagation: 'Background',
    });
  await inParallel(claims, REQUESTS_AT_ONCE, ({ metadata }) => cluster.remove(CLAIMS, metadata, { uid: metadata.uid }));
}

/** After a rollback: removes what the rename created. A workload that someone deploys stays, with no replicas. */
async function retireNewName(run: Run, rename: RenamePlan): Promise<void> {
  const { to } = rename;
  if (await isNamespaceGone(run.cluster, to.namespace)) return;
  await restoreReplacedVolumes(run, rename);
  const workload = await readPodOwner(run.cluster, to);
  // The copy keeps the label `app.kubernetes.io/instance`, which alone doesn't show that Argo CD deploys it.
  const isDeployed =
    workload && sourcesOf(workload).some((source) => source.tool !== 'argo' || source.evidence === 'certain');
  if (!workload || (!isDeployed && (await isOurCreation(run, rename)))) return removeRemains(run, to, rename);
  if ((await readRemains(run.cluster, to, rename)).workload) return;
  if (isStoppedForRename(workload)) await ensureStopped(run, to, rename.from, []);
  await ensureReleased(run, to, 0);
  await ensureUnmanaged(run, to);
}

/** Gives the PVs to the new name, or back to the old one, and starts the pods there. */
export async function transferVolumes(
  run: Run,
  rename: RenamePlan,
  isBack: boolean,
  mayReplaceAny: boolean,
): Promise<void> {
  const { operation } = run;
  const transfer = transferOf(rename, isBack);
  if (!(await hasArrived(run.cluster, transfer))) {
    const stopsPods = hasPods(transfer.source) && transfer.source.replicas > 0;
    // Once the pods are stopped, neither a check nor a wait for the watchdog may keep them from starting again.
    const isServing = !operation.isRebinding || (await hasReadyPods(run, transfer.source));
    if (!isBack && rename.to.manifest && (await isOurCreation(run, rename)) === false) {
      throw new Problem('failed', `Someone else has created ${describeTarget(rename.to)} since the plan was made.`, {
        id: 'plan-outdated',
        fix: 'Roll back, and then rename again, to see the plan for that workload.',
      });
    }
    if (stopsPods) void run.watchdog?.start();
    show(run, rename, 'provisioning');
    await ensureSourceRetained(run, transfer);
    await prepareTarget(
      run,
      transfer,
      (volume) => mayReplaceAny || rename.moves.some(({ replaced }) => replaced?.volume === volume),
    );
    if (isServing && stopsPods) await run.watchdog?.awaitWatching(run);
    if (isServing && !operation.abandoning) await requireStartable(run, rename, isBack);

    run.signal.throwIfAborted();
    operation.isRebinding = true;
    if (stopsPods && rename.ready > 0) operation.outage = { seconds: 0, stoppedAt: Date.now(), ...operation.outage };
    await run.save();
    show(run, rename, 'stopping');
    if (operation.outage) run.emit({ type: 'down', replica: rowOf(run, rename) });
    await rebind(run, rename, transfer);
  }
  await release(run, transfer);
  await awaitAllLost(run, transfer);
  await (operation.abandoning ? awaitServingBriefly : awaitServing)(run, rename, transfer);

  await tidyClaims(run, transfer);
  await ensureUnmanaged(run, transfer.target);
  await moveKeptVolumes(run, rename, isBack);
  if (isBack) await retireNewName(run, rename);
  // Nothing would bring a PVC's old name back and start a pod on it.
  else if (!hasPods(rename.from)) await removeRemains(run, rename.from, rename);
  show(run, rename, 'done');
}
