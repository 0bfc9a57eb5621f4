// The program in the pod of a runner or a watchdog. bootstrap.cjs starts it.

import type { Assignment } from './assignment.ts';

declare const ORDERS: string;

const assignment = JSON.parse(ORDERS) as Assignment;
const { watches } = assignment;

// Imported on demand, so that a watchdog doesn't load the engine until it has to act.
if (watches) void import('../watchdog/pod.ts').then(({ runWatchdog }) => runWatchdog({ ...assignment, watches }));
else void import('./runner-pod.ts');
