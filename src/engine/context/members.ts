import { setTimeout as sleep } from 'node:timers/promises';
import { askMembers } from '../../apps/ask.ts';
import { namedProfile } from '../../apps/catalog.ts';
import { detectProfile, leadershipIn } from '../../apps/survey.ts';
import { isUnsettled } from '../../journal/progress.ts';
import { readPods, readSet, type SetInCluster } from '../../kube/read.ts';
import { appOf, isAutomatic, NONE } from '../../model/app-names.ts';
import { roleOf, type Member } from '../../model/members.ts';
import type { Pod, StatefulSet } from '../../model/objects.ts';
import { isReady } from '../../model/pods.ts';
import type { Profile } from '../../model/profile.ts';
import { podOfReplica } from '../../model/workload.ts';
import { readMemberPods } from './group.ts';
import type { Run } from './run.ts';

/**
 * How long answers are reused. Asking starts a database client in every pod, and a turn's steps are only milliseconds
 * apart.
 */
const FRESH_MS = 1000;
const REPORT_EVERY_MS = 15_000;

const latest = new WeakMap<Run['operation'], { of: string; at: number; members: Member[] }>();
/**
 * When a turn last finished asking the pods, or Infinity while it asks. A small pod may not have the memory for two
 * clients at once.
 */
const lookEnds = new WeakMap<Run['operation'], number>();

type Asker = SetInCluster & Pick<Run, 'operation' | 'settings' | 'signal'>;

const detected = new WeakMap<Run['operation'], Profile>();

/** The profile that the user named, or that the plan chose. */
export async function profileOf(run: Asker): Promise<Profile | undefined> {
  const settings = { ...run.settings, app: appOf(run.operation.plan, run.settings) };
  if (!isAutomatic(settings)) return namedProfile(settings);
  const set = detected.has(run.operation) ? undefined : await readSet(run);
  const profile = set && (await detectProfile(run, set.spec.template.spec, await readPods(run, set)));
  if (profile) detected.set(run.operation, profile);
  return detected.get(run.operation);
}

/** The database's leaders, outside a turn. `own` has the StatefulSet's pods. */
export async function askLeaders(context: Asker, set: StatefulSet, own: Pod[]): Promise<string[] | undefined> {
  const [profile, pods] = await Promise.all([profileOf(context), readMemberPods(context, set, own)]);
  const inquiry = profile && { profile, ask: () => askMembers({ ...context, profile }, pods.filter(isReady)) };
  return (await leadershipIn(context, set, pods, inquiry))?.names;
}

async function askAndShow({ cluster, signal, emit, operation }: Run, profile: Profile, pods: Pod[]): Promise<Member[]> {
  const members = await askMembers({ cluster, profile, signal }, pods);
  for (const { name } of operation.plan.replicas) {
    const member = members.find((each) => each.name === podOfReplica(pods, name)?.metadata.name);
    if (member) emit({ type: 'role', replica: name, role: roleOf(member, members, profile) });
  }
  return members;
}

/** Asks the database in each Ready pod for its role and health. With `lately`, a very recent answer is reused. */
export async function askReadyPods(
  run: Run,
  profile: Profile,
  pods: Pod[],
  age: 'now' | 'lately' = 'now',
): Promise<Member[]> {
  const ready = pods.filter(isReady);
  const of = ready.map(({ metadata }) => metadata.uid).join();
  const known = latest.get(run.operation);
  if (age === 'lately' && known?.of === of && performance.now() - known.at < FRESH_MS) return known.members;
  lookEnds.set(run.operation, Infinity);
  const members = await askAndShow(run, profile, ready).finally(() => lookEnds.set(run.operation, performance.now()));
  latest.set(run.operation, { of, at: performance.now(), members });
  return members;
}

/**
 * Updates the displayed roles and replication lags during long copies. Nothing is decided from them, so errors are
 * ignored.
 */
export async function reportRoles(run: Run, over: AbortSignal): Promise<void> {
  if (!run.settings.appFile && appOf(run.operation.plan, run.settings) === NONE) return;
  const look = async (): Promise<void> => {
    const isFresh = performance.now() - (lookEnds.get(run.operation) ?? 0) < REPORT_EVERY_MS;
    const set = isFresh || isUnsettled(run.operation) ? undefined : await readSet(run);
    const profile = set && (await profileOf(run));
    if (set && profile)
      await askAndShow(run.stoppedBy(over), profile, (await readMemberPods(run, set)).filter(isReady));
  };
  while (await sleep(REPORT_EVERY_MS, true, { signal: over }).catch(() => false)) await look().catch(() => {});
}
