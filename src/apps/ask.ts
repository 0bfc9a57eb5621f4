import { LockLost } from '../journal/lock.ts';
import { asProblem } from '../kube/as-problem.ts';
import type { Cluster, ExecResult } from '../kube/cluster.ts';
import { shellWord } from '../model/command-line.ts';
import { inParallel } from '../model/concurrency.ts';
import { memberOf, unansweredMember, type ProfileAnswer, type Member } from '../model/members.ts';
import type { Labels, Pod } from '../model/objects.ts';
import { ANSWER_KEYS, containerFor, type Hook, type Profile } from '../model/profile.ts';
import { framed } from './framed.ts';

/**
 * Long enough for RabbitMQ: its client needs a second of CPU to start, the pod may have a low CPU limit, and every
 * queue is queried.
 */
const STATE_SECONDS = 60;
const ASKED_AT_ONCE = 8;
const LONGEST_LINE = 300;

export interface HookContext {
  cluster: Cluster;
  profile: Profile;
  signal?: AbortSignal;
}

/** `failure` is a one-line reason. */
type HookResult = { answer: ProfileAnswer; failure?: undefined } | { failure: string };

const lastLine = (text: string): string =>
  (text.trim().split('\n').at(-1) ?? '').replace(/^note=/, '').slice(0, LONGEST_LINE);

function answerIn(output: string, patterns: ProfileAnswer): ProfileAnswer {
  const entries = Object.entries(patterns).flatMap(([key, pattern]) => {
    const match = [...output.matchAll(new RegExp(pattern, 'gm'))].at(-1);
    return match ? [[key, (match[1] ?? 'yes').trim().slice(0, LONGEST_LINE)]] : [];
  });
  return Object.fromEntries(entries) as ProfileAnswer;
}

const KEY_VALUE_LINES: ProfileAnswer = Object.fromEntries(ANSWER_KEYS.map((key) => [key, `^${key}=(.*)$`]));

async function attempt(
  { cluster, profile, signal }: HookContext,
  pod: Pod,
  hook: Hook,
  env: Labels,
  seconds: number,
): Promise<HookResult> {
  const container = containerFor(profile, pod.spec);
  const exec = (command: string[], input?: string): Promise<ExecResult> =>
    cluster.exec(pod.metadata, container, command, { seconds, signal, input });
  const assignments = Object.entries(env).map(([name, value]) => `export ${name}=${shellWord(value)}\n`);
  const { command, input } = framed({
    name: `${profile.name} ${hook}`,
    setup: assignments.join('') + (profile.setup ?? ''),
    script: profile[hook] ?? '',
    isReadOnly: hook === 'state' || hook === 'detect',
  });
  const result = await exec(command, input);
  const [, output = '', code] = /^([^]*)^sts-exit=(\d+)\n$/m.exec(result.stdout) ?? [];
  if (code === '0') return { answer: answerIn(output, KEY_VALUE_LINES) };
  if (code !== undefined) return { failure: [`exit ${code}`, lastLine(output)].filter(Boolean).join(': ') };

  const why = lastLine(result.stderr) || result.failure;
  if (
    !/\bsh\b.*(not found|no such file)/i.test(
      `${result.failure} ${result.stderr} ${result.stdout}`.replaceAll('\n', ' '),
    )
  )
    return { failure: why ?? 'the script ended without a result' };
  const words = hook === 'state' || hook === 'switchover' ? profile.withoutShell?.[hook] : undefined;
  if (!words) return { failure: `its container ${container} has no sh` };
  const bare = await exec(
    words.map((word) => word.replace(/\$\((\w+)\)/g, (whole, name: string) => env[name] ?? whole)),
  );
  if (bare.failure) return { failure: lastLine(bare.stderr) || bare.failure };
  return { answer: answerIn(bare.stdout, profile.withoutShell?.read ?? {}) };
}

/** Runs one of a profile's scripts in a pod. Only an interruption, or the loss of the lock, is thrown. */
export async function runHook(
  context: HookContext,
  pod: Pod,
  hook: Hook,
  { env = {}, seconds = STATE_SECONDS }: { env?: Labels; seconds?: number } = {},
): Promise<HookResult> {
  const own = { STS_POD: pod.metadata.name, STS_POD_IP: pod.status?.podIP ?? '' };
  try {
    return await attempt(context, pod, hook, { ...own, ...env }, seconds);
  } catch (error) {
    context.signal?.throwIfAborted();
    if (error instanceof LockLost) throw error;
    const { message, details } = asProblem(error);
    return { failure: details.clusterSaid ?? message };
  }
}

export function askMembers(context: HookContext, pods: Pod[]): Promise<Member[]> {
  return inParallel(pods, ASKED_AT_ONCE, async (pod) => {
    const result = await runHook(context, pod, 'state');
    const { name } = pod.metadata;
    return result.failure === undefined
      ? memberOf(name, context.profile, result.answer)
      : unansweredMember(name, result.failure);
  });
}
