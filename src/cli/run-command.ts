import type { RunnerSpec } from '../engine/detached/manifests.ts';
import { withFleetAdvice, commandProblemOf } from '../engine/execution/failure.ts';
import { runHere } from '../engine/execution/local.ts';
import { watchdogFindings } from '../engine/watchdog/plan.ts';
import type { SetRef } from '../journal/lock.ts';
import { asProblem } from '../kube/as-problem.ts';
import { isApiError, type Cluster } from '../kube/cluster.ts';
import { unlessForbidden } from '../kube/read.ts';
import { windowOf } from '../model/change-window.ts';
import type { RunEvent } from '../model/events.ts';
import type { Finding } from '../model/finding.ts';
import { setKey } from '../model/marks.ts';
import type { RunResult, SetResult } from '../model/outcome.ts';
import { groupsToRead, type PermissionGroup } from '../model/permissions.ts';
import { EXIT, Problem } from '../model/problem.ts';
import { isStatefulSet } from '../model/workload.ts';
import { openOutput } from '../output/terminal/open.ts';
import type { Follower, Format } from '../output/terminal/output.ts';
import { printLines, write } from '../output/terminal/terminal.ts';
import { withOneUpgradePerRelease } from '../planning/plan/owners/helm/next-step.ts';
import { permissionFindings } from '../planning/preflight/permissions.ts';
import { requireRunnableCommands } from '../planning/preflight/user-commands.ts';
import { proposedResult, type Session } from '../planning/session.ts';
import { submissionOf, type Proposal } from '../planning/submission.ts';
import type { Input } from './command.ts';
import { connectToCluster } from './connect.ts';
import { requireConsent } from './consent.ts';
import { asDetached, longRunFindings, manifestsText, readDetachOptions, readRunnerHome } from './detach.ts';
import { noteOtherRuns } from './preview.ts';
import { readApp } from './read-app.ts';
import { readMoverTemplate } from './read-settings-file.ts';
import { readSettings } from './read-settings.ts';
import { failed, overall, repeated } from './result.ts';
import { trapInterruptions } from './signals.ts';
import { isFleet, requireTarget } from './targets.ts';

export interface Proposer {
  command: string;
  /** Default: `many` with -l or -A. */
  scope?: RunResult['scope'];
  /** The minimum permissions. If planning fails with a 403, all of these that the user lacks are listed. */
  abilities: PermissionGroup[];
  propose(session: Session): Promise<Proposal>;
}

async function proposeOrRefuse(session: Session, { abilities, propose }: Proposer): Promise<Proposal> {
  try {
    return await propose(session);
  } catch (error) {
    const findings = isApiError(error, 403)
      ? await permissionFindings(session.cluster, session.cluster.namespace, abilities)
      : [];
    if (findings.length === 0) throw error;
    return { jobs: [], findings };
  }
}

/** Whether `resume` on the current StatefulSet would finish the command. Repeating the command would then start over. */
function isAllThatIsLeft(current: SetResult | undefined, { jobs, evacuation }: Proposal, error: unknown): boolean {
  const isResumable = error instanceof Problem && error.details.isResumable === true;
  const left = jobs.filter(({ order, result }) => order && result.outcome === 'planned');
  return isResumable && !evacuation && current !== undefined && left.every(({ result }) => result === current);
}

/** Runs a command that changes the cluster: plan, show, confirm, execute, summarise. Resolves to the exit code. */
export async function runCommand(input: Input, proposer: Proposer): Promise<number> {
  const { command } = proposer;
  requireTarget(command, input);
  const [detachOptions, home] = [readDetachOptions(input), readRunnerHome(input)];
  const given = { ...readSettings(input), ...(await readApp(input)) };
  const templateFile = input.text('mover-template');
  if (templateFile !== undefined) given.moverTemplate = await readMoverTemplate(templateFile);
  requireRunnableCommands(given);
  const output = openOutput((input.text('output') ?? 'text') as Format);
  const cluster: Cluster = await connectToCluster(input);
  const scope = proposer.scope ?? (isFleet(input) || command === 'evacuate' ? 'many' : 'one');
  const result: RunResult = {
    command,
    context: cluster.context,
    scope,
    outcome: 'planned',
    findings: [],
    sets: [],
    seconds: 0,
  };
  let began = performance.now();
  let follower: Follower | undefined;
  let underWay: Proposal | undefined;
  let current: SetResult | undefined;
  let explain: ((problem: Problem) => Problem) | undefined;
  const again = repeated(cluster, command, input);

  function fail(error: unknown): number {
    const isAmidMany = scope === 'many' && underWay && !isAllThatIsLeft(current, underWay, error);
    const problem = underWay && isAmidMany ? withFleetAdvice(error, again, underWay.evacuation) : error;
    const ending = failed({ ...result, seconds: (performance.now() - began) / 1000 }, problem);
    if (current?.outcome === 'planned') current.outcome = ending.result.outcome;
    output.finish(withOneUpgradePerRelease(ending.result));
    const { stack } = commandProblemOf(problem).details;
    if (stack && Number(input.text('v')) > 0) printLines(process.stderr, stack.split('\n'));
    return ending.code;
  }

  const interruption = trapInterruptions(() => {
    const left = new Problem('interrupted', 'Stopped immediately by a second Ctrl-C.');
    process.exit(fail(explain?.(left) ?? left));
  });
  const { signal } = interruption;
  signal.addEventListener('abort', () => {
    const { namespace = '', name = '' } = current ?? {};
    emit({ type: 'interrupting', set: setKey(namespace, name), at: Date.now() });
  });

  /** An error in the display interrupts the run. It isn't thrown, so that a stopped replica is still brought back. */
  function emit(event: RunEvent): void {
    try {
      follower?.emit(event);
    } catch (error) {
      interruption.abort(asProblem(error));
    }
  }
  const session: Session = {
    cluster,
    given,
    isPreview: input.has('dry-run') && detachOptions?.madeBy !== 'reviewer',
    signal,
    isForReview: detachOptions?.madeBy === 'reviewer',
    say: (message) => output.say(message),
    emit,
    ask: (question) => output.confirm(question, signal),
    isPaused: () => follower?.isPaused() ?? false,
    interrupt: (reason) => interruption.abort(reason),
    explainWith: (latest) => void (explain = latest),
  };

  function markCurrent(set: SetRef): SetResult {
    current = result.sets.find(({ namespace, name }) => namespace === set.namespace && name === set.name);
    return current ?? proposedResult(set);
  }

  function executeHere(agreed: Proposal): Promise<Finding[] | undefined> {
    const hasWarned = result.findings.some(({ id }) => id === 'no-watchdog');
    return runHere(session, submissionOf(command, agreed, given), markCurrent, { home, hasWarned });
  }

  async function submit(agreed: Proposal): Promise<void> {
    [began, underWay] = [performance.now(), agreed];
    follower = await output.follow(result);
    try {
      const report = await executeHere(agreed);
      if (report) result.findings = [...result.findings.filter(({ id }) => id === 'left-out'), ...report];
    } finally {
      await follower.stop();
    }
    result.outcome = overall({ ...result, findings: [] }) === 'waiting' ? 'waiting' : 'done';
  }

  /** Plans the --detach Job. Undefined if none is needed: without --detach, or if an evacuation only cordons nodes. */
  async function planRunnerFor(proposed: Proposal): Promise<RunnerSpec | undefined> {
    if (!detachOptions) {
      result.findings.push(...(await watchdogFindings(session, home, result.sets)), ...longRunFindings(result, given));
      return undefined;
    }
    const submission = submissionOf(command, proposed, given);
    if (submission.orders.length === 0) return undefined;
    const { planRunner } = await import('../engine/detached/plan-runner.ts');
    const { blueprint, findings } = await planRunner(cluster, submission, result, { ...detachOptions, again });
    result.findings.push(...findings);
    result.outcome = overall(result);
    return blueprint;
  }

  async function detach(blueprint: RunnerSpec): Promise<void> {
    await (await import('../engine/detached/launch.ts')).launchRunner(session, blueprint);
    Object.assign(result, asDetached(result, blueprint.assignment, cluster));
  }

  try {
    const proposed = await proposeOrRefuse(session, {
      ...proposer,
      abilities: [
        ...proposer.abilities.filter((group) => group !== 'template' || isStatefulSet(input.name ?? '')),
        ...groupsToRead(input.name),
      ],
    });
    signal.throwIfAborted();
    Object.assign(result, { findings: proposed.findings, sets: proposed.jobs.map((job) => job.result) });
    if (session.isPreview) await unlessForbidden(noteOtherRuns(cluster, result.sets));
    for (const set of result.sets)
      set.terms = { onlyPrepares: given.prepare, capSeconds: given.maxDowntimeSeconds, window: windowOf(given) };
    result.outcome = overall(result) === 'unchanged' && proposed.evacuation?.isDue ? 'planned' : overall(result);
    const blueprint = result.outcome === 'planned' ? await planRunnerFor(proposed) : undefined;
    if (result.outcome === 'planned') {
      output.plan(result, cluster.connectionFlags);
      if (!input.has('dry-run')) {
        await requireConsent(input, output, { jobs: proposed.jobs, scope }, signal);
        await (blueprint ? detach(blueprint) : submit(proposed));
      } else if (blueprint && detachOptions?.madeBy === 'reviewer') {
        const { standaloneManifests } = await import('../engine/detached/manifests.ts');
        write(process.stdout, manifestsText(result, blueprint.assignment, standaloneManifests(blueprint)));
      }
    } else if (result.outcome === 'unchanged' && !input.has('dry-run')) {
      // An evacuation with nothing to move still has its report.
      result.findings.push(...((await executeHere(proposed)) ?? []));
    }
    output.finish(withOneUpgradePerRelease({ ...result, seconds: (performance.now() - began) / 1000 }));
    return result.outcome === 'refused' ? EXIT.refused : EXIT.done;
  } catch (error) {
    return fail(error);
  } finally {
    cluster.close();
    // The run is over, so an uncaught exception should end the process again.
    process.removeAllListeners('uncaughtException');
  }
}
