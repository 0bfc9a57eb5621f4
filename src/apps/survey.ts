import type { Cluster } from '../kube/cluster.ts';
import { namesOf, type ApplicationState } from '../model/cluster-state.ts';
import type { Settings } from '../model/goal.ts';
import { leadershipOf, type Leadership, type Member } from '../model/members.ts';
import type { Pod, StatefulSet } from '../model/objects.ts';
import { isReady } from '../model/pods.ts';
import type { Profile } from '../model/profile.ts';
import { matchesRequirements, parseSelector } from '../model/selectors.ts';
import { listOf } from '../model/wording.ts';
import { askMembers } from './ask.ts';
import { profileFor, recognisedIn } from './catalog.ts';
import { runLocally } from './local-command.ts';

const LEADER_COMMAND_SECONDS = 30;

export interface SurveyContext {
  cluster: Cluster;
  settings: Partial<Settings>;
  signal: AbortSignal;
}

async function byCommand(
  { settings, signal }: SurveyContext,
  { metadata }: StatefulSet,
  pods: Pod[],
): Promise<Omit<Leadership, 'handsOver'>> {
  const env = { STS_NAMESPACE: metadata.namespace ?? '', STS_NAME: metadata.name };
  const { stdout, failure } = await runLocally(settings.leaderCommand ?? '', env, {
    signal,
    seconds: LEADER_COMMAND_SECONDS,
  });
  if (failure !== undefined) return { names: [], said: `--leader-command failed (${failure})` };
  // A name may come as pod/db-0, or as a host's name.
  const words = stdout.split(/[^-a-z0-9]+/);
  const names = namesOf(pods).filter((name) => words.includes(name));
  return { names, said: `--leader-command names ${names.length > 0 ? listOf(names) : 'no replica'}` };
}

export function bySelector(selector: string, pods: Pod[]): Omit<Leadership, 'handsOver'> {
  const requirements = parseSelector(selector);
  const names = namesOf(pods.filter(({ metadata }) => matchesRequirements(requirements, metadata.labels)));
  return { names, said: `--leader-selector ${selector} matches ${names.length > 0 ? listOf(names) : 'no replica'}` };
}

/** Finds the leader. --leader-command, --leader-selector and --switchover take precedence over a profile. */
export async function leadershipIn(
  context: SurveyContext,
  set: StatefulSet,
  pods: Pod[],
  ask: (profile: Profile) => Promise<Member[]>,
): Promise<Leadership | undefined> {
  const { leaderCommand, leaderSelector, switchover } = context.settings;
  const handsOver = switchover !== undefined;
  if (leaderCommand !== undefined) return { ...(await byCommand(context, set, pods)), handsOver };
  if (leaderSelector !== undefined) return { ...bySelector(leaderSelector, pods), handsOver };
  const profile = profileFor(context.settings, set.spec.template.spec);
  if (!profile?.hasLeader) return undefined;
  const told = leadershipOf(await ask(profile), profile);
  return { ...told, handsOver: handsOver || told.handsOver };
}

/** Reads the database's state for planning. Runs nothing in a pod unless the user asked for a profile. */
export async function surveyApplication(
  context: SurveyContext,
  set: StatefulSet,
  pods: Pod[],
): Promise<ApplicationState> {
  const { spec } = set.spec.template;
  const profile = profileFor(context.settings, spec);
  const members = profile ? await askMembers({ ...context, profile }, pods.filter(isReady)) : [];
  const leadership = await leadershipIn(context, set, pods, async () => members);
  return { profile, members, leadership, recognised: recognisedIn(spec)?.name };
}
