import { NONE } from '../../model/app-names.ts';
import { PODS, STATEFULSETS } from '../../kube/kinds.ts';
import { readPods, type SetInCluster } from '../../kube/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import { membersOf, podsAmong, type GroupMember } from '../../model/group.ts';
import type { Pod, StatefulSet } from '../../model/objects.ts';
import { comingRestarts } from '../../model/rollout.ts';
import type { Run } from './run.ts';

type InGroup = SetInCluster & Pick<Run, 'operation' | 'settings'>;

/** The other StatefulSets of the database. */
export const siblingNamesOf = ({ operation, settings }: InGroup): string[] =>
  settings.group === NONE ? [] : (operation.plan.group ?? []);

/** The members in the database's other StatefulSets, and those of them that a rollout is going to restart. */
export async function readOtherMembers(run: InGroup): Promise<{ members: GroupMember[]; rolled: string[] }> {
  const { cluster, namespace } = run;
  const names = siblingNamesOf(run);
  if (names.length === 0) return { members: [], rolled: [] };
  const [sets, pods] = await Promise.all([
    inParallel(names, REQUESTS_AT_ONCE, (name) => cluster.get(STATEFULSETS, { namespace, name })),
    cluster.list(PODS, { namespace }),
  ]);
  return {
    members: names.flatMap((name, index) => membersOf(name, sets[index], pods)),
    rolled: sets.flatMap((set) => (set ? comingRestarts(set, pods) : [])),
  };
}

/** The pods of the whole database: those of this StatefulSet, which the caller may have read already, come first. */
export async function readMemberPods(run: InGroup, set: StatefulSet, own?: Pod[]): Promise<Pod[]> {
  const [pods, { members }] = await Promise.all([own ?? readPods(run, set), readOtherMembers(run)]);
  return [...pods, ...podsAmong(members)];
}
