import { FEWEST_TO_REBUILD, needsTurn, rebuilds } from '../../../model/plan.ts';
import { isReady } from '../../../model/pods.ts';
import type { Replica } from '../../../model/replicas.ts';
import { count, listOf } from '../../../model/wording.ts';
import { adviceOnLoss, lostVolumesOf } from '../lost-disks.ts';
import type { Check, CheckInput } from './check.ts';

/** The first replica to be rebuilt whose local PV is on a node that no longer exists. */
const lostReplicaOf = ({ plan, replicas, snapshot }: CheckInput): Replica | undefined =>
  replicas.find(
    (replica) =>
      !replica.leftover &&
      lostVolumesOf(replica, snapshot.nodes).length > 0 &&
      plan.replicas.some((each) => each.name === replica.name && rebuilds(each)),
  );

const isAlone = ({ plan }: CheckInput, replica: Replica | undefined): boolean =>
  plan.replicas.filter(needsTurn).every(({ name }) => name === replica?.name);

export const rebuildPeers: Check = {
  id: 'rebuild-peers',
  judge(subject) {
    if (!subject.plan.replicas.some(rebuilds)) return [];
    const replicas = subject.replicas.filter(({ leftover }) => !leftover);
    const lost = lostReplicaOf(subject);
    // If only one replica is to be rebuilt, it may be down: its data may be what keeps it from starting.
    const only = replicas.find((replica) => isAlone(subject, replica));
    const unready = replicas
      .filter((replica) => replica !== lost && replica !== only && !isReady(replica.pod))
      .map(({ name }) => name);
    if (replicas.length >= FEWEST_TO_REBUILD && unready.length === 0) {
      const message = `${only?.name ?? 'Each replica'} starts on an EMPTY volume, and must get all its data back from its peers.`;
      return [{ severity: 'warning', message, fix: '' }];
    }
    const found = unready.length > 0 ? `not Ready: ${listOf(unready)}` : `it has ${count(replicas.length, 'replica')}`;
    return [
      {
        message: `A rebuild needs at least ${FEWEST_TO_REBUILD} replicas, all healthy, so that an emptied one can get its data back; ${found}.`,
        fix: lost
          ? adviceOnLoss({ ...subject.snapshot, set: subject.plan.name, replica: lost, replicas }).join('\n')
          : 'Use the default --strategy copy, which needs no peers.',
      },
    ];
  },
};

export const readyMeansSynced: Check = {
  id: 'ready-means-synced',
  judge(subject) {
    const isGated = subject.settings.gate !== undefined || subject.snapshot.application?.profile?.refills;
    if (!subject.plan.replicas.some(rebuilds) || isGated) return [];
    // Rebuilding only a replica whose disk is already lost needs no gate: no other replica stops after it.
    if (isAlone(subject, lostReplicaOf(subject))) return [];
    return [
      {
        message: 'A replica can be Ready long before it has its data back, and the next one would be emptied too soon.',
        fix: 'Give --app galera or --app rabbitmq, or a --gate COMMAND that exits 0 only when $STS_POD has caught up.',
      },
    ];
  },
};
