import { namedClaimsOf, ordinalsOf } from '../../../model/replicas.ts';
import { listOf } from '../../../model/wording.ts';
import { volumeGoals } from '../selection.ts';
import type { Check, CheckInput, Verdict } from './check.ts';

const WORKLOAD_KINDS = ['cronjobs', 'deployments', 'statefulsets'];
const WHY = 'A copy would miss what the other pods write, so the PVC can only be expanded in place.';

/** Reports the other users of a PVC that the pod template mounts by claimName, which prevent replacing it. */
export function sharingOf({ snapshot, replicas }: CheckInput, claim: string): Verdict[] {
  const { set, workloads = [], unreadable } = snapshot;
  const own = replicas.filter(({ volumes }) => volumes.some(({ claimName }) => claimName === claim));
  if (own.length > 1) {
    return [
      {
        message: `The ${ordinalsOf(set).length} replicas of ${set.metadata.name} share ${claim}. ${WHY}`,
        fix: `To replace it, scale ${set.metadata.name} to one replica for the run.`,
      },
    ];
  }
  const mountedBy = own[0]?.volumes.find(({ claimName }) => claimName === claim)?.mountedBy ?? [];
  const pods = mountedBy.filter((name) => name !== own[0]?.name).map((name) => `pod ${name}`);
  const users = workloads.filter(({ claims }) => claims.includes(claim));
  const active = [...users.filter(({ isIdle }) => !isIdle).map(({ label }) => label), ...pods];
  if (active.length > 0) {
    return [
      {
        message: `${claim} is also mounted by ${listOf(active)}. ${WHY}`,
        fix: 'To replace it, scale the others to zero or suspend them for the run, and delete their pods, finished ones too.',
      },
    ];
  }
  const unread = unreadable.filter((kind) => WORKLOAD_KINDS.includes(kind));
  const doubts = [
    users.length > 0 &&
      `${claim} is also used by ${listOf(users.map(({ label }) => label))}, which has no pod at present.`,
    unread.length > 0 && `You may not list ${listOf(unread)}, so we can't tell whether any of them mounts ${claim}.`,
  ];
  const fix = 'Make sure that nothing else mounts it until the run has ended. The PVC is then bound to the new PV.';
  return doubts.flatMap((message) => (message ? { severity: 'warning', message, fix } : []));
}

export const namedClaimLeft: Check = {
  id: 'named-claim',
  judge({ snapshot, goal, replicas }) {
    const { set } = snapshot;
    const chosen = [...volumeGoals(snapshot, goal).keys()];
    if (chosen.length === 0) return [];
    const volumes = replicas.flatMap((replica) => replica.volumes);
    return namedClaimsOf(set).flatMap(({ template, claimName }): Verdict[] => {
      if (chosen.includes(template)) {
        // The user's deploy creates a PVC that is only in the manifest so far.
        if (goal.set || volumes.some((each) => each.claimName === claimName && each.claim)) return [];
        const message = `The pod's volume ${template} refers to PVC ${claimName}, which doesn't exist.`;
        return [{ message, fix: 'Create it, or correct its name in the pod template.' }];
      }
      if (goal.volumes?.every(({ name, fromClass }) => name ?? fromClass)) return [];
      const message = `PVC ${claimName} is mounted by name, not created from a volumeClaimTemplate, and is left unchanged.`;
      return [{ severity: 'info', message, fix: `To change that one, give --volume ${template}.` }];
    });
  },
};
