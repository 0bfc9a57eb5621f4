import type { Cluster } from '../kube/cluster.ts';
import { isAutomatic } from '../model/app-names.ts';
import { namesOf, type ApplicationState } from '../model/cluster-state.ts';
import type { Settings } from '../model/goal.ts';
import { leadershipOf, type Leadership, type Member } from '../model/members.ts';
import type { Pod, PodSpec, StatefulSet } from '../model/objects.ts';
import { isReady } from '../model/pods.ts';
import type { Profile } from '../model/profile.ts';
import { podsOf } from '../model/rollout.ts';
import { matchesRequirements, parseSelector } from '../model/selectors.ts';
import { listOf } from '../model/wording.ts';
import { askMembers, runHook } from './ask.ts';
import { namedProfile, profilesFor } from './catalog.ts';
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

/** A profile, and a way to get its members' answers. */
export interface Inquiry {
  profile: Profile;
  ask(): Promise<Member[]>;
}

/**
 * Finds the leader among `pods`, which are those of the whole group. --leader-command, --leader-selector and
 * --switchover take precedence over a profile.
 */
export async function leadershipIn(
  context: SurveyContext,
  set: StatefulSet,
  pods: Pod[],
  inquiry: Inquiry | undefined,
): Promise<Leadership | undefined> {
  const { leaderCommand, leaderSelector, switchover } = context.settings;
  const handsOver = switchover !== undefined;
  if (leaderCommand !== undefined) return { ...(await byCommand(context, set, pods)), handsOver };
  if (leaderSelector !== undefined) {
    // StatefulSets that only look like one database have a leader each.
    const own = bySelector(leaderSelector, podsOf(set, pods));
    return { ...(own.names?.length ? own : bySelector(leaderSelector, pods)), handsOver };
  }
  if (!inquiry?.profile.hasLeader) return undefined;
  const told = leadershipOf(await inquiry.ask(), inquiry.profile);
  return { ...told, handsOver: handsOver || told.handsOver };
}

/** Of the built-in profiles that know the image, the first whose `detect` script passes in a Ready pod, or else the last. */
export async function detectProfile(
  context: Omit<SurveyContext, 'settings'>,
  spec: PodSpec | undefined,
  pods: Pod[],
): Promise<Profile | undefined> {
  // A second pod is asked, so that one failed exec doesn't select another profile.
  const asked = pods.filter(isReady).slice(0, 2);
  const candidates = profilesFor(spec);
  for (const profile of candidates) {
    if (profile.detect === undefined || profile === candidates.at(-1)) return profile;
    for (const pod of asked) {
      if ((await runHook({ ...context, profile }, pod, 'detect')).failure === undefined) return profile;
    }
  }
  return undefined;
}

/** The profile for `--app`, with `auto` resolved. */
export const profileFor = async (
  context: SurveyContext,
  spec: PodSpec | undefined,
  pods: Pod[],
): Promise<Profile | undefined> =>
  isAutomatic(context.settings) ? detectProfile(context, spec, pods) : namedProfile(context.settings);

/** What the Ready pods say about themselves, for `status`. */
export async function surveyApplication(
  context: SurveyContext,
  set: StatefulSet,
  pods: Pod[],
): Promise<ApplicationState> {
  const profile = await profileFor(context, set.spec.template.spec, pods);
  return { profile, members: profile ? await askMembers({ ...context, profile }, pods.filter(isReady)) : [] };
}
