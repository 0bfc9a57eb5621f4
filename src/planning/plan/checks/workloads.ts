// What is different for a Deployment, and for a PVC that no pod uses.
import { isTemporary, SET_LABEL } from '../../../model/marks.ts';
import type { Pod } from '../../../model/objects.ts';
import { copies, replacesVolume, volumesOf } from '../../../model/plan.ts';
import { isReady } from '../../../model/pods.ts';
import { podsOf } from '../../../model/rollout.ts';
import { matchesSelector } from '../../../model/selectors.ts';
import { listOf } from '../../../model/wording.ts';
import {
  isOnSeveralNodes,
  isStatefulSet,
  kindOf,
  nameFromStored,
  nounOf,
  podsOfReplica,
  storedName,
} from '../../../model/workload.ts';
import { namesOf } from '../../../model/cluster-state.ts';
import { CLAIM_ANNOTATION } from '../../../mover/spec/names.ts';
import { pluginCommand } from '../../../model/command-line.ts';
import type { Check, CheckInput, Verdict } from './check.ts';
import { podsToStop } from './subject.ts';

/** A Deployment's pods, if the plan stops them. */
function podsStoppedTogether(subject: CheckInput): Pod[] {
  const { snapshot, plan } = subject;
  const stops = kindOf(plan.name) === 'deployment' && podsToStop(subject).length > 0;
  return stops ? podsOfReplica(podsOf(snapshot.set, snapshot.pods), plan.name) : [];
}

const unsupported: Check = {
  id: 'unsupported-for-kind',
  judge(subject) {
    const { snapshot, plan, goal, settings } = subject;
    if (isStatefulSet(plan.name)) return [];
    const { nodeName } = snapshot.set.spec.template.spec ?? {};
    const mayStop =
      podsToStop(subject).length > 0 ||
      (settings.allowRestart && plan.replicas.some(({ state }) => state !== 'absent'));
    const verdicts = [
      goal.pin && {
        message: `--pin changes a StatefulSet's pod template, and ${plan.name} is a ${nounOf(plan.name)}.`,
        fix: 'Leave out --pin. To keep pods on those nodes, add node affinity to their manifest.',
      },
      goal.strategy === 'rebuild' && {
        message: `A ${nounOf(plan.name)} has no other replica to rebuild its data from.`,
        fix: 'Use the default --strategy copy.',
      },
      nodeName &&
        mayStop && {
          message: `The pod template sets nodeName: ${nodeName}. Its pods skip the scheduler, so a new one would start on the old volume at once.`,
          fix: 'Replace nodeName with a nodeSelector, or scale the Deployment to zero for the run.',
        },
    ];
    return verdicts.flatMap((verdict) => verdict || []);
  },
};

const stopTogether: Check = {
  id: 'pods-stop-together',
  judge(subject) {
    const pods = podsStoppedTogether(subject);
    if (pods.length < 2) return [];
    const message = `All ${pods.length} pods stop together, because they share their volumes: ${listOf(namesOf(pods).sort())}. The service will be down until they have started again.`;
    return [{ severity: 'warning', message, fix: '' }];
  },
};

const budgetForAll: Check = {
  id: 'budget',
  judge(subject) {
    const pods = podsStoppedTogether(subject).filter(isReady);
    return subject.snapshot.budgets.flatMap(({ metadata, spec, status }): Verdict[] => {
      const covered = pods.filter((pod) => matchesSelector(spec?.selector, pod.metadata.labels)).length;
      const most = (status?.expectedPods ?? 0) - (status?.desiredHealthy ?? 0);
      // The check for a single pod already reports a PodDisruptionBudget that allows no eviction at all.
      if (most < 1 || covered <= most) return [];
      const message = `PodDisruptionBudget ${metadata.name} allows at most ${most} of these pods to be down, and all ${covered} must stop together.`;
      return [{ message, fix: 'Relax it for this change.' }];
    });
  },
};

const severalNodes: Check = {
  id: 'several-nodes',
  judge(subject) {
    const { snapshot, plan, goal } = subject;
    if (isStatefulSet(plan.name) || !isOnSeveralNodes(podsOf(snapshot.set, snapshot.pods), plan.name)) return [];
    const lead = `The pods of ${plan.name} run on several nodes`;
    if (goal.where) {
      const fix = 'Change its node affinity, or drain the nodes. Kubernetes then moves one pod at a time.';
      return [{ message: `${lead}, and this command would stop them all and put them on one.`, fix }];
    }
    if (!plan.replicas.some(copies)) return [];
    const message = `${lead}, so the final pass reads every file, as with --verify full: one node may not see at once which files another has changed.`;
    return [{ severity: 'warning', message, fix: 'For a shorter downtime, scale it to one pod for the run.' }];
  },
};

const accessForAll: Check = {
  id: 'access-mode',
  judge(subject) {
    const pods = podsStoppedTogether(subject);
    const isSpread = isOnSeveralNodes(pods, subject.plan.name);
    const isTooNarrow = (modes: string): boolean =>
      isSpread ? !modes.includes('Many') : pods.length > 1 && modes === 'ReadWriteOncePod';
    return volumesOf(subject.plan)
      .filter(({ to }) => to.accessMode && isTooNarrow(to.accessMode))
      .map(({ claim, to }) => ({
        message: `With ${to.accessMode}, not all ${pods.length} pods of ${subject.plan.name} could mount ${claim}.`,
        fix: 'Scale it to one pod first.',
      }));
  },
};

const claimUnavailable: Check = {
  id: 'claim-unavailable',
  judge({ plan }) {
    const cold = volumesOf(plan).find((volume) => volume.action === 'copy' && !volume.warm);
    if (kindOf(plan.name) !== 'pvc' || !cold) return [];
    const message = `${cold.claim} is Terminating while it is copied. A pod that needs it stays Pending, and then starts on the new PV.`;
    return [{ severity: 'info', message, fix: '' }];
  },
};

/** Each workload has its own lock, and one PVC can be reached as `pvc/NAME` and through each workload that mounts it. */
const otherOperation: Check = {
  id: 'claim-shared',
  judge({ snapshot, plan }) {
    const replaced = volumesOf(plan).filter(replacesVolume);
    return snapshot.claims.flatMap((staging): Verdict[] => {
      const { namespace, labels = {}, annotations = {} } = staging.metadata;
      const [owner, claim] = [labels[SET_LABEL], annotations[CLAIM_ANNOTATION]];
      if (namespace !== plan.namespace || !isTemporary(staging) || !owner || owner === storedName(plan.name)) return [];
      if (!replaced.some((volume) => volume.claim === claim)) return [];
      const other = nameFromStored(owner);
      const fix = `Finish or abandon that first. To see where it stands:\n${pluginCommand(snapshot.address, 'status', other)}`;
      return [{ message: `An operation on ${other} is already copying ${claim}.`, fix }];
    });
  },
};

export const WORKLOAD_CHECKS = [
  unsupported,
  stopTogether,
  budgetForAll,
  severalNodes,
  accessForAll,
  claimUnavailable,
  otherOperation,
];
