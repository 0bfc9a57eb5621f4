import { successionsIn } from '../../journal/history.ts';
import { recoveryCommands } from '../../journal/recovery-commands.ts';
import { namesOf } from '../../model/cluster-state.ts';
import {
  CORDONED_BY,
  cordonHolders,
  hasUnfinishedPin,
  HOLD,
  OPERATION_LABEL,
  hasUnfinishedRestarts,
} from '../../model/marks.ts';
import type { KubeObject, Volume } from '../../model/objects.ts';
import { isHeld } from '../../model/pods.ts';
import { bytesOf, formatSize } from '../../model/quantity.ts';
import { rolloutOf } from '../../model/rollout.ts';
import { isProvisioned, mayHoldOthers } from '../../model/storage.ts';
import { isReplacementInUse } from '../../model/succession.ts';
import { count, listOf } from '../../model/wording.ts';
import { FINISH_PIN } from '../../planning/plan/placement/pin.ts';
import { finding } from '../catalog.ts';
import { podsIn } from '../inventory/grouping.ts';
import { existingClaimsOf, lines, verb, type RuleContext, type FindingRule } from './rule.ts';

/** Without the journal, we can't tell that nobody needs what was left. */
const isJournalKnown = ({ survey, entry }: RuleContext): boolean => !survey.unread.has('configmaps') && !entry?.fault;

/** With no operation in the journal, `abandon` finds what to undo by our annotations and finalizers. */
function remedy(subject: RuleContext): string[] {
  const { status, survey, entry, namespace } = subject;
  const operation = entry?.journal?.operation;
  if (!status.operation && !survey.unread.has('configmaps')) return ['To undo that:', subject.plugin('abandon')];
  const ways = operation && recoveryCommands({ namespace, connectionFlags: survey.connectionFlags }, operation);
  return ['Finish the operation, which also fixes this:', ways?.resume ?? subject.plugin('resume')];
}

export const holdsLeft: FindingRule = (subject) => {
  if (subject.status.operation?.state === 'running') return [];
  return podsIn(subject).flatMap((pod) => {
    if (!isHeld(pod)) return [];
    const { name } = pod.metadata;
    const effect = pod.metadata.deletionTimestamp ? 'which keeps it down' : "so it can't be replaced once it stops";
    const message = `${name} has the finalizer ${HOLD}, ${effect}.`;
    return finding('hold-left', pod.metadata.deletionTimestamp ? 'error' : 'warning', message, ...remedy(subject));
  });
};

export const uncordon = (kubectl: RuleContext['kubectl'], node: string): string =>
  kubectl(
    'patch',
    'node',
    node,
    '-p',
    JSON.stringify({ metadata: { annotations: { [CORDONED_BY]: null } }, spec: { unschedulable: null } }),
  );

export const cordonsLeft: FindingRule = (subject) => {
  if (subject.status.operation?.state === 'running') return [];
  return subject.cordoned.map((node) => {
    const { name } = node.metadata;
    const others = cordonHolders(node).filter((holder) => holder !== `${subject.namespace}/${subject.name}`);
    const message = lines(
      `Node ${name} is still cordoned for ${subject.name}.`,
      others.length > 0 && `It is also cordoned for ${listOf(others)}.`,
    );
    return finding('cordon-left', 'warning', message, ...remedy(subject));
  });
};

/** Only with no operation in the journal: the finding about an unfinished operation mentions these already. */
export const guardsAndPinsLeft: FindingRule = (subject) => {
  const { status, survey, guarded, exists, set, name } = subject;
  if (status.operation || survey.unread.has('configmaps')) return [];
  const nodes = `Autoscalers can't remove ${listOf(namesOf(guarded))}: an operation on ${name} left its annotation there.`;
  const isPartlyRolledOut =
    set &&
    rolloutOf(
      set,
      subject.replicas.flatMap(({ pod }) => pod ?? []),
    );
  const pinRemedy = isPartlyRolledOut
    ? ['To update every pod to the current pod template:', subject.plugin('relocate', ...FINISH_PIN)]
    : remedy(subject);
  const pin = `${name} still has the update strategy OnDelete, from an unfinished --pin.`;
  const apply = `${name} still has the update strategy OnDelete, from an unfinished apply. A pod that is deleted may not start again.`;
  return [
    ...(guarded.length > 0 ? [finding('guard-left', 'warning', nodes, ...remedy(subject))] : []),
    ...(exists && set && hasUnfinishedPin(set) ? [finding('pin-left', 'warning', pin, ...pinRemedy)] : []),
    ...(exists && set && hasUnfinishedRestarts(set)
      ? [finding('apply-left', 'warning', apply, 'Run that apply again.')]
      : []),
  ];
};

export const temporariesLeft: FindingRule = (subject) => {
  if (!isJournalKnown(subject)) return [];
  const live = [subject.status.operation?.id, subject.status.parked?.id];
  const strays = (kind: string, objects: KubeObject[]): string[] =>
    namesOf(
      objects.filter(
        ({ metadata }) => !metadata.deletionTimestamp && !live.includes(metadata.labels?.[OPERATION_LABEL]),
      ),
    ).map((name) => `${kind}/${name}`);
  const left = [
    ...strays('pod', subject.movers),
    ...strays('pvc', subject.staging),
    ...strays('volumesnapshot', subject.snapshots),
  ];
  if (left.length === 0) return [];
  const message = `${listOf(left)} ${verb(left, 'is', 'are')} left from an operation that is no longer open in the journal.`;
  // Not `kubectl delete`: a staging PVC can be bound to storage that isn't ours.
  const fix = subject.status.operation
    ? 'Once the present operation has ended:'
    : 'To remove them, and keep their disks:';
  return [finding('temporary-left', 'warning', message, fix, subject.plugin('abandon'))];
};

/** A kept PV whose reclaim policy `cleanup` has set to Delete. */
const awaitsDeletion = ({ spec, status }: Volume): boolean =>
  spec.persistentVolumeReclaimPolicy === 'Delete' && status?.phase !== 'Bound';

export const deletionsPending: FindingRule = (subject) => {
  const names = namesOf(subject.kept.filter(awaitsDeletion));
  if (names.length === 0) return [];
  const message = `${listOf(names)} ${verb(names, 'is', 'are')} to be deleted, and the driver has not finished that.`;
  const fix = ['The driver keeps trying. See its errors:', subject.kubectl('describe', 'pv', ...names)];
  return [finding('deletion-pending', 'warning', message, ...fix)];
};

function howToDelete(subject: RuleContext): string[] {
  if (subject.exists)
    return ['Once you are sure that the new PVs are good, delete the old ones:', subject.plugin('cleanup')];
  // `cleanup` needs Ready replicas, and there are none. A PV that is a directory is left out: other PVs may be inside it.
  const released = subject.kept.filter(
    (volume) => isProvisioned(volume) && volume.status?.phase === 'Released' && !mayHoldOthers(volume),
  );
  if (released.length === 0) return [];
  const patch = JSON.stringify({ spec: { persistentVolumeReclaimPolicy: 'Delete' } });
  return [
    `${subject.name} is gone, so this may be the last copy of its data. To delete the disks permanently:`,
    subject.kubectl('patch', 'pv', ...namesOf(released), '-p', patch),
  ];
}

/** Nothing if the StatefulSet is gone or an operation is unfinished: those cases have their own findings. */
function lastCopiesOf({ exists, status, survey, entry, kept, replicas }: RuleContext): Volume[] {
  if (!exists || status.operation || survey.unread.has('persistentvolumeclaims')) return [];
  const inUse = existingClaimsOf(replicas);
  const lineage = {
    claims: inUse.map(({ claim }) => claim),
    volumes: [...kept, ...inUse.flatMap(({ volume }) => volume ?? [])],
    successions: successionsIn(entry?.journal),
  };
  return kept.filter((volume) => !awaitsDeletion(volume) && !isReplacementInUse(volume, lineage));
}

export const lastCopies: FindingRule = (subject) => {
  const names = namesOf(lastCopiesOf(subject));
  if (names.length === 0) return [];
  const message = `${listOf(names)} may hold the last copy of some data: no PVC is known to use the PV that replaced ${verb(names, 'it', 'them')}.`;
  const fix = [
    'Before you delete anything, check which PVC it belonged to:',
    subject.kubectl('describe', 'pv', ...names),
  ];
  return [finding('last-copy', 'warning', message, ...fix)];
};

export const keptVolumes: FindingRule = (subject) => {
  const others = namesOf([...subject.kept.filter(awaitsDeletion), ...lastCopiesOf(subject)]);
  const kept = subject.status.kept.filter(({ volume }) => !others.includes(volume));
  if (kept.length === 0) return [];
  const size = formatSize(kept.reduce((sum, volume) => sum + bytesOf(volume.size), 0n));
  const message = `${count(kept.length, 'old volume')} (${size}) ${verb(kept, 'is', 'are')} kept, so that you can roll back.`;
  return [finding('kept-volumes', 'info', message, ...(subject.status.operation ? [] : howToDelete(subject)))];
};

export const keptSnapshots: FindingRule = ({ status: { snapshots, operation }, exists, name, plugin }) => {
  if (snapshots.length === 0) return [];
  const message = `${count(snapshots.length, 'snapshot')} from before an operation ${verb(snapshots, 'is', 'are')} kept.`;
  const fix = exists
    ? ['Once you no longer need them:', plugin('cleanup')]
    : [`${name} is gone, so they may be the last copy of its data.`];
  return [finding('kept-snapshots', 'info', message, ...(operation ? [] : fix))];
};
