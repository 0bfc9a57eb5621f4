// Dry-runs a rename before any pod is stopped (rule 12 in docs/safety.md): the new objects, the PVs' new binding, and
// the new pods with their Secrets, quotas and nodes.
import { randomUUID } from 'node:crypto';
import type { Cluster } from '../../../kube/cluster.ts';
import { CLAIMS, PODS, VOLUMES } from '../../../kube/kinds.ts';
import { named } from '../../../model/cluster-state.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import { hasErrors, type Finding } from '../../../model/finding.ts';
import type { Pod, ResourceQuota } from '../../../model/objects.ts';
import { isFinished } from '../../../model/pods.ts';
import { describeTarget, hasPods, type PodOwner, type RenamePlan, type Transfer } from '../../../model/rename.ts';
import { replicaPod } from '../../../model/replica-pod.ts';
import { temporaryName } from '../../../mover/spec/names.ts';
import { kindOfOwner } from '../../inventory/rename.ts';
import { retainUndone } from '../../plan/checks/new-volumes.ts';
import { requestsOf } from '../../plan/placement/requests.ts';
import { nodeFindings } from '../../plan/rename/checks.ts';
import { impossible } from '../../plan/rename/planner.ts';
import { asSet, firstOrdinalOf, ownPodsOf, podSpecOf, type RenameSides } from '../../plan/rename/sides.ts';
import { admittedForm, answerTo, DRY_RUN, findingsFor, type DryRunAnswer } from './dry-run.ts';
import { afterFreeing, claimUsage } from './quota.ts';
import { referenceFindings } from './references.ts';
import { movePatch } from './swap-requests.ts';
import { alterationFindings } from './swap.ts';

type Usage = (resource: string) => bigint;

/** The pods that the workload's controller would create. */
export function podsFor(workload: PodOwner, replicas: number): Pod[] {
  const { namespace, name, uid = randomUUID() } = workload.metadata;
  const isSet = workload.kind === 'StatefulSet';
  // Some policies admit only pods that have a controller.
  const owner = { apiVersion: 'apps/v1', kind: isSet ? 'StatefulSet' : 'ReplicaSet', name, uid, controller: true };
  return Array.from({ length: replicas }, (_, index): Pod => {
    const { metadata, spec } = isSet
      ? replicaPod(asSet(workload), firstOrdinalOf(workload) + index)
      : {
          metadata: { ...workload.spec.template.metadata, namespace, name: temporaryName('', name, `pod-${index}`) },
          spec: podSpecOf(workload),
        };
    return { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, ownerReferences: [owner] }, spec };
  });
}

/** What a pod counts against a quota, in thousandths. */
function usageOf(pod: Pod): Usage {
  const limitsAsRequests = JSON.parse(JSON.stringify(pod.spec), (key, value: { limits?: object }) =>
    key === 'resources' ? { requests: value.limits } : value,
  ) as Pod['spec'];
  const [requests, limits] = [requestsOf(pod), requestsOf({ metadata: pod.metadata, spec: limitsAsRequests })];
  return (resource) => {
    if (/^(count\/)?pods$/.test(resource)) return 1000n;
    const name = resource.replace(/^(requests|limits)\./, '');
    const amount = (resource.startsWith('limits.') ? limits : requests).get(name) ?? 0;
    return BigInt(Math.ceil(amount)) * (name === 'cpu' ? 1n : 1000n);
  };
}

/** A dry run shows only whether one object fits. This adds up all that are `needed`, and subtracts those `freed` first. */
function withinQuotas<T>(
  answer: DryRunAnswer<T>,
  quotas: ResourceQuota[],
  needed: Usage[],
  freed: Usage[],
): DryRunAnswer<T> {
  if (answer.is === 'refused' || answer.is === 'unknown') return answer;
  const total: Usage = (resource) => needed.reduce((sum, usage) => sum + usage(resource), 0n);
  return afterFreeing<T>(
    { is: 'over-quota', said: answer.is === 'over-quota' ? answer.said : '' },
    quotas,
    total,
    freed,
  );
}

async function rehearsePods(
  cluster: Cluster,
  sides: RenameSides,
  transfer: Transfer,
  rename: RenamePlan,
  pods: Pod[],
): Promise<Finding[]> {
  const { source, target } = sides;
  const [first] = pods;
  if (!first) return [];
  const isSameNamespace = source.namespace === target.namespace;
  // The kubelet ignores a missing pull Secret, and a node may have its own credentials. In another namespace it is most likely forgotten.
  const envFrom = isSameNamespace ? [] : (first.spec.imagePullSecrets ?? []).map((secretRef) => ({ secretRef }));
  const containers = [...first.spec.containers, { name: 'pull', envFrom }];
  const [created, admitted, references] = await Promise.all([
    answerTo(cluster.create(PODS, first, DRY_RUN)),
    admittedForm(cluster, PODS, first),
    referenceFindings(cluster, { ...first, spec: { ...first.spec, containers } }),
  ]);
  // Admission may add requests, a sidecar or a node selector.
  const expected = pods.map((pod) => ({ ...pod, spec: { ...(admitted ?? pod).spec, volumes: pod.spec.volumes } }));
  const freed = [...(isSameNamespace ? ownPodsOf(source) : []), ...ownPodsOf(target)].filter((pod) => !isFinished(pod));
  return [
    ...findingsFor(
      withinQuotas(created, target.quotas, expected.map(usageOf), freed.map(usageOf)),
      `create the pods of ${describeTarget(target)}`,
      {
        id: 'pod-admission',
        fix: 'The service would stay down. Create what is missing, or change the quota or policy that the error names.',
      },
    ),
    ...references,
    ...nodeFindings(sides, transfer, rename, expected),
  ];
}

async function rehearseClaims(
  cluster: Cluster,
  { target, topology }: RenameSides,
  { moves }: Transfer,
): Promise<Finding[]> {
  const missing = moves.filter(
    (move) => named(target.claims, move.target.metadata.name)?.spec.volumeName !== move.volume,
  );
  const replaced = missing.flatMap((move) => named(target.claims, move.target.metadata.name) ?? []);
  const [needed, freed] = [missing.map((move) => claimUsage(move.target)), replaced.map(claimUsage)];
  const findings = await Promise.all([
    inParallel(missing, REQUESTS_AT_ONCE, async ({ target: claim }) => {
      const answer = await answerTo(cluster.create(CLAIMS, claim, DRY_RUN));
      const what = `the PVC ${target.namespace}/${claim.metadata.name}`;
      return [
        ...findingsFor(withinQuotas(answer, target.quotas, needed, freed), `create ${what}`, {
          fix: 'Change the quota, limit or policy that it names. The old PVCs count too, until you run cleanup.',
        }),
        ...alterationFindings(claim, answer.is === 'allowed' ? answer.stored : undefined, what),
      ];
    }),
    inParallel(replaced, REQUESTS_AT_ONCE, async ({ metadata }) =>
      findingsFor(await answerTo(cluster.remove(CLAIMS, metadata, DRY_RUN)), `delete the PVC ${metadata.name}`),
    ),
    inParallel(moves, REQUESTS_AT_ONCE, async (move) => {
      const volume = named(topology.volumes, move.volume);
      if (!volume) return [];
      const patch = movePatch(target, volume, { name: move.target.metadata.name, uid: randomUUID() });
      const answer = await answerTo(cluster.patch(VOLUMES, volume.metadata, patch, DRY_RUN));
      const stored = answer.is === 'allowed' ? answer.stored : undefined;
      return stored && stored.spec.persistentVolumeReclaimPolicy !== 'Retain'
        ? [retainUndone(stored)]
        : findingsFor(answer, `bind the PV ${move.volume} to ${move.target.metadata.name}`);
    }),
  ]);
  // The PVCs are alike, so the first that has an error stands for all.
  return findings.flatMap((each) => each.find(hasErrors) ?? each[0] ?? []);
}

async function rehearseWorkloads(
  cluster: Cluster,
  { source, target }: RenameSides,
  transfer: Transfer,
): Promise<Finding[]> {
  const { manifest, replicas } = transfer.target;
  const requests: [string, Promise<DryRunAnswer<unknown>>][] = [];
  for (const [side, count] of [
    [source, 0],
    [target, 0],
    [target, replicas],
  ] as const) {
    if (!side.workload) continue;
    const patch = cluster.patch(kindOfOwner(side), side.workload.metadata, { spec: { replicas: count } }, DRY_RUN);
    requests.push([`scale ${describeTarget(side)} to ${count}`, answerTo(patch)]);
  }
  if (!target.workload && manifest) {
    const stopped = { ...manifest, spec: { ...manifest.spec, replicas: 0 } };
    requests.push([
      `create ${describeTarget(target)}`,
      answerTo(cluster.create(kindOfOwner(target), stopped, DRY_RUN)),
    ]);
  }
  return (await Promise.all(requests.map(async ([what, answer]) => findingsFor(await answer, what)))).flat();
}

export async function rehearseRename(
  cluster: Cluster,
  sides: RenameSides,
  transfer: Transfer,
  rename: RenamePlan,
): Promise<Finding[]> {
  const next = sides.target.workload ?? transfer.target.manifest;
  if (!next && hasPods(transfer.target))
    return [impossible(`Someone has deleted ${describeTarget(transfer.target)}.`, 'Deploy it again, or run rollback.')];
  const findings = await Promise.all([
    rehearseWorkloads(cluster, sides, transfer),
    rehearseClaims(cluster, sides, transfer),
    rehearsePods(cluster, sides, transfer, rename, next ? podsFor(next, transfer.target.replicas) : []),
  ]);
  return findings.flat();
}
