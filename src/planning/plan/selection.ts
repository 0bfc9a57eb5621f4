import { named, namesOf, type ClusterState } from '../../model/cluster-state.ts';
import type { Goal, Settings, VolumeGoal } from '../../model/goal.ts';
import type { StatefulSet, ClaimTemplate, StorageClass } from '../../model/objects.ts';
import type { ReplicaPlan } from '../../model/plan.ts';
import { isReady } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import {
  namedClaimsOf,
  templateNamesOf,
  volumeNamesOf,
  classOf,
  replicasOf,
  templatesOf,
  type Replica,
} from '../../model/replicas.ts';
import { nameOfTemplate, newNameOf } from '../../model/set-fields.ts';
import { suggest } from '../../model/suggest.ts';
import { listOf } from '../../model/wording.ts';
import { isStatefulSet } from '../../model/workload.ts';

const usage = (message: string, fix: string): Problem => new Problem('usage', message, { fix });

/** Whether the goal is a new, empty volume for the chosen replicas, even if nothing else about it changes. */
export const asksForEmptyVolumes = ({ command, strategy, ordinals }: Goal): boolean =>
  command === 'migrate' && strategy === 'rebuild' && ordinals !== undefined;

/**
 * Why the goal's volumes can't be found in this StatefulSet, if they can't. In a message, `reason` follows the
 * StatefulSet's name.
 */
export function volumeMismatch(set: StatefulSet, goal: Goal): { reason: string; fix: string } | undefined {
  const { volumes = [] } = goal;
  if (volumes.length === 0 || goal.set) return undefined;
  const [templates, known] = [templateNamesOf(set), volumeNamesOf(set)];
  if (known.length === 0) {
    const reason = isStatefulSet(set.metadata.name)
      ? 'has no volumeClaimTemplates, and mounts no PVC by name'
      : 'mounts no PVC';
    return { reason, fix: 'This command changes only volumes that have a PVC.' };
  }
  const unknown = volumes.find(({ name }) => name !== undefined && !known.includes(name))?.name;
  if (unknown !== undefined) {
    const noun = known.length === templates.length ? 'volumeClaimTemplate' : 'persistent volume';
    const meant = namedClaimsOf(set).find(({ claimName }) => claimName === unknown);
    const fix = meant
      ? `That is the PVC's name. --volume takes the name of the pod's volume, which is ${meant.template}.`
      : suggest(unknown, known, `${noun}s`);
    return { reason: `has no ${noun} ${unknown}`, fix };
  }
  const usual = usualVolumesOf(set);
  if (usual.length === 1 || volumes.every(({ name, fromClass }) => name ?? fromClass)) return undefined;
  const several = templates.length > 0 ? 'volumeClaimTemplates' : 'volumes with a PVC';
  const all = goal.command === 'migrate' ? ', or take all of one StorageClass with --from-class CLASS' : '';
  return { reason: `has several ${several}: ${listOf(usual)}`, fix: `Say which with --volume NAME${all}.` };
}

/** If there are volumeClaimTemplates, a PVC that is mounted by name needs `--volume` or `--from-class`. */
export const usualVolumesOf = (set: StatefulSet): string[] =>
  templateNamesOf(set).length > 0 ? templateNamesOf(set) : volumeNamesOf(set);

/** The class of a volumeClaimTemplate that names none. Kubernetes takes the newest default. */
export const defaultClassOf = ({ classes }: Pick<ClusterState, 'classes'>): StorageClass | undefined =>
  classes
    .filter(({ metadata }) => metadata.annotations?.['storageclass.kubernetes.io/is-default-class'] === 'true')
    .sort((a, b) => (b.metadata.creationTimestamp ?? '').localeCompare(a.metadata.creationTimestamp ?? ''))[0];

/** The goal of each volume that has one, by the volume's present name. */
export function volumeGoals(snapshot: ClusterState, goal: Goal): Map<string, VolumeGoal> {
  const { set } = snapshot;
  const mismatch = volumeMismatch(set, goal);
  if (mismatch) throw usage(`${set.metadata.namespace}/${set.metadata.name} ${mismatch.reason}.`, mismatch.fix);
  const volumes = replicasOf(set, snapshot).flatMap((replica) => replica.volumes);

  function goalOf(name: string): VolumeGoal | undefined {
    const template = templatesOf(set).find((each) => nameOfTemplate(each) === name);
    const claims = volumes.flatMap((each) => (each.template === name && each.claim) || []);
    if (goal.set) {
      const claimName = namedClaimsOf(set).find((each) => each.template === name)?.claimName;
      const newName = template ? newNameOf(name, goal.renames) : name;
      const wanted = goal.volumes?.find((each) => each.name === newName && each.claim === claimName);
      return wanted && withoutWhatIsMet(wanted, [...claims, ...(template ? [template] : [])]);
    }
    const ofTemplate =
      template && (classOf(template) ?? (claims[0] ? undefined : defaultClassOf(snapshot)?.metadata.name));
    const classes = [ofTemplate, ...claims.map(classOf)];
    return goal.volumes?.find(({ name: chosen, fromClass }) =>
      fromClass === undefined
        ? (chosen ?? usualVolumesOf(set)[0]) === name
        : (chosen ?? name) === name && classes.includes(fromClass),
    );
  }

  return new Map(
    volumeNamesOf(set).flatMap((name) => {
      const found = goalOf(name);
      return found ? [[name, found] as const] : [];
    }),
  );
}

/** A manifest may name a class that is in use and no longer exists. That matters only if something must change to it. */
function withoutWhatIsMet(goal: VolumeGoal, claims: ClaimTemplate[]): VolumeGoal {
  const { storageClass, attributesClass } = goal;
  const isApplied = ({ spec, status }: ClaimTemplate): boolean =>
    spec?.volumeAttributesClassName === attributesClass &&
    (status?.phase !== 'Bound' || status.currentVolumeAttributesClassName === attributesClass);
  const hasClass = storageClass === undefined || claims.every((claim) => classOf(claim) === storageClass);
  return {
    ...goal,
    storageClass: hasClass ? undefined : storageClass,
    attributesClass: hasClass && claims.every(isApplied) ? undefined : attributesClass,
  };
}

export function requireKnownNames(snapshot: ClusterState, replicas: Replica[], goal: Goal, settings: Settings): void {
  const ordinals = replicas.map(({ ordinal }) => ordinal);
  const unknown = [...(goal.ordinals ?? []), ...(settings.order ?? [])].find((each) => !ordinals.includes(each));
  if (unknown !== undefined) {
    const known = ordinals.length > 0 ? `Its ordinals are ${listOf(ordinals.map(String))}.` : 'It has no replicas.';
    throw usage(`${snapshot.set.metadata.name} has no replica ${unknown}.`, known);
  }
}

export function requireKnownClasses(snapshot: ClusterState, { storageClass, attributesClass }: VolumeGoal): void {
  if (storageClass && !snapshot.unreadable.includes('storageclasses') && !named(snapshot.classes, storageClass)) {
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
export function inTurnOrder(
  replicas: Replica[],
  { order = [] }: Settings,
  leaders: string[] = [],
  isLowestFirst = false,
): Replica[] {
  const rank = (replica: Replica): [number, number] => {
    const given = order.indexOf(replica.ordinal);
    // Lowest first, since under OrderedReady a higher ordinal can't come back before it.
    if (!replica.leftover && replicaStateOf(replica) !== 'serving') return [0, replica.ordinal];
    if (leaders.includes(replica.name)) return [4, 0];
    if (given >= 0) return [1, given];
    return [replica.leftover ? 3 : 2, isLowestFirst ? replica.ordinal : -replica.ordinal];
  };
  return replicas
    .map((replica) => ({ replica, rank: rank(replica) }))
    .sort((a, b) => a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1])
    .map(({ replica }) => replica);
}
