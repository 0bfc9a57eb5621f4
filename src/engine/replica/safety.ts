import { isCommitted } from '../../journal/hold-state.ts';
import type { Phase } from '../../journal/phase.ts';
import type { KnownFacts, ReturnFacts, SetFacts, TurnPlan } from './machine.ts';

// The numbers are those of the rules in docs/safety.md.

/**
 * Rule 3: stop a replica only if all others are Ready. One that is already down may always be stopped, unless it is to
 * get an empty PV, which the others must refill.
 */
export const mayStop = (
  facts: Pick<KnownFacts & SetFacts, 'serves' | 'peersReady'>,
  plan: Pick<TurnPlan, 'newVolumes'>,
): boolean => facts.peersReady || (!facts.serves && plan.newVolumes !== 'empty');

/** Rule 2: it is better for a replica to stay down than to start on an empty PV with too few replicas to refill it. */
export const mayRelease = (facts: KnownFacts & SetFacts, plan: TurnPlan): boolean =>
  plan.newVolumes !== 'empty' || !isPodHeld(facts) || facts.escaped || (facts.scale === 'enough' && facts.peersReady);

/**
 * Rule 6. Also, no other pod may use the PVCs, the API server must admit the old PVCs, and the database must still
 * accept the old data.
 */
export const mayGoBack = (phase: Phase, facts: KnownFacts & ReturnFacts): boolean =>
  !isCommitted(phase, facts) && !facts.shared && facts.oldClaimsAdmitted && !facts.forgotten;

export const isPodHeld = ({ hold }: Pick<SetFacts, 'hold'>): boolean => hold === 'stopping' || hold === 'stopped';
