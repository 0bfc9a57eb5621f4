import { isCommitted } from '../../journal/hold-state.ts';
import type { Phase } from '../../journal/phase.ts';
import type { KnownFacts, ReturnFacts, SetFacts, TurnPlan } from './machine.ts';

// The numbers are those of the rules in docs/safety.md.

/** Rule 3: a replica that is down may always be mended, but never emptied while its peers can't refill it. */
export const mayStop = (
  facts: Pick<KnownFacts & SetFacts, 'serves' | 'peersReady'>,
  plan: Pick<TurnPlan, 'newVolumes'>,
): boolean => facts.peersReady || (!facts.serves && plan.newVolumes !== 'empty');

/** Rule 2: starting empty among too few peers is worse than staying down. */
export const mayRelease = (facts: KnownFacts & SetFacts, plan: TurnPlan): boolean =>
  plan.newVolumes !== 'empty' || !isPodHeld(facts) || facts.escaped || (facts.scale === 'enough' && facts.peersReady);

/** Rule 6. Also, the cluster must take the old claims back, and the replica's peers their data. */
export const mayGoBack = (phase: Phase, facts: KnownFacts & ReturnFacts): boolean =>
  !isCommitted(phase, facts) && !facts.shared && facts.oldClaimsAdmitted && !facts.forgotten;

export const isPodHeld = ({ hold }: Pick<SetFacts, 'hold'>): boolean => hold === 'stopping' || hold === 'stopped';
