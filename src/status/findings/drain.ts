import { namesOf } from '../../model/cluster-state.ts';
import { cordonHolders } from '../../model/marks.ts';
import { isFinished } from '../../model/pods.ts';
import { listOf } from '../../model/wording.ts';
import { controllerOf } from '../../planning/plan/placement/displaced.ts';
import { finding } from '../catalog.ts';
import { isMidTurn } from '../report.ts';
import type { FindingRule } from './rule.ts';

/** `kubectl drain` cordons the node, and only then refuses pods that have no controller, as our movers don't. */
export const drainsBlocked: FindingRule = ({ movers, lookup, status: { operation }, plugin, kubectl }) => {
  const blocking = movers.filter((pod) => {
    const node = lookup.nodes.get(pod.spec.nodeName ?? '');
    const isUsersCordon = node?.spec?.unschedulable && cordonHolders(node).length === 0;
    return isUsersCordon && !controllerOf(pod) && !isFinished(pod) && !pod.metadata.deletionTimestamp;
  });
  // With no operation, `temporary-left` says how to remove them.
  if (!operation || blocking.length === 0) return [];
  const nodes = [...new Set(blocking.flatMap(({ spec }) => spec.nodeName ?? []))];
  const message = `kubectl drain refuses ${listOf(nodes)} while our mover pods run there: ${listOf(namesOf(blocking))}. A refused drain leaves the node cordoned.`;
  const deletion = kubectl('delete', 'pod', ...namesOf(blocking));
  const fix =
    operation.state === 'running'
      ? ['Wait for the run to end. Or stop it, delete the mover pods, and drain again:', plugin('stop'), deletion]
      : operation.replicas.some(isMidTurn)
        ? ["A replica's turn is unfinished. Finish the operation before you drain:", plugin('resume')]
        : ['Delete the mover pods, and drain again. No data is lost, and resume starts new ones:', deletion];
  return [finding('drain-blocked', 'warning', message, ...fix)];
};
