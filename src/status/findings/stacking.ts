import type { Volume } from '../../model/objects.ts';
import { listOf } from '../../model/wording.ts';
import { isLocal, zonesOfVolume } from '../../planning/plan/placement/volumes.ts';
import { finding } from '../catalog.ts';
import type { ReplicaStatus } from '../report.ts';
import { replicasInScale, firstFew, lines, type RuleContext, type FindingRule } from './rule.ts';

function crowding(
  subject: RuleContext,
  level: 'node' | 'zone',
): { groups: [string, ReplicaStatus[]][]; uneven: boolean } {
  const placed = subject.status.replicas.filter((replica) => replica.state !== 'leftover' && replica[level]);
  const taken = Map.groupBy(placed, (replica) => replica[level] ?? '');
  const groups = [...taken].filter(([, replicas]) => replicas.length > 1);
  const pod = replicasInScale(subject).find((replica) => replica.pod)?.pod;
  if (groups.length === 0 || !pod) return { groups, uneven: false };
  const choices = subject.lookup.choicesOf(pod)[`${level}s`];
  const counts = [...taken].flatMap(([place, replicas]) => (choices.has(place) ? replicas.length : []));
  const fewest = counts.length < choices.size ? 0 : counts.reduce((a, b) => Math.min(a, b), Infinity);
  const crowded = groups.filter(([, replicas]) => replicas.length > fewest + 1);
  return crowded.length > 0 ? { groups: crowded, uneven: true } : { groups, uneven: false };
}

const sharing = (groups: [string, ReplicaStatus[]][], level: string): string[] =>
  firstFew(groups.map(([place, replicas]) => `${listOf(replicas.map(({ name }) => name))} share ${level} ${place}.`));

const volumesOf = (subject: RuleContext): Volume[] =>
  replicasInScale(subject).flatMap(({ volumes }) => volumes.flatMap(({ volume }) => volume ?? []));

const isTied = (volume: Volume): boolean => isLocal(volume) || zonesOfVolume(volume).length > 0;

export const stackedOnNode: FindingRule = (subject) => {
  const { groups, uneven } = crowding(subject, 'node');
  if (groups.length === 0) return [];
  const message = lines(...sharing(groups, 'node'));
  if (!uneven && !subject.survey.unread.has('nodes')) {
    const fix = 'No node with fewer replicas can run these pods. Add one, then:';
    return [finding('stacked-on-node', 'info', message, fix, subject.plugin('relocate', '--spread', 'node'))];
  }
  const local = volumesOf(subject).some(isLocal);
  const fix = local ? 'Spread them, with a copy of each local volume that moves:' : 'Spread them:';
  const spread = subject.plugin('relocate', '--spread', 'node', ...(local ? ['--allow-copy'] : []));
  return [finding('stacked-on-node', 'warning', message, fix, spread)];
};

export const stackedInZone: FindingRule = (subject) => {
  const { groups, uneven } = crowding(subject, 'zone');
  if (!uneven) return [];
  const tied = subject.survey.unread.has('persistentvolumes') || volumesOf(subject).some(isTied);
  const fix = tied ? "Spread them, with a copy of each volume that can't leave its zone:" : 'Spread them:';
  const spread = subject.plugin('relocate', '--spread', 'zone', ...(tied ? ['--allow-copy'] : []));
  return [finding('stacked-in-zone', 'warning', lines(...sharing(groups, 'zone')), fix, spread)];
};
