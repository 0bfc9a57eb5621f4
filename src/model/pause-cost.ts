/** What an operator's pods need it for. */
export type NeededFor = 'start' | 'failover';

const COSTS = {
  start: "a pod that restarts won't become Ready",
  failover: 'nothing fails over if the primary stops',
};

/** What stops working while an operator is paused. `deployment` is set if that is scaled to zero. */
export function pauseCost({ neededFor, deployment }: { neededFor?: NeededFor; deployment?: string }): string {
  const cost = neededFor ? COSTS[neededFor] : 'it applies no changes and repairs nothing';
  const scope = deployment
    ? ` Deployment ${deployment} is scaled to zero, so that holds for everything it manages.`
    : '';
  return `While the operator is paused, ${cost}.${scope}`;
}
