// `pvc/NAME` is for a PVC that no pod uses. Any other is changed through its workload, whose pods can be stopped safely.
import { namesOf, type ClusterState } from '../../../model/cluster-state.ts';
import { pluginCommand } from '../../../model/command-line.ts';
import type { Goal, Settings, SizeGoal } from '../../../model/goal.ts';
import { isTemporary } from '../../../model/marks.ts';
import { claimNamesOf, isFinished } from '../../../model/pods.ts';
import { splitOrdinal } from '../../../model/replicas.ts';
import { listOf } from '../../../model/wording.ts';
import { describeWorkload, isStatefulSet, kindOf, objectNameOf, workloadOfPod } from '../../../model/workload.ts';
import type { Check } from './check.ts';

interface ClaimUse {
  /** Completes "The PVC". */
  how: string;
  workload?: string;
  /** The flags that select this PVC in the workload. */
  flags: Record<string, string | undefined>;
}

/** What keeps the PVC of `pvc/NAME` from counting as unused. A Deployment that is scaled to zero doesn't. */
export function useOfClaim({ set, pods, workloads = [] }: ClusterState): ClaimUse | undefined {
  if (kindOf(set.metadata.name) !== 'pvc') return undefined;
  const claim = objectNameOf(set.metadata.name);
  const { prefix = '', ordinal } = splitOrdinal(claim) ?? {};
  const fromTemplate = workloads.find(({ claimPrefixes }) => claimPrefixes?.includes(prefix))?.name;
  if (fromTemplate) {
    const flags = { volume: prefix.slice(0, -fromTemplate.length - 1), replica: String(ordinal) };
    return { how: `belongs to ${describeWorkload(fromTemplate)}`, workload: fromTemplate, flags };
  }
  const users = pods.filter(
    (pod) =>
      pod.metadata.namespace === set.metadata.namespace &&
      !isTemporary(pod) &&
      !isFinished(pod) &&
      claimNamesOf(pod).includes(claim),
  );
  const workload =
    users.map(workloadOfPod).find(Boolean) ??
    workloads.find(({ name, claims, isIdle }) => name && claims.includes(claim) && (!isIdle || isStatefulSet(name)))
      ?.name;
  if (!workload)
    return users.length > 0 ? { how: `is mounted by pod ${listOf(namesOf(users))}`, flags: {} } : undefined;
  const volume = users
    .find((pod) => workloadOfPod(pod) === workload)
    ?.spec.volumes?.find(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName === claim)?.name;
  return { how: `is mounted by ${describeWorkload(workload)}`, workload, flags: { volume } };
}

const sizeText = (size: SizeGoal): string =>
  'to' in size ? size.to : 'by' in size ? `+${size.by}` : `+${size.byPercent}%`;

function sameCommandFor(
  { command, volumes: [volume] = [], where }: Goal,
  { allowCopy, allowShrink }: Settings,
  { workload = '', flags }: ClaimUse,
): string[] {
  const values = {
    'to-class': volume?.storageClass,
    'to-attributes-class': volume?.attributesClass,
    'access-mode': volume?.accessMode,
    size: volume?.size && sizeText(volume.size),
    'to-node': where?.toNodes?.join(),
    'to-node-selector': where?.toSelector,
    'to-zone': where?.toZone,
    'from-node': where?.fromNodes?.join(),
    'from-node-selector': where?.fromSelector,
    ...flags,
    volume: volume && flags.volume,
  };
  return [
    command,
    workload,
    ...Object.entries(values).flatMap(([flag, value]) => (value ? [`--${flag}`, value] : [])),
    ...(allowCopy ? ['--allow-copy'] : []),
    ...(allowShrink ? ['--allow-shrink'] : []),
  ];
}

export const claimInUse: Check = {
  id: 'claim-in-use',
  judge({ snapshot, plan, goal, settings }) {
    const use = useOfClaim(snapshot);
    if (!use) return [];
    const fix =
      use.workload && ['resize', 'migrate', 'relocate'].includes(goal.command)
        ? `Use the workload's command:\n${pluginCommand(snapshot.address, ...sameCommandFor(goal, settings, use))}`
        : 'Stop whatever mounts it, and run this again.';
    return [
      {
        message: `PVC ${objectNameOf(plan.name)} ${use.how}, and ${plan.name} is only for a PVC that no pod uses.`,
        fix,
      },
    ];
  },
};
