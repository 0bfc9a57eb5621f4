import { isApiError, type Cluster } from '../../../kube/cluster.ts';
import { PODS } from '../../../kube/kinds.ts';
import { named } from '../../../model/cluster-state.ts';
import { withHold } from '../../../model/finalizers.ts';
import type { Finding } from '../../../model/finding.ts';
import type { Pod, PodSpec, StatefulSet } from '../../../model/objects.ts';
import type { PinPlan, ReplicaPlan } from '../../../model/plan.ts';
import { isReady } from '../../../model/pods.ts';
import { replicaPod } from '../../../model/replica-pod.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import { blockingPod } from '../../../mover/spec/steering-pod.ts';
import type { CheckInput } from '../../plan/checks/check.ts';
import { nextNodeFindings } from '../../plan/checks/next-node.ts';
import { applyPin } from '../../plan/placement/pin.ts';
import { replacementOf } from '../../plan/placement/replacement.ts';
import { successorOf } from '../../plan/successor.ts';
import { previewOperation } from '../mover-preview.ts';
import { STEERING_POD_FIX } from '../steering.ts';
import { admittedForm, answerTo, DRY_RUN, findingsFor } from './dry-run.ts';
import { withAddedClaims, withOldClaimNames } from './new-claims.ts';
import { afterFreeing, podUsage } from './quota.ts';
import { referenceFindings } from './references.ts';

/** The pod that the controller would create for this replica after its stop. */
function nextPodOf({ plan: { pin }, replicas }: CheckInput, set: StatefulSet, ordinal: number): Pod {
  const { metadata, spec, ...type } = replicaPod(
    set,
    ordinal,
    replicas.flatMap(({ pod }) => pod ?? []),
  );
  // Some policies admit only pods that have a controller.
  const owner = {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    name: set.metadata.name,
    uid: set.metadata.uid ?? '',
    controller: true,
  };
  return {
    ...type,
    metadata: { ...metadata, ownerReferences: metadata.ownerReferences ?? [owner] },
    spec: pinnedSpec(spec, pin),
  };
}

function pinnedSpec(spec: PodSpec, pin: PinPlan | undefined): PodSpec {
  if (!pin?.restore) return pin ? applyPin(spec, pin) : spec;
  const { affinity, nodeSelector, tolerations } = pin.restore;
  return { ...spec, affinity, nodeSelector, tolerations };
}

/** PodDisruptionBudgets, and webhooks that act like them, answer 429 or 500. The turn waits for those. */
export async function rehearseEviction(cluster: Cluster, pod: Pod): Promise<Finding[]> {
  const eviction = cluster.evict(pod.metadata, DRY_RUN).catch((error: unknown) => {
    if (!isApiError(error, 429, 500)) throw error;
  });
  return findingsFor(await answerTo(eviction), `evict ${pod.metadata.name}`);
}

async function rehearseBlockingPod(
  cluster: Cluster,
  { snapshot, plan, settings }: CheckInput,
  owner: Pod,
): Promise<Finding[]> {
  const node = named(snapshot.nodes, owner.spec.nodeName);
  if (!node || isStatefulSet(plan.name)) return [];
  const terms = { limitRanges: snapshot.limitRanges, template: settings.moverTemplate };
  const pod = blockingPod(previewOperation(plan, settings), settings, { set: snapshot.set, owner, node, terms });
  return findingsFor(await answerTo(cluster.create(PODS, pod, DRY_RUN)), `create the pod that holds ${plan.name}`, {
    fix: STEERING_POD_FIX,
  });
}

/**
 * Whether we may hold the pod, and whether its replacement would be admitted, find what it refers to, and get a node.
 * A pod that isn't Ready may be stuck for one of the last two reasons, and its turn can't make that worse.
 */
export async function rehearsePod(
  cluster: Cluster,
  subject: CheckInput,
  replica: ReplicaPlan,
  pod: Pod,
): Promise<Finding[]> {
  const { plan } = subject;
  const snapshot = withAddedClaims(subject.snapshot, plan, replica.ordinal);
  const isReplacedFirst = plan.template?.set && plan.template.when === 'first';
  const set = isReplacedFirst ? { ...snapshot.set, spec: successorOf(snapshot.set, plan.template).spec } : snapshot.set;
  const next = nextPodOf(subject, set, replica.ordinal);
  const [blocked, held, created, admitted, references] = await Promise.all([
    rehearseBlockingPod(cluster, subject, pod),
    answerTo(cluster.patch(PODS, pod.metadata, withHold(pod) ?? {}, DRY_RUN)),
    answerTo(cluster.create(PODS, next, DRY_RUN)),
    admittedForm(cluster, PODS, next),
    isReady(pod) ? referenceFindings(cluster, next) : [],
  ]);
  const guessed = replacementOf(set, replica.ordinal, pod);
  const scheduled = admitted ?? { ...guessed, spec: pinnedSpec(guessed.spec, subject.plan.pin) };
  return [
    ...blocked,
    ...findingsFor(held, `add a finalizer to the pod ${replica.name}`),
    ...findingsFor(
      afterFreeing(created, snapshot.quotas, podUsage(pod), [podUsage(pod)]),
      `create the pod ${replica.name} again`,
      {
        id: 'pod-admission',
        fix: 'The replica would stay down after any restart. Fix the pod template, or the quota or policy that the error names.',
      },
    ),
    ...references,
    ...(isReady(pod)
      ? nextNodeFindings({ ...subject, snapshot }, replica, pod, withOldClaimNames(snapshot, plan, scheduled))
      : []),
  ];
}
