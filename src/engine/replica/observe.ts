import { holdOf } from '../../journal/hold-state.ts';
import { isFenced, mayBeHeld } from '../../journal/phase.ts';
import { awaitingTurn, swapsOf } from '../../journal/progress.ts';
import { readClaim, readNode, readPod, readPods, readSet } from '../../kube/read.ts';
import type { Wait } from '../../model/events.ts';
import type { Leadership } from '../../model/members.ts';
import type { Claim, Pod, StatefulSet } from '../../model/objects.ts';
import { FEWEST_TO_REBUILD, getsFreshVolume } from '../../model/plan.ts';
import { isNodeReady, isReady } from '../../model/pods.ts';
import { ordinalsOf, requestOf } from '../../model/replicas.ts';
import { comingRestarts } from '../../model/rollout.ts';
import { comebackOf } from '../../planning/plan/outage.ts';
import type { Run } from '../context/run.ts';
import { QUIET, type Facts, type Intent } from './machine.ts';
import { readLeadership } from './steps/leader.ts';
import { claimSharer, obstacleTo, unreadyPeers } from './steps/peers.ts';
import { recheck } from './steps/recheck.ts';
import { misplacement } from './steps/steering.ts';
import { refusalOfOldClaims } from './steps/unswap.ts';
import type { Turn } from './turn.ts';

/** The facts, and the cluster's words for them. */
export interface Observation {
  facts: Facts;
  pod?: Pod;
  set?: StatefulSet;
  leadership?: Leadership;
  peers?: Wait;
  /** The peers that a rollout will restart. */
  rolled?: string[];
  obstacle?: Wait;
  /** Why the old claims can't be made again. */
  refusal?: string;
}

type Partly = Omit<Observation, 'facts'> & { facts: Partial<Facts> };

async function observeSet(run: Run, turn: Turn): Promise<Partly & { pods: Pod[] }> {
  const { replica } = turn;
  const [pod, found, listed] = await Promise.all([
    readPod(run, replica.name),
    readSet(run),
    turn.set && readPods(run, turn.set),
  ]);
  const set = found?.metadata.deletionTimestamp ? undefined : found;
  const pods = listed ?? (set ? await readPods(run, set) : []);
  Object.assign(turn, { pod, set });
  const hold = holdOf(turn.record, pod, found);
  if (!set) return { pod, pods, facts: { hold, scale: 'gone', peersReady: false } };

  const peers = unreadyPeers(set, pods, replica);
  // Under OrderedReady the controller rolls nothing while our replica is down.
  const mayRoll = turn.record.phase === 'pending' || set.spec.podManagementPolicy === 'Parallel';
  const rolled = mayRoll ? comingRestarts(set, pods).filter((name) => name !== replica.name) : [];
  const scale = ordinalsOf(set).length < FEWEST_TO_REBUILD ? 'few' : 'enough';
  return { pod, set, pods, peers, rolled, facts: { hold, scale, peersReady: !peers, rolling: rolled.length > 0 } };
}

/** Under `whenScaled: Delete` the controller makes the pod the claim's owner, and the claim then follows it. */
const isGoing = (claim: Claim | undefined): boolean =>
  !claim ||
  claim.metadata.deletionTimestamp !== undefined ||
  (claim.metadata.ownerReferences ?? []).some(({ kind }) => kind === 'Pod');

async function isUnwanted(run: Run, { replica }: Turn, set: StatefulSet | undefined): Promise<boolean> {
  if (!set || ordinalsOf(set).includes(replica.ordinal)) return false;
  return (await Promise.all(replica.volumes.map(({ claim }) => readClaim(run, claim)))).some(isGoing);
}

function limitOf({ settings }: Run, estimate = 0): Facts['limit'] {
  if (Date.now() > (settings.deadline ?? Infinity)) return 'deadline';
  return estimate > (settings.maxDowntimeSeconds ?? Infinity) ? 'downtime' : 'none';
}

/** How long the outage will have lasted at least, if the turn goes on. */
export function leastOutage({ record, outage, syncEndsAt = 0 }: Turn): number {
  const lasted = (Math.max(Date.now(), syncEndsAt) - (record.stoppedAt ?? Date.now())) / 1000;
  return lasted + (outage ? comebackOf(outage) : 0);
}

async function observePending(run: Run, turn: Turn): Promise<Partly> {
  // The checks need several round trips, so they run beside the other reads.
  const [{ obstacle: found, ...seen }, objection] = await Promise.all([
    observeReadiness(run, turn),
    recheck(run, turn),
  ]);
  const obstacle = objection ?? found;
  return { ...seen, obstacle, facts: { ...seen.facts, ...(objection && { obstacle: 'other' }) } };
}

async function observeReadiness(run: Run, turn: Turn): Promise<Partly> {
  const { replica } = turn;
  const [{ pods, facts, ...seen }, claims] = await Promise.all([
    observeSet(run, turn),
    Promise.all(replica.volumes.filter(getsFreshVolume).map(({ claim }) => readClaim(run, claim))),
  ]);
  const { pod, set } = seen;
  const serves = isReady(pod);
  const leadership = set && serves ? await readLeadership(run, set, pods, 'lately') : undefined;
  const leaders = leadership?.names;
  turn.plan.hasSwitchover = leadership?.handsOver ?? false;
  const situation = JSON.stringify([
    pod?.metadata.uid,
    serves,
    leaders,
    claims.map((claim) => claim && String(requestOf(claim))),
  ]);
  if (situation !== turn.clearedFor) Object.assign(turn, { clearedFor: situation, done: new Set() });

  const isPrepared = turn.done.has('prepare');
  const [unwanted, obstacle] = await Promise.all([
    isUnwanted(run, turn, set),
    set && obstacleTo(run, replica, pod, set),
  ]);
  const leader = leaders && leaders.length !== 1 ? 'unclear' : leaders?.[0] === replica.name ? 'this' : 'other';
  return {
    ...seen,
    leadership,
    obstacle,
    facts: {
      ...facts,
      serves,
      unwanted,
      leader,
      othersWait: awaitingTurn(run.operation).length > 1,
      paused: run.isPaused(),
      failedOver: turn.tries.has('switchover'),
      limit: limitOf(run, serves ? turn.record.expected?.[isPrepared ? 'high' : 'floor'] : undefined),
      obstacle: obstacle ? (obstacle.isBudget ? 'budget' : 'other') : 'none',
    },
  };
}

async function observeClaims(run: Run, turn: Turn, intent: Intent): Promise<Partly> {
  const { replica, record, inherited, done } = turn;
  const swaps = swapsOf(run.operation, replica);
  const looksBack = intent !== 'forward' || record.phase === 'withdrawing';
  const [claims, obstacle] = await Promise.all([
    Promise.all(swaps.map(({ plan }) => readClaim(run, plan.claim))),
    looksBack || record.phase === 'fencing' ? claimSharer(run, replica) : undefined,
  ]);
  const onOld = swaps.filter(({ record: { oldVolume } }, index) => {
    const claim = claims[index];
    return claim?.spec.volumeName === oldVolume && !claim.metadata.deletionTimestamp;
  });
  const mayReturn = looksBack ? !done.has('withdraw') : inherited && record.phase === 'fencing';
  const toMakeAgain = mayReturn ? swaps.filter((swap) => !onOld.includes(swap)) : [];
  const refusal = await refusalOfOldClaims(run, toMakeAgain);
  const onOldVolumes = onOld.length === 0 ? 'none' : onOld.length === swaps.length ? 'all' : 'some';
  return { obstacle, refusal, facts: { onOldVolumes, shared: !!obstacle, oldClaimsAdmitted: !refusal } };
}

async function observeHeld(run: Run, turn: Turn, intent: Intent): Promise<Partly> {
  const { phase } = turn.record;
  const knownNode = turn.pod?.spec.nodeName;
  const [{ pods, ...seen }, claims, node] = await Promise.all([
    observeSet(run, turn),
    phase === 'fencing' || isFenced(phase) ? observeClaims(run, turn, intent) : undefined,
    phase === 'stopping' ? readNode(run, knownNode) : undefined,
  ]);
  const nodeName = phase === 'stopping' ? seen.pod?.spec.nodeName : undefined;
  const nodeLost = !!nodeName && !isNodeReady(nodeName === knownNode ? node : await readNode(run, nodeName));
  const limit = leastOutage(turn) > (run.settings.maxDowntimeSeconds ?? Infinity) ? 'downtime' : 'none';
  return { ...seen, ...claims, facts: { ...seen.facts, ...claims?.facts, nodeLost, limit } };
}

async function observePhase(run: Run, turn: Turn, intent: Intent): Promise<Partly> {
  const { phase } = turn.record;
  if (phase === 'pending' && intent !== 'abort') return observePending(run, turn);
  if (mayBeHeld(phase) && phase !== 'restoring') return observeHeld(run, turn, intent);
  const wrong = turn.hasStrayed ? 'wrong-again' : 'wrong';
  return { facts: { placement: misplacement(run, turn.replica) ? wrong : 'right' } };
}

/** Everything that `decide` goes by. */
export async function observe(run: Run, turn: Turn, intent: Intent): Promise<Observation> {
  const seen = await observePhase(run, turn, intent);
  const { record, done, inherited } = turn;
  const known = { done, inherited, serves: record.wasServing ?? false, escaped: record.escaped ?? false };
  return { ...seen, facts: { ...QUIET, ...known, forgotten: record.forgotten ?? false, ...seen.facts } };
}
