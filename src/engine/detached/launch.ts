import { setTimeout as sleep } from 'node:timers/promises';
import { settingsFrom } from '../../journal/settings.ts';
import type { RunEnding } from '../../journal/run-report.ts';
import { asProblem } from '../../kube/as-problem.ts';
import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { JOBS, PODS } from '../../kube/kinds.ts';
import { lastWarningOn } from '../../kube/read.ts';
import { formatDuration } from '../../model/duration.ts';
import type { FailureId } from '../../model/failures.ts';
import { RUN_LABEL } from '../../model/marks.ts';
import type { KubeObject, Pod } from '../../model/objects.ts';
import { podProblemOf } from '../../model/pods.ts';
import { EXIT, Problem, type ProblemKind } from '../../model/problem.ts';
import type { Session } from '../../planning/session.ts';
import { stepsOf, type RunnerAssignment } from './assignment.ts';
import { manifestsOf, type RunnerSpec, type Manifest } from './manifests.ts';
import { createOnce, ownedBy, removeRunner } from './ownership.ts';
import { readRunnerReport } from './progress.ts';
import { changeState } from './state.ts';

const POLL_INTERVAL_MS = 300;
const MENTION_AFTER_MS = 5000;
const IMAGE_FIX = 'Use --runner-image to choose an image that has Node.js 22 or later, and that the nodes can pull.';

const notStarted = (message: string, clusterSaid?: string, fix?: string): Problem =>
  new Problem('failed', `${message} Nothing was changed.`, { id: 'runner-not-started', clusterSaid, fix });

async function create(cluster: Cluster, manifest: Manifest): Promise<KubeObject> {
  try {
    return await createOnce(cluster, manifest);
  } catch (error) {
    throw isApiError(error)
      ? notStarted(`The runner's ${manifest.kind.kind} could not be created.`, error.message)
      : error;
  }
}

/**
 * Why the pod won't start, if waiting can't help. One restart is tolerated, because new RBAC rules can take a moment.
 */
function permanentErrorOf(pod: Pod): string | undefined {
  const [{ state, lastState, restartCount = 0 } = {}] = pod.status?.containerStatuses ?? [];
  if (/ImagePullBackOff|InvalidImageName|CreateContainer/.test(state?.waiting?.reason ?? '')) return podProblemOf(pod);
  if (state?.terminated?.exitCode === 0) return state.terminated.message;
  const isLooping = restartCount > 1 || (restartCount === 1 && !state?.running);
  return isLooping ? ((state?.terminated ?? lastState?.terminated)?.message ?? podProblemOf(pod)) : undefined;
}

function problemFromEnding({ code, failure }: RunEnding): Problem {
  const kind = (Object.keys(EXIT) as ProblemKind[]).find((each) => EXIT[each] === code) ?? 'failed';
  return new Problem(kind, failure?.message ?? '', { ...failure, id: failure?.id as FailureId });
}

/** Resolves to undefined once the runner holds the first lock, or to its ending if it ended before that. */
async function awaitLock(
  session: Session,
  assignment: RunnerAssignment,
  job: KubeObject,
): Promise<RunEnding | undefined> {
  const { cluster, signal } = session;
  const { namespace, actor } = assignment;
  const { timeoutSeconds } = settingsFrom(session.given);
  const [first] = stepsOf(assignment);
  const began = performance.now();
  for (let said: string | undefined; ; await sleep(POLL_INTERVAL_MS)) {
    signal.throwIfAborted();
    const report = first && (await readRunnerReport(cluster, first.proposal));
    if (report?.id === actor.id && report.phase !== 'queued') return undefined;
    if (report?.id === actor.id && report.ending) return report.ending;
    const pods = await cluster.list(PODS, { namespace, labelSelector: `${RUN_LABEL}=${actor.id}` });
    const lasting = pods.map(permanentErrorOf);
    if (pods.length > 0 && lasting.every(Boolean))
      throw notStarted("The runner's pod doesn't start.", lasting[0], IMAGE_FIX);
    if (performance.now() - began < Math.min(MENTION_AFTER_MS, timeoutSeconds * 1000)) continue;
    const trouble = pods[0] ? podProblemOf(pods[0]) : await lastWarningOn(cluster, job);
    if (pods.length === 0 && /denied|violates|quota/.test(trouble ?? '')) {
      throw notStarted(
        "The cluster refuses the runner's pod.",
        trouble,
        'Use --runner-namespace to choose a namespace that allows the pod.',
      );
    }
    if (performance.now() - began > timeoutSeconds * 1000) {
      throw notStarted(`The runner Job has not started after ${formatDuration(timeoutSeconds)}.`, trouble);
    }
    if (trouble && trouble !== said) session.say(`Waiting for the runner Job: ${(said = trouble)}`);
  }
}

/** Removes a runner that has not started. Resolves to false if it has started, and must be left running. */
async function withdraw(cluster: Cluster, assignment: RunnerAssignment): Promise<boolean> {
  const { isWithdrawn = false } = await changeState(cluster, assignment, ({ attempts }) => ({
    isWithdrawn: attempts === 0,
  }));
  if (isWithdrawn) await removeRunner(cluster, assignment.actor.id);
  return isWithdrawn;
}

/** Starts a runner, and resolves once it is working. If it throws, it has first tried to remove the runner. */
export async function launchRunner(session: Session, blueprint: RunnerSpec): Promise<void> {
  const { cluster } = session;
  const { assignment } = blueprint;
  const [root, ...rest] = manifestsOf(blueprint) as [Manifest, ...Manifest[]];
  const ownership = ownedBy(await create(cluster, root));
  let ending: RunEnding | undefined;
  try {
    for (const { kind, object } of rest) {
      session.signal.throwIfAborted();
      const made = await create(cluster, {
        kind,
        object: { ...object, metadata: { ...object.metadata, ...ownership } },
      });
      if (kind === JOBS) ending = await awaitLock(session, assignment, made);
    }
  } catch (error) {
    const isWithdrawn = await withdraw(cluster, assignment).catch(() => {
      const { kind, message, details } = asProblem(error);
      const data = `The runner Job could not be removed, and may still start. Run \`stop\` to end it.`;
      throw new Problem(kind, message, { ...details, data });
    });
    if (isWithdrawn) throw error;
  }
  if (ending?.failure) throw problemFromEnding(ending);
}
