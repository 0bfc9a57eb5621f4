// The program in the pod of a runner or a watchdog. engine/detached/bootstrap.cjs starts it.

import type { RunnerAssignment } from './engine/detached/assignment.ts';

declare const ORDERS: string;

const assignment = JSON.parse(ORDERS) as RunnerAssignment;
const { watches } = assignment;

// Imported on demand, so that a watchdog doesn't load the engine until it has to act.
if (watches) void import('./engine/watchdog/pod.ts').then(({ runWatchdog }) => runWatchdog({ ...assignment, watches }));
else void import('./cli/runner-pod.ts');
