import type { VolumePlan } from '../../../model/plan.ts';
import type { MethodPlanner } from './method.ts';
import { snapshotPlanner } from './snapshot/method.ts';

/** The volume methods that have planning code of their own. */
export const METHOD_PLANNERS: Partial<Record<VolumePlan['action'], MethodPlanner>> = { snapshot: snapshotPlanner };
