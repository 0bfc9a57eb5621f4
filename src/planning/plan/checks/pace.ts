import { isStaged, volumesOf } from '../../../model/plan.ts';
import type { Check } from './check.ts';

export const nothingToPrepare: Check = {
  id: 'nothing-to-prepare',
  judge({ plan, settings }) {
    if (!settings.prepare || volumesOf(plan).some(isStaged)) return [];
    const message = 'This plan copies no data, so there is nothing to do ahead of time. It will only be recorded.';
    return [{ severity: 'warning', message, fix: 'Run resume to carry it out.' }];
  },
};
