import { holdAmong } from '../../journal/hold-state.ts';
import { awaitingTurn, swapsOf, type Swap } from '../../journal/progress.ts';
import { readClaim, readNode, readPods, readPodsAround, readSet } from '../../kube/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { Wait } from '../../model/events.ts';
import { hasClearLeader, willHandOver, type Leadership } from '../../model/members.ts';
import type { Pod, StatefulSet } from '../../model/objects.ts';
import { FEWEST_TO_REBUILD, getsFreshVolume } from '../../model/plan.ts';
import { isNodeReady, isReady } from '../../model/pods.ts';
import { ordinalsOf, requestOf } from '../../model/replicas.ts';
import { comingRestarts } from '../../model/rollout.ts';
import { podOfReplica, podsOfReplica } from '../../model/workload.ts';
import { recoverySecondsOf } from '../../planning/plan/outage.ts';
import type { Run } from '../context/run.ts';
import type {
  TurnIntent,
  KnownFacts,
  ObservedFacts,
  OutageFacts,
  PendingFacts,
  ReturnFacts,
  RuleName,
  SetFacts,
  SwapFacts,
} from './machine.ts';
import { isUnwanted } from './scaled-away.ts';
import { unreadyMembers } from './steps/group.ts';
import { readLeadership } from './steps/leader.ts';
import { obstacleTo, otherPodOnClaims, unreadyPeers } from './steps/peers.ts';
import { recheck } from './steps/recheck.ts';
import { misplacement } from './steps/steering.ts';
import { refusalOfOldClaims } from './steps/unswap.ts';
import type { Turn } from './turn.ts';

/** The facts for `decide`, and the objects and explanations behind them, which messages use. */
export interface Observation<Facts = KnownFacts & Partial<PendingFacts>> {
  facts: Facts;
  pod?: Pod;
  set?: StatefulSet;
  leadership?: Leadership;
  peers?: Wait;
  /** The other replicas that a rollout will restart. */
  rolled?: string[];
  obstacle?: Wait;
  /** Why the old PVCs can't be created again. */
  refusal?: string;
}

async function observeSet(run: Run, turn: Turn): Promise<Observation<SetFacts> & { pods: Pod[] }> {
  const { replica } = turn;
  const [around, found, listed, inGroup] = await Promise.all([
    readPodsAround(run, replica.name),
    readSet(run),
    turn.set && readPods(run, turn.set),
    unreadyMembers(run, turn),
  ]);
  const set = found?.metadata.deletionTimestamp ? undefined : found;
  const pods = listed ?? (set ? await readPods(run, set) : []);
  const pod = podOfReplica(around, replica.name);
  Object.assign(turn, { pod, set, around });
  const hold = holdAmong(replica.name, turn.record, around, found);
  if (!set) return { pod, pods, facts: { hold, scale: 'gone', peersReady: false, rolling: false } };

  const peers = unreadyPeers(set, pods, replica) ?? inGroup;
  // Under OrderedReady the StatefulSet controller updates no pod while this replica is down.
  const mayRoll = turn.record.phase === 'pending' || set.spec.podManagementPolicy === 'Parallel';
  const rolled = mayRoll ? comingRestarts(set, pods).filter((name) => name !== replica.name) : [];
  const scale = ordinalsOf(set).length < FEWEST_TO_REBUILD ? 'few' : 'enough';
  return { pod, set, pods, peers, rolled, facts: { hold, scale, peersReady: !peers, rolling: rolled.length > 0 } };
}

function limitOf({ settings }: Run, estimate = 0): PendingFacts['limit'] {
  if (Date.now() > (settings.deadline ?? Infinity)) return 'deadline';
  return estimate > (settings.maxDowntimeSeconds ?? Infinity) ? 'downtime' : 'none';
}

/** Compares `--max-downtime` with the shortest downtime that is still possible if the turn continues. */
function downtimeLimitOf({ settings }: Run, { record, outage, syncEndsAt = 0 }: Turn): OutageFacts['limit'] {
  const lasted = (Math.max(Date.now(), syncEndsAt) - (record.stoppedAt ?? Date.now())) / 1000;
  return lasted + (outage ? recoverySecondsOf(outage) : 0) > (settings.maxDowntimeSeconds ?? Infinity)
    ? 'downtime'
    : 'none';
}

async function observePending(run: Run, turn: Turn): Promise<Observation<PendingFacts>> {
  // The checks need several round trips, so they run in parallel with the other reads.
  const [{ obstacle: found, ...seen }, objection] = await Promise.all([
    observeReadiness(run, turn),
    recheck(run, turn),
  ]);
  const obstacle = objection ?? found;
  return { ...seen, obstacle, facts: { ...seen.facts, ...(objection && { obstacle: 'other' }) } };
}

async function observeReadiness(run: Run, turn: Turn): Promise<Observation<PendingFacts>> {
  const { replica } = turn;
  const [{ pods, facts, ...seen }, claims] = await Promise.all([
    observeSet(run, turn),
    Promise.all(replica.volumes.filter(getsFreshVolume).map(({ claim }) => readClaim(run, claim))),
  ]);
  const { pod, set } = seen;
  const serves = isReady(pod);
  const leadership = set && serves ? await readLeadership(run, set, pods, 'lately') : undefined;
  const leaders = leadership?.names;
  turn.plan.hasSwitchover = willHandOver(leadership, replica.name);
  const situation = JSON.stringify([
    pod?.metadata.uid,
    serves,
    leaders,
    claims.map((claim) => claim && String(requestOf(claim))),
  ]);
  if (situation !== turn.clearedFor) Object.assign(turn, { clearedFor: situation, done: new Set() });

  const isPrepared = turn.done.has('prepare');
  const [unwanted, obstacle] = await Promise.all([
    isUnwanted(run, replica, set),
    set && obstacleTo(run, replica, pod, set),
  ]);
  const leader =
    leadership && !hasClearLeader(leadership) ? 'unclear' : leaders?.includes(replica.name) ? 'this' : 'other';
  return {
    ...seen,
    leadership,
    obstacle,
    facts: {
      ...facts,
      serves,
      unwanted,
      leader,
      othersWait: awaitingTurn(run.operation).some(({ name }) => name !== replica.name && !leaders?.includes(name)),
      paused: run.isPaused(),
      failedOver: turn.tries.has('switchover'),
      limit: limitOf(run, serves ? turn.record.expected?.[isPrepared ? 'high' : 'floor'] : undefined),
      obstacle: obstacle ? (obstacle.isBudget ? 'budget' : 'other') : 'none',
    },
  };
}

async function observeOutage(run: Run, turn: Turn): Promise<Observation<OutageFacts>> {
  const { pods, facts, ...seen } = await observeSet(run, turn);
  return { ...seen, facts: { ...facts, limit: downtimeLimitOf(run, turn) } };
}

async function observeStopping(run: Run, turn: Turn): Promise<Observation<ObservedFacts['stopping']>> {
  const knownNode = turn.pod?.spec.nodeName;
  const [{ pods, facts, ...seen }, node] = await Promise.all([observeSet(run, turn), readNode(run, knownNode)]);
  const own = podsOfReplica(turn.around ?? [], turn.replica.name);
  const areLost = await inParallel(
    own,
    REQUESTS_AT_ONCE,
    async ({ spec: { nodeName } }) =>
      !!nodeName && !isNodeReady(nodeName === knownNode ? node : await readNode(run, nodeName)),
  );
  const lost = own[areLost.indexOf(true)];
  return { ...seen, pod: lost ?? seen.pod, facts: { ...facts, nodeLost: !!lost, limit: downtimeLimitOf(run, turn) } };
}

/** `moved` has the swaps whose PVC is missing, is being deleted, or is no longer bound to its old PV. */
async function observeClaims(
  run: Run,
  { replica }: Turn,
): Promise<Pick<SwapFacts, 'onOldVolumes'> & { moved: Swap[] }> {
  const swaps = swapsOf(run.operation, replica);
  const claims = await Promise.all(swaps.map(({ plan }) => readClaim(run, plan.claim)));
  const moved = swaps.filter(({ record: { oldVolume } }, index) => {
    const claim = claims[index];
    return claim?.spec.volumeName !== oldVolume || !!claim.metadata.deletionTimestamp;
  });
  return { moved, onOldVolumes: moved.length === swaps.length ? 'none' : moved.length === 0 ? 'all' : 'some' };
}

async function observeSwap(run: Run, turn: Turn): Promise<Observation<SwapFacts>> {
  const [{ pods, facts, ...seen }, { onOldVolumes }] = await Promise.all([
    observeSet(run, turn),
    observeClaims(run, turn),
  ]);
  return { ...seen, facts: { ...facts, onOldVolumes } };
}

async function observeReturn(run: Run, turn: Turn, intent: TurnIntent): Promise<Observation<ReturnFacts>> {
  // The dry runs would add to the downtime, so they are sent only while a return is being decided: before the
  // withdrawal in a turn that is going back, and in a `fencing` phase that an earlier process began.
  const isGoingBack = intent !== 'forward' || turn.record.phase === 'withdrawing';
  const mayReturn = isGoingBack ? !turn.done.has('withdraw') : turn.inherited;
  const claims = Promise.all([observeClaims(run, turn), otherPodOnClaims(run, turn.replica)]);
  const [{ pods, facts, ...seen }, [{ onOldVolumes }, obstacle], refusal] = await Promise.all([
    observeSet(run, turn),
    claims,
    claims.then(([{ moved }]) => refusalOfOldClaims(run, mayReturn ? moved : [])),
  ]);
  return {
    ...seen,
    obstacle,
    refusal,
    facts: { ...facts, onOldVolumes, shared: !!obstacle, oldClaimsAdmitted: !refusal },
  };
}

async function observePlacement(run: Run, turn: Turn): Promise<Observation<ObservedFacts['confirming']>> {
  const wrong = turn.wasMisplaced ? 'wrong-again' : 'wrong';
  return { facts: { placement: misplacement(run, turn.replica) ? wrong : 'right' } };
}

const observeNothing = async (): Promise<Observation<object>> => ({ facts: {} });

const OBSERVERS: {
  [Name in RuleName]: (run: Run, turn: Turn, intent: TurnIntent) => Promise<Observation<ObservedFacts[Name]>>;
} = {
  pending: observePending,
  'pending-aborted': observeNothing,
  stopping: observeStopping,
  syncing: observeOutage,
  fencing: observeReturn,
  rebinding: observeSwap,
  'rebinding-aborted': observeReturn,
  releasing: observeSwap,
  'releasing-aborted': observeReturn,
  starting: observeNothing,
  confirming: observePlacement,
  done: observeNothing,
  withdrawing: observeReturn,
  restoring: observeNothing,
  skipped: observeNothing,
};

/** Reads the facts that one rule of `decide` needs. */
export async function observe<Name extends RuleName>(
  rule: Name,
  run: Run,
  turn: Turn,
  intent: TurnIntent,
): Promise<Observation<KnownFacts & ObservedFacts[Name]>> {
  const seen = await OBSERVERS[rule](run, turn, intent);
  const { record, done, inherited } = turn;
  const { wasServing: serves = false, escaped = false, forgotten = false } = record;
  return { ...seen, facts: { done, inherited, serves, escaped, forgotten, ...seen.facts } };
}
