import { isReady } from '../../model/pods.ts';
import { count, listOf } from '../../model/wording.ts';
import { FEWEST_TO_REBUILD, rebuilds } from '../plan.ts';
import type { Check } from './check.ts';

export const rebuildPeers: Check = {
  id: 'rebuild-peers',
  summary: 'A rebuild needs at least three replicas, all of them Ready.',
  override: 'never',
  judge(subject) {
    if (!subject.plan.replicas.some(rebuilds)) return [];
    const replicas = subject.replicas.filter(({ leftover }) => !leftover);
    const unready = replicas.filter(({ pod }) => !isReady(pod)).map(({ name }) => name);
    if (replicas.length >= FEWEST_TO_REBUILD && unready.length === 0) {
      const message = 'Each replica starts on an EMPTY volume, and must get all its data back from its peers.';
      return [{ severity: 'warning', message, fix: '' }];
    }
    const found = unready.length > 0 ? `not Ready: ${listOf(unready)}` : `it has ${count(replicas.length, 'replica')}`;
    return [
      {
        message: `A rebuild needs at least ${FEWEST_TO_REBUILD} replicas, all healthy, to refill from; ${found}.`,
        fix: 'Use the default --strategy copy, which needs no peers.',
      },
    ];
  },
};

export const readyMeansSynced: Check = {
  id: 'ready-means-synced',
  summary: 'A rebuild has no `--gate`, and no profile that can tell when a replica has refilled.',
  override: 'accept',
  judge(subject) {
    const isGated = subject.settings.gate !== undefined || subject.snapshot.application?.profile?.refills;
    if (!subject.plan.replicas.some(rebuilds) || isGated) return [];
    return [
      {
        message: 'A replica can be Ready long before it has its data back, and the next one would be emptied too soon.',
        fix: 'Give --app galera or --app rabbitmq, or a --gate COMMAND that exits 0 only when $STS_POD has caught up.',
      },
    ];
  },
};
