import { named } from '../../../model/cluster-state.ts';
import { hasUnfinishedPin, hasUnfinishedRestarts } from '../../../model/marks.ts';
import { needsTurn } from '../../../model/plan.ts';
import { isNodeReady, isReady, whyNotReady } from '../../../model/pods.ts';
import { rolloutOf } from '../../../model/rollout.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import { FINISH_PIN } from '../placement/pin.ts';
import type { Check } from './check.ts';
import { siblingsIn } from './group.ts';
import { commandFor, podsToStop } from './subject.ts';

export const unreadyReplica: Check = {
  id: 'unready-replica',
  judge(subject) {
    if (!podsToStop(subject).some(isReady) || subject.settings.prepare) return [];
    const withTurn = subject.plan.replicas.filter(needsTurn).map(({ name }) => name);
    return subject.replicas
      .filter(({ name, leftover, pod }) => !leftover && !isReady(pod) && !withTurn.includes(name))
      .map(({ name, pod }) => ({
        message: `${name} isn't Ready (${whyNotReady(pod)}), so no other replica may stop.`,
        fix: `Fix that replica first. To see what is wrong:\n${commandFor(subject, 'status')}`,
      }));
  },
};

export const nodeNotReady: Check = {
  id: 'node-not-ready',
  judge: (subject) =>
    podsToStop(subject)
      .filter(({ spec }) => spec.nodeName && !isNodeReady(named(subject.snapshot.nodes, spec.nodeName)))
      .map(({ metadata, spec }) => ({
        message: `${metadata.name} is on ${spec.nodeName}, which isn't Ready, and may still be writing.`,
        fix: named(subject.snapshot.nodes, spec.nodeName)
          ? 'Bring the node back. If it is gone for good, delete its Node object, and then run this again.'
          : 'That node has been deleted, so Kubernetes removes the pod in a minute or so. Then run this again.',
      })),
};

export const singleReplica: Check = {
  id: 'single-replica',
  judge(subject) {
    const { spec, desiredPods = spec.replicas } = subject.snapshot.set;
    if (desiredPods !== 1 || !podsToStop(subject).some(isReady)) return [];
    // StatefulSets that are only selected by the same command may not be able to serve in each other's place.
    const isAsked = subject.snapshot.application?.profile !== undefined;
    if (siblingsIn(subject).some(({ link }) => isAsked || link.by !== 'selection')) return [];
    const message = 'There is only one replica: the service will be down while it restarts.';
    return [{ severity: 'warning', message, fix: '' }];
  },
};

export const rollout: Check = {
  id: 'rollout',
  judge(subject) {
    const { plan, snapshot, goal } = subject;
    const why = rolloutOf(snapshot.set, snapshot.pods);
    // An unfinished --pin looks like a rollout.
    const finishesPin = plan.pin && (plan.pin.restore ?? hasUnfinishedPin(snapshot.set));
    const finishesRestarts = plan.template?.set && hasUnfinishedRestarts(snapshot.set);
    if (!why || finishesPin || finishesRestarts || !(plan.template || plan.pin || podsToStop(subject).some(isReady)))
      return [];
    if (hasUnfinishedPin(snapshot.set)) {
      const fix = `Finish it first:\n${commandFor(subject, 'relocate', ...FINISH_PIN)}`;
      return [{ message: `A --pin was left unfinished: ${why}.`, fix }];
    }
    if (hasUnfinishedRestarts(snapshot.set) && goal.command !== 'resize')
      return [{ message: `An apply was left unfinished: ${why}.`, fix: 'Run that apply again first.' }];
    if (!isStatefulSet(plan.name))
      return [{ message: `A rollout is under way: ${why}.`, fix: 'Finish or undo the rollout first.' }];
    const wayOut =
      goal.command === 'resize'
        ? 'To grow the PVCs now and leave the volumeClaimTemplate unchanged, add --claims-only.'
        : 'A replica that is down can still be handled alone, with --replica.';
    return [{ message: `A rollout is under way: ${why}.`, fix: `Finish or undo the rollout first. ${wayOut}` }];
  },
};

export const foreignPod: Check = {
  id: 'foreign-pod',
  judge: (subject) =>
    podsToStop(subject)
      .filter(
        ({ metadata }) =>
          isStatefulSet(subject.plan.name) &&
          metadata.ownerReferences?.some(
            ({ controller, uid }) => controller && uid !== subject.snapshot.set.metadata.uid,
          ),
      )
      .map(({ metadata }) => ({
        message: `Pod ${metadata.name} isn't controlled by this StatefulSet.`,
        fix: 'Remove that pod, so that the StatefulSet can create its own.',
      })),
};
