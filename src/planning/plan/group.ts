import { NONE } from '../../model/app-names.ts';
import type { Settings } from '../../model/goal.ts';
import { membersOf, type GroupLink, type Sibling } from '../../model/group.ts';
import { leaderOf, type Member } from '../../model/members.ts';
import type { Pod, PodDisruptionBudget, StatefulSet } from '../../model/objects.ts';
import type { Plan } from '../../model/plan.ts';
import { dataContainersOf, programOf } from '../../model/profile.ts';
import { volumeNamesOf } from '../../model/replicas.ts';
import { matchesRequirements, matchesSelector, parseSelector } from '../../model/selectors.ts';
import { INSTANCE_LABEL, resourceRefOf } from './owners/detect.ts';

// Finds the other StatefulSets that run the same database.

/** The objects of one namespace. */
export interface GroupEvidence {
  sets: StatefulSet[];
  pods: Pod[];
  budgets: PodDisruptionBudget[];
  /** The plans of the unfinished operations. */
  openPlans: Plan[];
}

const NAME_LABEL = 'app.kubernetes.io/name';

const podLabelsOf = (set: StatefulSet): Record<string, string> => set.spec.template.metadata?.labels ?? {};

/** `--group` takes the labels of a StatefulSet or of its pods. */
export function isSelectedBy(selector: string, set: StatefulSet): boolean {
  return matchesRequirements(parseSelector(selector), { ...podLabelsOf(set), ...set.metadata.labels });
}

const programsOf = (set: StatefulSet): string[] =>
  dataContainersOf(set.spec.template.spec).map(({ image }) => programOf(image));

/** Compares only each one's first container with data: unrelated applications often have the same sidecar. */
function runSameProgram(a: StatefulSet, b: StatefulSet): boolean {
  const [ofA, ofB] = [programsOf(a), programsOf(b)];
  return ofA.includes(ofB[0] ?? '') && ofB.includes(ofA[0] ?? '');
}

function linkBetween(a: StatefulSet, b: StatefulSet, found: GroupEvidence, selectedBy?: string): GroupLink | undefined {
  if (!runSameProgram(a, b)) return undefined;
  const { serviceName } = a.spec;
  if (serviceName && serviceName === b.spec.serviceName) return { by: 'service', what: `the Service ${serviceName}` };
  // A database's routers and proxies often have its image, owner and labels, but they have no volume.
  if (volumeNamesOf(b).length === 0) return undefined;
  const owner = resourceRefOf(a);
  if (owner && owner.uid === resourceRefOf(b)?.uid)
    return { by: 'owner', what: `the owner ${owner.kind} ${owner.name}` };
  const budget = found.budgets.find(({ spec }) =>
    [a, b].every((set) => matchesSelector(spec?.selector, podLabelsOf(set))),
  );
  if (budget) return { by: 'budget', what: `the PodDisruptionBudget ${budget.metadata.name}` };
  const [ofA, ofB] = [podLabelsOf(a), podLabelsOf(b)];
  if ([INSTANCE_LABEL, NAME_LABEL].every((key) => ofA[key] && ofA[key] === ofB[key]))
    return { by: 'release', what: `the label ${INSTANCE_LABEL}=${ofA[INSTANCE_LABEL]}` };
  const isPicked = ({ metadata }: StatefulSet): boolean =>
    selectedBy !== undefined && matchesRequirements(parseSelector(selectedBy), metadata.labels);
  return isPicked(a) && isPicked(b) ? { by: 'selection', what: `the labels ${selectedBy}` } : undefined;
}

/** Links are followed from one StatefulSet to the next, so that each of them finds the same group. */
function linksFrom(
  own: StatefulSet,
  others: StatefulSet[],
  found: GroupEvidence,
  settings: Partial<Settings>,
): Map<StatefulSet, GroupLink> {
  const { group, selectedBy } = settings;
  if (group === NONE) return new Map();
  if (group !== undefined) {
    const link = { by: 'flag', what: `the labels ${group}` } as const;
    return new Map(others.filter((set) => isSelectedBy(group, set)).map((set) => [set, link]));
  }
  const links = new Map<StatefulSet, GroupLink>();
  // Someone who is working on the group may have named it with a selector.
  for (const { name, group: rest = [] } of found.openPlans) {
    const names = [name, ...rest];
    for (const set of names.includes(own.metadata.name) ? others : []) {
      if (names.includes(set.metadata.name))
        links.set(set, { by: 'operation', what: `the unfinished operation on ${name}` });
    }
  }
  const reached = new Set([own]);
  for (const from of reached) {
    for (const set of others) {
      const link = reached.has(set) ? undefined : linkBetween(from, set, found, selectedBy);
      if (!link) continue;
      links.set(set, link);
      reached.add(set);
    }
  }
  return links;
}

export function siblingsOf(own: StatefulSet, found: GroupEvidence, settings: Partial<Settings>): Sibling[] {
  const others = found.sets.filter(
    ({ metadata, spec }) => metadata.name !== own.metadata.name && !metadata.deletionTimestamp && spec.replicas !== 0,
  );
  return [...linksFrom(own, others, found, settings)]
    .map(([set, link]) => ({ name: set.metadata.name, link, members: membersOf(set.metadata.name, set, found.pods) }))
    .sort((a, b) => a.name.localeCompare(b.name));
}

/**
 * Whether the answers to a profile show two databases, such as two shards of one operator. A member that is unhealthy
 * shows nothing, because it may have fallen out of the other's cluster.
 */
export function areSeparateDatabases(ours: Member[], theirs: Member[]): boolean {
  if ([ours, theirs].some((members) => members.length === 0 || members.some(({ isHealthy }) => !isHealthy)))
    return false;
  const hasIds = [...ours, ...theirs].every(({ cluster }) => cluster !== undefined);
  if (hasIds) return !ours.some(({ cluster }) => theirs.some((member) => member.cluster === cluster));
  const isStandalone = ({ role }: Member): boolean => role === 'standalone';
  return ours.every(isStandalone) || theirs.every(isStandalone) || (!!leaderOf(ours) && !!leaderOf(theirs));
}
