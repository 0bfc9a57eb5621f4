import { isCommitted } from '../../journal/hold-state.ts';
import type { Phase } from '../../journal/phase.ts';
import type { Facts, TurnPlan } from './machine.ts';

// The numbers are those of the rules in docs/safety.md.

/** Rule 3: a replica that is down may always be mended, but never emptied while its peers can't refill it. */
export const mayStop = (facts: Pick<Facts, 'serves' | 'peersReady'>, plan: Pick<TurnPlan, 'newVolumes'>): boolean =>
  facts.peersReady || (!facts.serves && plan.newVolumes !== 'empty');

/** Rule 2: starting empty among too few peers is worse than staying down. */
export const mayRelease = (facts: Facts, plan: TurnPlan): boolean =>
  plan.newVolumes !== 'empty' || !isPodHeld(facts) || facts.escaped || (facts.scale === 'enough' && facts.peersReady);

/** Rule 6. Also, the cluster must take the old claims back, and the replica's peers their data. */
export const mayGoBack = (phase: Phase, facts: Facts): boolean =>
  !isCommitted(phase, facts) && !facts.shared && facts.oldClaimsAdmitted && !facts.forgotten;

export const isPodHeld = ({ hold }: Pick<Facts, 'hold'>): boolean => hold === 'stopping' || hold === 'stopped';
