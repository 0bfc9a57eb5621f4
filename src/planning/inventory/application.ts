import { askMembers } from '../../apps/ask.ts';
import { namedProfile, profilesFor } from '../../apps/catalog.ts';
import { detectProfile, leadershipIn, type SurveyContext } from '../../apps/survey.ts';
import { JOURNAL_SELECTOR } from '../../journal/names.ts';
import { parseJournal } from '../../journal/parse.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { CONFIGMAPS, STATEFULSETS } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { isAutomatic, NONE } from '../../model/app-names.ts';
import type { ApplicationState, ClusterState } from '../../model/cluster-state.ts';
import { inParallel } from '../../model/concurrency.ts';
import type { Settings } from '../../model/goal.ts';
import { podsAmong, type Sibling } from '../../model/group.ts';
import { areIndependent, type Member } from '../../model/members.ts';
import type { Pod, StatefulSet } from '../../model/objects.ts';
import { mayStopPods, needsTurn, type Plan } from '../../model/plan.ts';
import { isReady } from '../../model/pods.ts';
import type { Profile } from '../../model/profile.ts';
import { podsOf } from '../../model/rollout.ts';
import { isStatefulSet } from '../../model/workload.ts';
import { areSeparateDatabases, siblingsOf } from '../plan/group.ts';
import type { Planned } from '../plan/planner.ts';
import { permissionFindings } from '../preflight/permissions.ts';
import { dropManagedFields } from './topology.ts';

const SETS_AT_ONCE = 4;

type Choice = Pick<ApplicationState, 'profile' | 'unusable'>;

function remembered<T>(known: Map<string, Promise<T>>, key: string, read: () => Promise<T>): Promise<T> {
  const value = known.get(key) ?? read();
  known.set(key, value);
  return value;
}

async function readOpenPlans(cluster: Cluster, namespace: string): Promise<Plan[]> {
  const journals = await unlessForbidden(cluster.list(CONFIGMAPS, { namespace, labelSelector: JOURNAL_SELECTOR }));
  return (journals ?? []).flatMap((configMap) => {
    try {
      return parseJournal(configMap).operation?.plan ?? [];
    } catch {
      // A corrupt journal is reported by the commands on its own StatefulSet.
      return [];
    }
  });
}

/** Finds each StatefulSet's group and profile, and asks its database. One command asks each pod once. */
export class ApplicationReader {
  readonly #context: SurveyContext;
  readonly #sets = new Map<string, Promise<StatefulSet[]>>();
  readonly #openPlans = new Map<string, Promise<Plan[]>>();
  readonly #answers = new Map<string, Promise<Member[]>>();

  constructor(cluster: Cluster, settings: Partial<Settings>) {
    this.#context = { cluster, settings, signal: new AbortController().signal };
  }

  /**
   * Plans with what the database says. Unless a flag asks for that, nothing is run in a pod for a plan that stops none.
   * `earlier` has the plans that the same command carries out before this one.
   */
  async plan(
    found: ClusterState,
    planFor: (snapshot: ClusterState) => Planned,
    earlier: Plan[] = [],
  ): Promise<Planned & { snapshot: ClusterState }> {
    const { settings } = this.#context;
    const draft = planFor(found);
    const isAsked =
      (settings.app ?? settings.appFile ?? settings.leaderSelector ?? settings.leaderCommand) !== undefined;
    if (!isAsked && !mayStopPods(draft.plan, settings)) return { ...draft, snapshot: found };

    const restartedEarlier = earlier
      .filter(({ namespace }) => namespace === found.address.namespace)
      .flatMap(({ replicas }) => replicas.filter(needsTurn).map(({ name }) => name));
    const application = { ...(await this.#read(found)), restartedEarlier };
    const snapshot = { ...found, application };
    // Only the leader changes a plan: it goes last.
    const { plan, findings } = application.leadership?.names ? planFor(snapshot) : draft;
    const { profile, siblings } = application;
    const app = isAutomatic(settings) ? (profile?.name ?? NONE) : undefined;
    const group = siblings.length > 0 ? siblings.map(({ name }) => name) : undefined;
    return { plan: { ...plan, app, group }, findings, snapshot };
  }

  #ask(profile: Profile, pods: Pod[]): Promise<Member[]> {
    const ready = pods.filter(isReady);
    const key = [profile.name, ...ready.map(({ metadata }) => metadata.uid)].join();
    return remembered(this.#answers, key, () => askMembers({ ...this.#context, profile }, ready));
  }

  async #siblingsOf({ set, address: { namespace }, pods, budgets }: ClusterState): Promise<Sibling[]> {
    const { cluster, settings } = this.#context;
    if (settings.group === NONE || !isStatefulSet(set.metadata.name)) return [];
    const sets = await remembered(this.#sets, namespace, () =>
      cluster.list(STATEFULSETS, { namespace }, dropManagedFields),
    );
    if (sets.length < 2) return [];
    const openPlans = await remembered(this.#openPlans, namespace, () => readOpenPlans(cluster, namespace));
    const inNamespace = pods.filter(({ metadata }) => metadata.namespace === namespace);
    // Some vendors publish a database and its backup server under one image name, with different tags.
    const profileOf = ({ spec }: StatefulSet): Profile | undefined => profilesFor(spec.template.spec)[0];
    const alike = settings.group === undefined ? sets.filter((each) => profileOf(each) === profileOf(set)) : sets;
    return siblingsOf(set, { sets: alike, pods: inNamespace, budgets, openPlans }, settings);
  }

  /** A profile that the user didn't name is used only if one of `pods` answers it. */
  async #choose({ set, address }: ClusterState, pods: Pod[]): Promise<Choice> {
    const { cluster, settings } = this.#context;
    if (!isAutomatic(settings)) return { profile: namedProfile(settings) };
    // All of a Deployment's pods stop together, so no order or wait can keep its database up.
    if (!isStatefulSet(set.metadata.name) || profilesFor(set.spec.template.spec).length === 0) return {};
    if (!pods.some(isReady)) return { unusable: { because: 'none-ready' } };
    if ((await permissionFindings(cluster, address.namespace, ['exec'])).length > 0)
      return { unusable: { because: 'no-exec' } };
    const profile = await detectProfile(this.#context, set.spec.template.spec, pods);
    if (!profile) return {};
    const members = await this.#ask(profile, pods);
    if (areIndependent(members)) return {};
    if (members.some(({ silence }) => silence === undefined)) return { profile };
    return { unusable: { because: 'no-answer', profile: profile.name, member: members[0] } };
  }

  async #read(snapshot: ClusterState): Promise<ApplicationState & { siblings: Sibling[] }> {
    const { set } = snapshot;
    const own = podsOf(set, snapshot.pods);
    const linked = await this.#siblingsOf(snapshot);
    const { profile, unusable } = await this.#choose(
      snapshot,
      own.some(isReady) ? own : podsAmong(linked.flatMap(({ members }) => members)),
    );
    const ask = async (pods: Pod[]): Promise<Member[]> => (profile ? this.#ask(profile, pods) : []);
    const [ours, asked] = await Promise.all([
      ask(own),
      inParallel(linked, SETS_AT_ONCE, async (sibling) => ({ sibling, theirs: await ask(podsAmong(sibling.members)) })),
    ]);
    const kept = asked.filter(
      ({ sibling, theirs }) => sibling.link.by === 'flag' || !areSeparateDatabases(ours, theirs),
    );
    const siblings = kept.map(({ sibling }) => sibling);
    const members = [...ours, ...kept.flatMap(({ theirs }) => theirs)];
    const pods = [...own, ...podsAmong(siblings.flatMap((sibling) => sibling.members))];
    const leadership = await leadershipIn(this.#context, set, pods, profile && { profile, ask: async () => members });
    const recognised = profilesFor(set.spec.template.spec).at(-1)?.name;
    return { profile, unusable, members, leadership, recognised, siblings };
  }
}
