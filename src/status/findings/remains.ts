import { CORDONED_BY, cordonHolders, HOLD, OPERATION_LABEL } from '../../model/marks.ts';
import type { KubeObject } from '../../model/objects.ts';
import { isHeld } from '../../model/pods.ts';
import { bytesOf, toQuantity } from '../../model/quantity.ts';
import { namesOf } from '../../model/snapshot.ts';
import { count, listOf } from '../../model/wording.ts';
import { isProvisioned } from '../../plan/cleanup.ts';
import { finding } from '../catalog.ts';
import { lines, verb, type Case, type Rule } from './case.ts';
import { awaitsDeletion } from './deletion.ts';

/** Without the journal, we can't tell that nobody needs what was left. */
const isJournalKnown = ({ survey, entry }: Case): boolean => !survey.unread.has('configmaps') && !entry?.fault;

const resume = (subject: Case): string[] => ['Finish the operation, which puts this right:', subject.plugin('resume')];

export const holdsLeft: Rule = (subject) => {
  if (subject.status.operation?.state === 'running') return [];
  return subject.replicas.flatMap(({ name, pod }) => {
    if (!pod || !isHeld(pod)) return [];
    const message = `${name} has the finalizer ${HOLD}, so it can't be replaced once it stops.`;
    const patch = JSON.stringify({ metadata: { '$deleteFromPrimitiveList/finalizers': [HOLD] } });
    const fix =
      subject.status.operation || !isJournalKnown(subject)
        ? resume(subject)
        : [
            'No operation needs it. Check that its claims are bound to the right volumes, then let it go:',
            subject.kubectl('patch', 'pod', name, '-p', patch),
          ];
    return finding('hold-left', pod.metadata.deletionTimestamp ? 'error' : 'warning', message, ...fix);
  });
};

export const uncordon = (kubectl: Case['kubectl'], node: string): string =>
  kubectl(
    'patch',
    'node',
    node,
    '-p',
    JSON.stringify({ metadata: { annotations: { [CORDONED_BY]: null } }, spec: { unschedulable: null } }),
  );

export const cordonsLeft: Rule = (subject) => {
  if (subject.status.operation?.state === 'running') return [];
  return subject.cordoned.map((node) => {
    const { name } = node.metadata;
    const others = cordonHolders(node).filter((holder) => holder !== `${subject.namespace}/${subject.name}`);
    const message = lines(
      `Node ${name} is still cordoned for ${subject.name}.`,
      others.length > 0 && `It is also cordoned for ${listOf(others)}.`,
    );
    const fix =
      subject.status.operation || !isJournalKnown(subject)
        ? resume(subject)
        : [
            others.length > 0 ? 'Once those have finished, uncordon it:' : 'Uncordon it:',
            uncordon(subject.kubectl, name),
          ];
    return finding('cordon-left', 'warning', message, ...fix);
  });
};

export const temporariesLeft: Rule = (subject) => {
  if (!isJournalKnown(subject)) return [];
  const live = [subject.status.operation?.id, subject.status.parked?.id];
  const strays = (kind: string, objects: KubeObject[]): string[] =>
    namesOf(
      objects.filter(
        ({ metadata }) => !metadata.deletionTimestamp && !live.includes(metadata.labels?.[OPERATION_LABEL]),
      ),
    ).map((name) => `${kind}/${name}`);
  const left = [...strays('pod', subject.movers), ...strays('pvc', subject.staging)];
  if (left.length === 0) return [];
  const message = `${listOf(left)} ${verb(left, 'is', 'are')} left from an operation that the journal doesn't have in hand.`;
  const fix = ['If every replica is on the volume that you want, delete them:', subject.kubectl('delete', ...left)];
  return [finding('temporary-left', 'warning', message, ...fix)];
};

function howToDelete(subject: Case): string[] {
  if (subject.exists) return ['Once you are sure of the new ones:', subject.plugin('cleanup')];
  // `cleanup` goes by healthy replicas, and there are none.
  const released = subject.kept.filter((volume) => isProvisioned(volume) && volume.status?.phase === 'Released');
  if (released.length === 0) return [];
  const patch = JSON.stringify({ spec: { persistentVolumeReclaimPolicy: 'Delete' } });
  return [
    `${subject.name} is gone, so this may be the last of its data. To have the disks deleted for good:`,
    subject.kubectl('patch', 'pv', ...namesOf(released), '-p', patch),
  ];
}

export const keptVolumes: Rule = (subject) => {
  const going = namesOf(subject.kept.filter(awaitsDeletion));
  const kept = subject.status.kept.filter(({ volume }) => !going.includes(volume));
  if (kept.length === 0) return [];
  const size = toQuantity(kept.reduce((sum, volume) => sum + bytesOf(volume.size), 0n));
  const message = `${count(kept.length, 'old volume')} (${size}) ${verb(kept, 'is', 'are')} kept, so that you can go back.`;
  return [finding('kept-volumes', 'info', message, ...(subject.status.operation ? [] : howToDelete(subject)))];
};
