import { isStaged, rebuilds, volumesOf } from '../../../model/plan.ts';
import { adviceOnLoss, describeLoss, lostVolumesOf } from '../lost-disks.ts';
import { isLocal, isLost, isMountable, whereIs } from '../placement/volumes.ts';
import type { Check, Verdict } from './check.ts';

export const diskLost: Check = {
  id: 'disk-lost',
  judge({ plan, goal, replicas, snapshot: { nodes, address } }) {
    return replicas.flatMap((replica): Verdict[] => {
      const planned = plan.replicas.find(({ name }) => name === replica.name);
      const lost = lostVolumesOf(replica, nodes).map(({ claimName }) => claimName);
      if (!planned || lost.length === 0) return [];
      if (rebuilds(planned)) {
        const others = planned.volumes.filter(({ action }) => action !== 'rebuild').map(({ claim }) => claim);
        const message = `${replica.name} starts with ${lost.join(', ')} empty, and with its old data on ${others.join(', ')}.`;
        return others.length > 0
          ? [{ severity: 'warning', message, fix: 'Make sure that the application can start in that state.' }]
          : [];
      }
      const isCopied = planned.volumes.some((volume) => isStaged(volume) && lost.includes(volume.claim));
      const isMoved = goal.where && replica.pod && (goal.ordinals?.includes(replica.ordinal) ?? true);
      if (!isCopied && !isMoved) return [];
      const fix = adviceOnLoss({ address, set: plan.name, replica, replicas, nodes }).join('\n');
      return [{ message: describeLoss(replica, nodes), fix }];
    });
  },
};

export const sourceUnreachable: Check = {
  id: 'source-unreachable',
  judge({ plan, replicas, snapshot: { nodes } }) {
    const copied = volumesOf(plan).flatMap(({ action, claim }) => (action === 'copy' ? claim : []));
    // Skip a pod that has a node: the check node-not-ready reports that case.
    return replicas
      .filter(({ pod }) => nodes.length > 0 && !pod?.spec.nodeName)
      .flatMap(({ volumes }) => volumes)
      .flatMap(({ claimName, volume }) => {
        if (!volume || !copied.includes(claimName) || isMountable(volume, nodes) || isLost(volume, nodes)) return [];
        return {
          message: `${claimName} is ${whereIs(volume, nodes)}, where no node is Ready, so there is nowhere to copy from.`,
          fix: isLocal(volume)
            ? 'Bring that node back. If it is gone for good, delete its Node object, and status will say how to rebuild the replica.'
            : 'Add a node there, or use --strategy snapshot, which needs no node there.',
        };
      });
  },
};
