import { readPod, requireSet } from '../inventory/read.ts';
import { awaitingTurn, recordOf } from '../journal/progress.ts';
import { formatDuration } from '../model/duration.ts';
import type { Pod } from '../model/objects.ts';
import { isReady } from '../model/pods.ts';
import { Problem } from '../model/problem.ts';
import { rebuilds, type ReplicaPlan } from '../plan/plan.ts';
import { DONE, type Run } from '../run/run.ts';
import { awaitOpening, type Steering } from '../temporary/cordon.ts';
import { ensurePinned } from '../temporary/pin.ts';
import { ensurePrepared } from '../volumes/copy/prepare.ts';
import { holdIdOf } from './steps/hold.ts';
import { awaitLeader, handOver, readLeaders } from './steps/leader.ts';
import { objectionToStop, requirePeersToRefill, unreadyPeers } from './steps/peers.ts';
import { planSteering, UNSTEERED } from './steps/steering.ts';
import { ensureBothRetained, recordClaims } from './steps/swap.ts';
import { awaitGate } from './steps/user-command.ts';

const MOST_ROUNDS = 10;
const MOST_SWITCHOVERS = 2;

export type Admission =
  | { verdict: 'stop'; steering: Steering }
  /** It has become the leader, so another goes first. */
  | { verdict: 'later' }
  | { verdict: 'deferred'; why: string };

export const copies = ({ volumes }: ReplicaPlan): boolean => volumes.some(({ action }) => action === 'copy');

function deferral({ settings }: Run, replica: ReplicaPlan, estimate: number | undefined): string | undefined {
  const { deadline, maxDowntimeSeconds: most } = settings;
  if (deadline !== undefined && Date.now() > deadline) return `--deadline had passed before ${replica.name}'s turn.`;
  if (most === undefined || estimate === undefined || estimate <= most) return undefined;
  return `${replica.name} would be down for about ${formatDuration(estimate)}, longer than --max-downtime.`;
}

/** Waits until nothing stands against the stop. Undefined if the leader has changed meanwhile. */
function awaitClearance(
  run: Run,
  replica: ReplicaPlan,
  leader: string | undefined,
): Promise<{ pod?: Pod } | undefined> {
  return run.until<{ pod?: Pod } | undefined>(replica.name, async () => {
    if ((await readLeaders(run)).join() !== (leader ?? '')) return DONE;
    const { pod, wait } = await objectionToStop(run, replica);
    return wait ? { wait } : { done: { pod } };
  });
}

async function switchOver(run: Run, replica: ReplicaPlan, command: string): Promise<void> {
  await run.until(replica.name, async () => {
    const wait = await unreadyPeers(run, replica);
    return wait ? { wait } : DONE;
  });
  await handOver(run, replica, command);
}

/**
 * Everything that must hold before a replica stops. Some of it takes long, so the quick checks are made again
 * last. On `stop`, the journal says that the turn has begun.
 */
export async function admit(run: Run, replica: ReplicaPlan): Promise<Admission> {
  const { operation, settings } = run;
  for (let round = 0, switchovers = 0; round < MOST_ROUNDS; round += 1) {
    if (rebuilds(replica)) requirePeersToRefill(await requireSet(run), replica);
    const before = await readPod(run, replica.name);
    const leader = isReady(before) ? await awaitLeader(run) : (await readLeaders(run)).join() || undefined;
    const leads = isReady(before) && leader === replica.name;
    if (leads && awaitingTurn(operation).length > 1) return { verdict: 'later' };

    await recordClaims(run, replica);
    const { downtimeSeconds } = copies(replica) ? await ensurePrepared(run, replica) : {};
    const estimate = isReady(before) ? downtimeSeconds : undefined;
    const tooEarly = deferral(run, replica, estimate);
    if (tooEarly) return { verdict: 'deferred', why: tooEarly };
    if (leads && settings.switchover !== undefined) {
      if ((switchovers += 1) > MOST_SWITCHOVERS) break;
      await switchOver(run, replica, settings.switchover);
      continue;
    }

    const cleared = await awaitClearance(run, replica, leader);
    if (!cleared || cleared.pod?.metadata.uid !== before?.metadata.uid) continue;
    if (isReady(cleared.pod)) await awaitGate(run, replica, 'before-stop');
    const tooLate = deferral(run, replica, estimate);
    if (tooLate) return { verdict: 'deferred', why: tooLate };
    await ensurePinned(run);
    const steering = cleared.pod ? await planSteering(run, replica) : UNSTEERED;
    await awaitOpening(run, replica.name, steering);
    await ensureBothRetained(run, replica);

    const set = await requireSet(run);
    requirePeersToRefill(set, replica);
    const [leaders, { pod, wait }] = await Promise.all([readLeaders(run), objectionToStop(run, replica)]);
    const isAsCleared = pod?.metadata.uid === cleared.pod?.metadata.uid && isReady(pod) === isReady(cleared.pod);
    if (wait || !isAsCleared || leaders.join() !== (leader ?? '')) continue;
    run.signal.throwIfAborted();
    Object.assign(recordOf(operation, replica), {
      stage: 'stopping',
      holdId: holdIdOf(pod, set),
      wasServing: isReady(pod),
      stoppedAt: isReady(pod) ? Date.now() : undefined,
      sealed: undefined,
      escaped: undefined,
    });
    await run.save();
    return { verdict: 'stop', steering };
  }
  throw new Problem('failed', `${replica.name} was not stopped: its pod, its peers or the leader kept changing.`, {
    id: 'unsteady',
  });
}
