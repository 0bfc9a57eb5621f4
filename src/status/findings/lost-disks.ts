import type { Replica } from '../../model/replicas.ts';
import { isStatefulSet } from '../../model/workload.ts';
import { adviceOnLoss, describeLoss, lostVolumesOf } from '../../planning/plan/lost-disks.ts';
import { finding } from '../catalog.ts';
import { isUnscheduled } from '../inventory/survey.ts';
import { replicasInScale, isInTurn, lines, type RuleContext, type FindingRule } from './rule.ts';

/** Only for an unscheduled pod: otherwise not all Nodes have been read, and a missing one means nothing. */
export const hasLostDisk = ({ survey }: RuleContext, replica: Replica): boolean =>
  replica.pod !== undefined && isUnscheduled(replica.pod) && lostVolumesOf(replica, survey.nodes).length > 0;

export const disksLost: FindingRule = (subject) => {
  const { namespace, name: set, replicas } = subject;
  const { nodes, connectionFlags } = subject.survey;
  return replicasInScale(subject)
    .filter((replica) => hasLostDisk(subject, replica) && !isInTurn(subject, replica.name))
    .map((replica) => {
      const address = { namespace, connectionFlags };
      // An unfinished operation has its own advice, and its PVCs must not be changed by hand. Only a StatefulSet
      // has peers to rebuild from.
      const advice =
        subject.status.operation || !isStatefulSet(set) ? [] : adviceOnLoss({ address, set, replica, replicas, nodes });
      return finding('disk-lost', 'error', lines(describeLoss(replica, nodes)), ...advice);
    });
};
