import { inParallel } from '../../../model/concurrency.ts';
import { failedCheck } from '../../../model/problem.ts';
import { withOverrides } from '../../../planning/plan/checks/all.ts';
import type { Run } from '../../context/run.ts';
import { TEMPORARY } from '../../temporary/list.ts';
import { ensureAddedClaims } from '../../volumes/added-claims.ts';
import { emptyVolumeFindings } from '../../volumes/copy/empty.ts';
import { restoreManagersOf } from '../../volumes/field-managers.ts';
import { adoptGrowth } from '../../volumes/growth.ts';
import { ensureTiedToPod } from '../../volumes/host-path.ts';
import { eachMethod, methodsOf, prepareVolumes } from '../../volumes/methods.ts';
import { requireStillNamed } from '../../volumes/named-claims.ts';
import { requireStillLost } from '../../volumes/rebuild/lost.ts';
import { ensureNamesTaken, ensureRenamed } from '../../volumes/rename.ts';
import type { TurnStep } from '../machine.ts';
import { unlessUnwanted } from '../scaled-away.ts';
import type { Turn } from '../turn.ts';
import { ensureBlocked } from './deployment.ts';
import { estimateOutage } from './estimate.ts';
import { requireOnlyTurn } from './group.ts';
import { ensureEvicted, hadNoPod } from './hold.ts';
import { handOver } from './leader.ts';
import { rejoin, removeMember, requireRefillable } from './membership.ts';
import { flush } from './profile.ts';
import { catchingUpAfter } from './recheck.ts';
import { release, releaseAnywhere } from './release.ts';
import { returnToOldVolumes } from './restore.ts';
import { awaitConfirmed, awaitStart } from './start.ts';
import { planSteering, prepareSteering, steerBeforeStop } from './steering.ts';
import {
  ensureBothRetained,
  ensureOldClaimsDeleted,
  ensureOldClaimsHeld,
  ensureOnNewVolumes,
  readAhead,
  recordClaims,
  requireOnNewVolumes,
} from './swap.ts';
import { whileUnshared } from './unshared.ts';
import { keepNewVolumes, withdraw } from './unswap.ts';
import { awaitGate } from './user-command.ts';

async function prepare(run: Run, turn: Turn): Promise<void> {
  // The gate must pass after the warm pass, however long that takes.
  for (const step of ['gate', 'set-up-stop'] as const) turn.done.delete(step);
  await Promise.all([adoptGrowth(run, turn.replica), recordClaims(run, turn.replica)]);
  await flush(run, turn.replica);
  turn.outage = await estimateOutage(run, turn.replica, await prepareVolumes(run, turn.replica, 'now'));
  const [empty] = withOverrides(emptyVolumeFindings(run, turn.replica, turn.pod), run.settings.accept);
  if (empty?.severity === 'error') throw failedCheck(empty, `${turn.replica.name} was not stopped. ${empty.message}`);
}

async function switchover(run: Run, { replica }: Turn): Promise<void> {
  // This throws if no node can take the replica. Find that out before the switchover, not after.
  await planSteering(run, replica);
  await handOver(run, replica);
}

/** The last checks and changes before the stop. They are made as late as possible. */
async function setUpStop(run: Run, turn: Turn): Promise<void> {
  await requireStillNamed(run, [turn.replica]);
  await requireStillLost(run, turn.replica);
  await ensureTiedToPod(run, turn.replica);
  await TEMPORARY.pause.apply(run);
  await TEMPORARY.pin.apply(run);
  if (turn.set) await ensureAddedClaims(run, turn.set, turn.replica.ordinal);
  if (turn.set) await ensureNamesTaken(run, turn.set, turn.replica);
  await prepareSteering(run, turn);
  await ensureBothRetained(run, turn.replica);
}

/** The first half of the `evict` step, which needs fresh reads. The driver opens the read cache after it. */
export async function beforeEviction(run: Run, turn: Turn): Promise<void> {
  const { replica, steering } = turn;
  await requireOnlyTurn(run, turn);
  await ensureBlocked(run, replica);
  await steerBeforeStop(run, replica, steering);
  await eachMethod(run, replica, 'beforeStop');
}

async function evict(run: Run, { replica, record, pod }: Turn): Promise<void> {
  await readAhead(run, replica, pod?.spec.nodeName);
  run.emit({ type: 'step', replica: replica.name, step: 'stopping' });
  if (record.wasServing) record.stoppedAt = Date.now();
  await ensureEvicted(run, replica);
  if (record.wasServing) run.emit({ type: 'down', replica: replica.name });
}

async function sync(run: Run, turn: Turn): Promise<void> {
  await requireRefillable(run, turn.replica);
  const began = Date.now();
  const expectEndIn = (seconds: number): void => void (turn.syncEndsAt = Date.now() + seconds * 1000);
  await whileUnshared(run, turn.replica, async (alone) => {
    for (const method of methodsOf(turn.replica)) await method.whileStopped?.(alone, turn.replica, expectEndIn);
  });
  await ensureRenamed(run, turn.replica.ordinal);
  turn.record.syncSeconds = (Date.now() - began) / 1000;
}

async function holdPvcs(run: Run, { replica }: Turn): Promise<void> {
  const jobs = [() => eachMethod(run, replica, 'beforeSwap'), () => ensureOldClaimsHeld(run, replica)];
  await inParallel(jobs, jobs.length, (job) => job());
}

async function rebind(run: Run, { replica }: Turn): Promise<void> {
  await ensureOnNewVolumes(run, replica);
  await eachMethod(run, replica, 'afterSwap');
}

async function start(run: Run, { replica, record, releasedAt, outage }: Turn): Promise<void> {
  await rejoin(run, replica);
  await restoreManagersOf(run, replica);
  await awaitStart(run, replica);
  if (!releasedAt || !record.wasServing || record.stopSeconds === undefined) return;
  record.startSeconds = Math.max(0, (Date.now() - releasedAt) / 1000 - (outage?.attach.low ?? 0));
}

async function confirm(run: Run, { replica }: Turn): Promise<void> {
  if (!hadNoPod(run, replica)) await awaitConfirmed(run, replica);
  await eachMethod(run, replica, 'afterRelease');
  await requireOnNewVolumes(run, replica);
}

/** Each step reads the cluster and does only what is missing, so running it twice is harmless. */
export const STEPS: Record<TurnStep, (run: Run, turn: Turn) => Promise<void>> = {
  discard: (run, { replica }) => eachMethod(run, replica, 'discard'),
  prepare: (run, turn) => unlessUnwanted(run, turn.replica, prepare(run, turn)),
  gate: catchingUpAfter((run, { replica }) => awaitGate(run, replica, 'before-stop')),
  switchover,
  'set-up-stop': catchingUpAfter((run, turn) => unlessUnwanted(run, turn.replica, setUpStop(run, turn))),
  evict,
  sync,
  'hold-pvcs': holdPvcs,
  'delete-pvcs': (run, { replica }) => ensureOldClaimsDeleted(run, replica),
  rebind,
  release: (run, turn) => removeMember(run, turn.replica).then(() => release(run, turn)),
  'release-anywhere': (run, turn) => removeMember(run, turn.replica).then(() => releaseAnywhere(run, turn)),
  start,
  confirm,
  withdraw: (run, { replica }) => withdraw(run, replica),
  'keep-new-pvs': (run, { replica }) => keepNewVolumes(run, replica),
  restore: (run, turn) => returnToOldVolumes(run, turn).then(() => restoreManagersOf(run, turn.replica)),
};
