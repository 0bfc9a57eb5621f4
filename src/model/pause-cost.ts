/** What the pods depend on their operator for. */
export type NeededFor = 'start' | 'failover';

const COSTS = {
  start: "a pod that restarts won't become Ready",
  failover: 'nothing fails over if the primary stops',
};

/** Describes what stops working while an operator is paused. `deployment` is set if it is paused by scaling to zero. */
export function pauseCost({ neededFor, deployment }: { neededFor?: NeededFor; deployment?: string }): string {
  const cost = neededFor ? COSTS[neededFor] : 'it applies no changes and repairs nothing';
  const scope = deployment
    ? ` Deployment ${deployment} is scaled to zero, so this applies to everything that the operator manages.`
    : '';
  return `While the operator is paused, ${cost}.${scope}`;
}
