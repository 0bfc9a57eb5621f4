import { decide, ruleFor } from '../../src/engine/replica/decide.ts';
import type { FactsFor, TurnIntent, TurnMove, RuleName, TurnStep, TurnPlan } from '../../src/engine/replica/machine.ts';
import { PHASES, type Phase } from '../../src/journal/phase.ts';

type KeysOfAny<Union> = Union extends unknown ? keyof Union : never;
type ValueInAny<Union, Name> = Union extends unknown ? (Name extends keyof Union ? Union[Name] : never) : never;

/** The facts of all rules together. */
type Facts = { [Name in KeysOfAny<FactsFor<RuleName>>]: ValueInAny<FactsFor<RuleName>, Name> };

const EITHER = [false, true];

/** Every value of every fact. The compiler asks for a row for each new one. */
const VALUES: { [Name in Exclude<keyof Facts, 'done'>]: Facts[Name][] } = {
  inherited: EITHER,
  serves: EITHER,
  peersReady: EITHER,
  scale: ['enough', 'few', 'gone'],
  rolling: EITHER,
  unwanted: EITHER,
  leader: ['this', 'other', 'unclear'],
  othersWait: EITHER,
  paused: EITHER,
  failedOver: EITHER,
  limit: ['none', 'deadline', 'downtime'],
  obstacle: ['none', 'budget', 'other'],
  hold: ['running', 'stopping', 'stopped', 'no-pod', 'gone'],
  nodeLost: EITHER,
  shared: EITHER,
  onOldVolumes: ['all', 'some', 'none'],
  oldClaimsAdmitted: EITHER,
  escaped: EITHER,
  forgotten: EITHER,
  placement: ['right', 'wrong', 'wrong-again'],
};

export const INTENTS: TurnIntent[] = ['forward', 'abort', 'prepare'];
export const PLANS: TurnPlan[] = (['none', 'copied', 'kept', 'empty'] as const).flatMap((newVolumes) =>
  EITHER.map((hasSwitchover) => ({ newVolumes, hasSwitchover })),
);

type Known = Partial<Omit<Facts, 'done'>>;

/** One row of the table: the move for all the situations that agree with `facts`. */
export interface Row {
  phase: Phase;
  intent: TurnIntent;
  plan: TurnPlan;
  /** Only those that `decide` has looked at. The others can be anything. */
  facts: Known;
  done: TurnStep[];
  move: TurnMove;
}

class Unknown extends Error {
  readonly fact: keyof Known;

  constructor(fact: keyof Known) {
    super(fact);
    this.fact = fact;
  }
}

/** Calls `decide`, and branches on each fact at the moment that it is read, and on each step that it takes. */
function rowsOf(row: Omit<Row, 'move'>): Row[] {
  const read = (known: Known, name: keyof Facts): unknown => {
    if (name === 'done') return new Set(row.done);
    if (name in known) return known[name];
    throw new Unknown(name);
  };
  try {
    const facts = new Proxy(row.facts, { get: (known, name) => read(known, name as keyof Facts) }) as Facts;
    return [{ ...row, move: decide(ruleFor(row.phase, row.intent), facts, row.intent, row.plan) }];
  } catch (error) {
    if (!(error instanceof Unknown)) throw error;
    return VALUES[error.fact].flatMap((value) => rowsOf({ ...row, facts: { ...row.facts, [error.fact]: value } }));
  }
}

/** The facts and the intent may change after any step, so each set of finished steps is tried with all of them. */
function rowsOfPhase(phase: Phase): Row[] {
  const rows: Row[] = [];
  const dones = new Map<string, TurnStep[]>([['', []]]);
  for (const done of dones.values()) {
    const found = INTENTS.flatMap((intent) =>
      PLANS.flatMap((plan) => rowsOf({ phase, intent, plan, facts: {}, done })),
    );
    for (const { move } of found) {
      const next = 'do' in move ? [...new Set([...done, move.do])].sort() : done;
      dones.set(next.join(), next);
    }
    rows.push(...found);
  }
  return rows;
}

/** The whole of `decide`, as a table. */
export const allRows = (): Row[] => (Object.keys(PHASES) as Phase[]).flatMap(rowsOfPhase);

/** Whether a fact can have this value in a row. */
export const mayBe = <Name extends keyof Known>({ facts }: Row, name: Name, ...values: Known[Name][]): boolean =>
  !(name in facts) || values.includes(facts[name]);
