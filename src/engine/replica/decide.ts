import { isHoldIntact } from '../../journal/hold-state.ts';
import type { Phase } from '../../journal/phase.ts';
import type {
  FactsFor,
  TurnIntent,
  KnownFacts,
  TurnMove,
  RuleName,
  TurnFailure,
  TurnStep,
  TurnPlan,
} from './machine.ts';
import { isPodHeld, mayGoBack, mayRelease, mayStop } from './safety.ts';

type Rule<Name extends RuleName> = (facts: FactsFor<Name>, intent: TurnIntent, plan: TurnPlan) => TurnMove;

const RESTS: TurnMove = { leave: 'rests' };

/** The first of the steps that isn't done, or else the next phase. */
function through({ done }: KnownFacts, steps: TurnStep[], next: Phase): TurnMove {
  const step = steps.find((each) => !done.has(each));
  return step ? { do: step } : { enter: next };
}

/**
 * The order is: limits, waits, warm copy, gate, switchover, gate, stop. After a switchover, the turn is never deferred.
 */
const pending: Rule<'pending'> = (facts, intent, plan) => {
  if (facts.unwanted) return through(facts, ['discard'], 'skipped');
  if (intent !== 'forward') return RESTS;
  if (facts.scale === 'gone') return { fail: 'set-gone' };
  if (facts.scale === 'few' && plan.newVolumes === 'empty') return { fail: 'too-few-peers' };
  if (facts.serves && facts.leader === 'unclear') return { wait: 'leader' };
  const leads = facts.serves && facts.leader === 'this';
  if (leads && facts.othersWait) return { leave: 'later' };
  if (facts.limit !== 'none' && !facts.failedOver) return { leave: 'deferred' };
  // A replica that is already down gets its turn even during a pause, because the turn may fix it.
  if (facts.paused && facts.serves && !facts.failedOver) return { wait: 'pause' };
  if (!mayStop(facts, plan)) return { wait: 'peers' };
  if (facts.serves && facts.rolling) return { wait: 'rollout' };
  const handsOver = leads && plan.hasSwitchover;
  // Some PodDisruptionBudgets never allow evicting the leader. The switchover removes that obstacle.
  if (facts.obstacle === 'other' || (facts.obstacle === 'budget' && !handsOver)) return { wait: 'obstacle' };
  if (!facts.done.has('prepare')) return { do: 'prepare' };
  if (facts.serves && !facts.done.has('gate')) return { do: 'gate' };
  if (handsOver) return { do: 'switchover' };
  return through(facts, ['set-up-stop'], 'stopping');
};

/** A reason to end the outage now, while nothing has been swapped. */
function reasonToAbort(facts: FactsFor<'syncing'>, plan: TurnPlan): TurnFailure | undefined {
  if (!isHoldIntact(facts)) return 'hold-lost';
  // With no PV to replace, continuing is the quickest way to bring the replica back up.
  if (!facts.serves || plan.newVolumes === 'none') return undefined;
  if (facts.scale === 'gone') return 'set-gone';
  if (facts.rolling) return 'rollout';
  if (!facts.peersReady) return 'peer-down';
  // Once the final copy is done, swapping the PVCs takes no longer than restarting on the old PVs, so the limit is ignored.
  return facts.limit === 'downtime' && !facts.done.has('sync') ? 'overrun' : undefined;
}

const stopping: Rule<'stopping'> = (facts, intent, plan) => {
  if (intent !== 'forward') return { enter: 'restoring' };
  if (facts.hold === 'running') {
    const isStillSafe = !facts.inherited && !facts.done.has('evict') && !(facts.serves && facts.rolling);
    return isStillSafe && mayStop(facts, plan) ? { do: 'evict' } : { fail: 'not-cleared' };
  }
  const setback = isPodHeld(facts) && facts.nodeLost ? 'node-lost' : reasonToAbort(facts, plan);
  if (setback) return { fail: setback };
  return facts.hold === 'stopping' ? { wait: 'shutdown' } : { enter: 'syncing' };
};

const syncing: Rule<'syncing'> = (facts, intent, plan) => {
  if (intent !== 'forward') return { enter: 'restoring' };
  if (facts.hold === 'stopping') return { wait: 'shutdown' };
  const setback = reasonToAbort(facts, plan);
  return setback ? { fail: setback } : through(facts, ['sync'], plan.newVolumes === 'none' ? 'releasing' : 'fencing');
};

/** If the hold is intact before and after the PVCs are deleted, nothing has written to them since the final pass. */
const fencing: Rule<'fencing'> = (facts, intent, plan) => {
  const isUndisturbed = isHoldIntact(facts) && !facts.shared;
  if (intent !== 'forward' && (facts.oldClaimsAdmitted || !isUndisturbed)) return { enter: 'restoring' };
  if (!isUndisturbed) return { fail: isHoldIntact(facts) ? 'claim-shared' : 'hold-lost' };
  // While no process was watching, another pod could have mounted a PVC, written to it and been deleted.
  const wasUnwatched = facts.inherited && facts.done.size === 0 && facts.onOldVolumes !== 'none';
  if (wasUnwatched && plan.newVolumes === 'copied' && facts.oldClaimsAdmitted) return { fail: 'unwatched' };
  return through(facts, ['hold-pvcs', 'delete-pvcs'], 'rebinding');
};

/** Someone has bound the PVCs to their old PVs by hand and released the pod, so the copy is stale. */
const wasPutBack = (facts: FactsFor<'rebinding'>): boolean => facts.onOldVolumes !== 'none' && !isHoldIntact(facts);

const rebinding: Rule<'rebinding'> = (facts) => {
  if (wasPutBack(facts)) return { fail: facts.onOldVolumes === 'some' ? 'partly-put-back' : 'hold-lost' };
  return through(facts, ['rebind'], 'releasing');
};

const rebindingAborted: Rule<'rebinding-aborted'> = (facts, _, plan) => {
  if (wasPutBack(facts)) return facts.onOldVolumes === 'some' ? { fail: 'partly-put-back' } : { enter: 'withdrawing' };
  if (mayGoBack('rebinding', facts)) return { enter: 'withdrawing' };
  if (!mayRelease(facts, plan)) return { fail: 'unfit-to-start-empty' };
  return through(facts, ['rebind'], 'releasing');
};

const releasing: Rule<'releasing'> = (facts, intent, plan) => {
  if (facts.done.has('release') || facts.done.has('release-anywhere')) return { enter: 'starting' };
  if (!mayRelease(facts, plan)) {
    if (intent !== 'forward') return { fail: 'unfit-to-start-empty' };
    return { fail: facts.scale === 'enough' ? 'peer-down' : facts.scale === 'few' ? 'too-few-peers' : 'set-gone' };
  }
  // The PVCs may have changed since the process that replaced them died.
  if (facts.inherited && isHoldIntact(facts) && !facts.done.has('rebind')) return { do: 'rebind' };
  return { do: intent === 'forward' ? 'release' : 'release-anywhere' };
};

const releasingAborted: Rule<'releasing-aborted'> = (facts, intent, plan) =>
  isPodHeld(facts) && mayGoBack('releasing', facts)
    ? { enter: plan.newVolumes === 'none' ? 'restoring' : 'withdrawing' }
    : releasing(facts, intent, plan);

const withdrawing: Rule<'withdrawing'> = (facts) => {
  if (wasPutBack(facts)) {
    return facts.onOldVolumes === 'some' ? { fail: 'partly-put-back' } : through(facts, ['keep-new-pvs'], 'restoring');
  }
  return mayGoBack('withdrawing', facts) ? through(facts, ['withdraw'], 'restoring') : { enter: 'rebinding' };
};

const confirming: Rule<'confirming'> = (facts, intent, plan) => {
  if (intent !== 'forward') return RESTS;
  if (!facts.done.has('confirm')) return { do: 'confirm' };
  if (facts.placement === 'right') return { enter: 'done' };
  if (facts.placement === 'wrong') return { enter: 'pending', after: 'landed-elsewhere' };
  return { enter: plan.newVolumes === 'none' ? 'pending' : 'done', after: 'landed-elsewhere-again' };
};

const RULES: { [Name in RuleName]: Rule<Name> } = {
  pending,
  'pending-aborted': () => RESTS,
  stopping,
  syncing,
  fencing,
  rebinding,
  'rebinding-aborted': rebindingAborted,
  releasing,
  'releasing-aborted': releasingAborted,
  starting: (facts, intent) => (intent === 'abort' ? RESTS : through(facts, ['start'], 'confirming')),
  confirming,
  done: () => RESTS,
  withdrawing,
  restoring: (facts) => through(facts, ['restore'], 'pending'),
  skipped: () => RESTS,
};

/** Which rule applies, and therefore which facts must be observed. */
export function ruleFor(phase: Phase, intent: TurnIntent): RuleName {
  if (phase === 'pending' && intent === 'abort') return 'pending-aborted';
  if ((phase === 'rebinding' || phase === 'releasing') && intent !== 'forward') return `${phase}-aborted`;
  return phase;
}

/** The next move of one replica's turn. It does no I/O. */
export const decide = <Name extends RuleName>(
  rule: Name,
  facts: FactsFor<Name>,
  intent: TurnIntent,
  plan: TurnPlan,
): TurnMove => RULES[rule](facts, intent, plan);
