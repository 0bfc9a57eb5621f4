import { named } from '../../../model/cluster-state.ts';
import type { PodSpec } from '../../../model/objects.ts';
import { needsTurn } from '../../../model/plan.ts';
import { listOf } from '../../../model/wording.ts';
import type { Check, Verdict } from './check.ts';

const OS_LABEL = 'kubernetes.io/os';
const KNOWN_STRATEGIES = ['RollingUpdate', 'OnDelete'];

const asksForWindows = (spec: PodSpec | undefined): boolean =>
  spec?.os?.name === 'windows' || spec?.nodeSelector?.[OS_LABEL] === 'windows';

export const windowsNode: Check = {
  id: 'windows-node',
  judge({ plan, snapshot: { set, nodes } }): Verdict[] {
    const isWindows = (node: string | undefined): boolean =>
      named(nodes, node)?.metadata.labels?.[OS_LABEL] === 'windows';
    const turns = plan.replicas.filter(needsTurn);
    const running = turns.filter(({ from }) => asksForWindows(set.spec.template.spec) || isWindows(from.node));
    if (running.length > 0) {
      const message = `Windows nodes aren't supported, and this would restart ${listOf(running.map(({ name }) => name))} on one. The pods that copy and move volumes run only on Linux.`;
      return [{ message, fix: 'Only a resize that expands the PVCs in place works on Windows.' }];
    }
    return turns
      .filter(({ to }) => isWindows(to?.node))
      .map(({ name, to }) => ({
        message: `${name} would move to ${to?.node}, which is a Windows node.`,
        fix: `Choose Linux nodes, or give the pod template the nodeSelector ${OS_LABEL}: linux.`,
      }));
  },
};

export const updateStrategy: Check = {
  id: 'update-strategy',
  judge({ plan, snapshot: { set } }) {
    const { type = 'RollingUpdate' } = set.spec.updateStrategy ?? {};
    if (KNOWN_STRATEGIES.includes(type) || !(plan.template ?? plan.pin ?? plan.replicas.some(needsTurn))) return [];
    return [
      {
        message: `${set.metadata.name} has the update strategy ${type}. We don't know when that makes the controller restart pods.`,
        fix: 'Set spec.updateStrategy.type to OnDelete for the run. To only grow the PVCs, use resize --claims-only.',
      },
    ];
  },
};
