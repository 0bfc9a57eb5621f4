import { named, namesOf, type ClusterState } from '../../model/cluster-state.ts';
import type { Goal, Settings } from '../../model/goal.ts';
import type { StatefulSet } from '../../model/objects.ts';
import type { ReplicaPlan } from '../../model/plan.ts';
import { isReady } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import { namedClaimsOf, templateNamesOf, volumeNamesOf, type Replica } from '../../model/replicas.ts';
import { suggest } from '../../model/suggest.ts';
import { listOf } from '../../model/wording.ts';

const usage = (message: string, fix: string): Problem => new Problem('usage', message, { fix });

export const changesVolumes = (goal: Goal): boolean =>
  (goal.size ?? goal.storageClass ?? goal.attributesClass ?? goal.accessMode) !== undefined;

/** The volumes that the goal changes. If there are volumeClaimTemplates, a PVC mounted by name needs `--volume`. */
export function selectTemplates(set: StatefulSet, goal: Goal): string[] {
  if (!changesVolumes(goal)) return [];
  const [templates, known] = [templateNamesOf(set), volumeNamesOf(set)];
  const { namespace, name } = set.metadata;
  if (known.length === 0) {
    throw usage(
      `${namespace}/${name} has no volumeClaimTemplates, and mounts no PVC by name.`,
      'This command changes only volumes that have a PVC.',
    );
  }
  const unknown = goal.volumes?.find((volume) => !known.includes(volume));
  if (unknown !== undefined) {
    const noun = known.length === templates.length ? 'volumeClaimTemplate' : 'persistent volume';
    const meant = namedClaimsOf(set).find(({ claimName }) => claimName === unknown);
    const fix = meant
      ? `That is the PVC's name. --volume takes the name of the pod's volume, which is ${meant.template}.`
      : suggest(unknown, known, `${noun}s`);
    throw usage(`${namespace}/${name} has no ${noun} ${unknown}.`, fix);
  }
  const usual = templates.length > 0 ? templates : known;
  if (!goal.volumes && usual.length > 1) {
    const several = templates.length > 0 ? 'volumeClaimTemplates' : 'volumes with a PVC';
    throw usage(`${namespace}/${name} has several ${several}: ${listOf(usual)}.`, 'Say which with --volume NAME.');
  }
  return goal.volumes ?? usual;
}

export function requireKnownNames(snapshot: ClusterState, replicas: Replica[], goal: Goal, settings: Settings): void {
  const ordinals = replicas.map(({ ordinal }) => ordinal);
  const unknown = [...(goal.ordinals ?? []), ...(settings.order ?? [])].find((each) => !ordinals.includes(each));
  if (unknown !== undefined) {
    const known = ordinals.length > 0 ? `Its ordinals are ${listOf(ordinals.map(String))}.` : 'It has no replicas.';
    throw usage(`${snapshot.set.metadata.name} has no replica ${unknown}.`, known);
  }
  const { storageClass, attributesClass } = goal;
  if (storageClass !== undefined && !named(snapshot.classes, storageClass)) {
    const fix = suggest(storageClass, namesOf(snapshot.classes), 'StorageClasses');
    throw usage(`There is no StorageClass ${storageClass}.`, fix);
  }
  const { attributesClasses } = snapshot;
  if (attributesClass !== undefined && attributesClasses && !named(attributesClasses, attributesClass)) {
    const fix = suggest(attributesClass, namesOf(attributesClasses), 'VolumeAttributesClasses');
    throw usage(`There is no VolumeAttributesClass ${attributesClass}.`, fix);
  }
}

export function replicaStateOf({ pod }: Replica): ReplicaPlan['state'] {
  if (!pod) return 'absent';
  return isReady(pod) ? 'serving' : 'down';
}

/** First replicas that are down, then the rest (by `--order`, or highest ordinal first), then scaled-down ones, then the leader. */
export function inTurnOrder(replicas: Replica[], { order = [] }: Settings, leaders: string[] = []): Replica[] {
  const rank = (replica: Replica): [number, number] => {
    const given = order.indexOf(replica.ordinal);
    // Lowest first, since under OrderedReady a higher ordinal can't come back before it.
    if (!replica.leftover && replicaStateOf(replica) !== 'serving') return [0, replica.ordinal];
    if (leaders.includes(replica.name)) return [4, 0];
    if (given >= 0) return [1, given];
    return [replica.leftover ? 3 : 2, -replica.ordinal];
  };
  return replicas
    .map((replica) => ({ replica, rank: rank(replica) }))
    .sort((a, b) => a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1])
    .map(({ replica }) => replica);
}
