import { isApiError, type Cluster } from '../cluster/cluster.ts';
import type { SetRef } from '../journal/lock.ts';
import { setKey } from '../model/marks.ts';
import { EXIT, Problem } from '../model/problem.ts';
import { listOf } from '../model/wording.ts';
import { submissionOf, type Proposal } from '../operation/submission.ts';
import type { RunResult, SetResult } from '../plan/outcome.ts';
import type { Ability } from '../plan/permissions.ts';
import { permissionFindings } from '../preflight/permissions.ts';
import { requireRunnableCommands } from '../preflight/user-commands.ts';
import { proposal, type Session } from '../run/session.ts';
import { runHere } from '../runners/local.ts';
import { openOutput } from '../ui/open.ts';
import type { Follower, Format } from '../ui/output.ts';
import type { Input } from './command.ts';
import { connect } from './connect.ts';
import { requireConsent } from './consent.ts';
import { readMoverTemplate } from './read-mover-template.ts';
import { readSettings } from './read-settings.ts';
import { amidMany, failed, overall } from './result.ts';
import { trapInterruptions } from './signals.ts';
import { isFleet, requireTarget } from './targets.ts';

export interface Proposer {
  command: string;
  /** What it needs at the least. If it can't even plan, everything missing of this is listed. */
  abilities: Ability[];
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

/** Whether resuming this one would finish the whole. The whole command, given after that, would begin anew. */
function isAllThatIsLeft(current: SetResult | undefined, { jobs, evacuation }: Proposal, error: unknown): boolean {
  const isResumable = error instanceof Problem && error.details.isResumable === true;
  return isResumable && !evacuation && current === jobs.findLast(({ order }) => order)?.result;
}

const stillCordoned = ({ evacuation }: Proposal): string | undefined =>
  evacuation?.nodes.length ? `Still cordoned, on purpose: ${listOf(evacuation.nodes)}.` : undefined;

/** The course of every changing command: plan, show, ask, carry out, sum up. Resolves to the exit code. */
export async function runCommand(input: Input, proposer: Proposer): Promise<number> {
  const { command } = proposer;
  requireTarget(command, input);
  const given = readSettings(input);
  const templateFile = input.text('mover-template');
  if (templateFile !== undefined) given.moverTemplate = await readMoverTemplate(templateFile);
  requireRunnableCommands(given);
  const output = openOutput((input.text('output') ?? 'text') as Format);
  const cluster: Cluster = await connect(input);
  const scope = isFleet(input) || command === 'evacuate' ? 'many' : 'one';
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

  function fail(error: unknown): number {
    const again = { address: cluster, command, input };
    const isAmidMany = scope === 'many' && underWay && !isAllThatIsLeft(current, underWay, error);
    const problem = underWay && isAmidMany ? amidMany(error, again, stillCordoned(underWay)) : error;
    const ending = failed({ ...result, seconds: (performance.now() - began) / 1000 }, problem);
    if (current?.outcome === 'planned') current.outcome = ending.result.outcome;
    output.finish(ending.result);
    return ending.code;
  }

  const signal = trapInterruptions(() => {
    const left = new Problem('interrupted', 'Stopped at once by a second Ctrl-C.');
    process.exit(fail(session.explain?.(left) ?? left));
  });
  signal.addEventListener('abort', () => {
    const { namespace = '', name = '' } = current ?? {};
    follower?.emit({ type: 'interrupting', set: setKey(namespace, name), at: Date.now() });
  });
  const session: Session = {
    cluster,
    given,
    signal,
    say: (message) => output.say(message),
    emit: (event) => follower?.emit(event),
    ask: (question) => output.confirm(question, signal),
  };

  function takeUp(set: SetRef): SetResult {
    current = result.sets.find(({ namespace, name }) => namespace === set.namespace && name === set.name);
    return current ?? proposal(set);
  }

  async function submit(agreed: Proposal): Promise<void> {
    [began, underWay] = [performance.now(), agreed];
    follower = await output.follow(result);
    try {
      result.findings = (await runHere(session, submissionOf(agreed, given), takeUp)) ?? result.findings;
    } finally {
      await follower.stop();
    }
    result.outcome = overall({ ...result, findings: [] }) === 'waiting' ? 'waiting' : 'done';
  }

  try {
    const proposed = await proposeOrRefuse(session, proposer);
    signal.throwIfAborted();
    Object.assign(result, { findings: proposed.findings, sets: proposed.jobs.map((job) => job.result) });
    result.outcome = overall(result) === 'unchanged' && proposed.evacuation?.isDue ? 'planned' : overall(result);
    if (result.outcome === 'planned') {
      output.plan(result, cluster.connectionFlags);
      if (!input.has('dry-run')) {
        await requireConsent(input, output, proposed.jobs, signal);
        await submit(proposed);
      }
    } else if (result.outcome === 'unchanged' && !input.has('dry-run')) {
      // An evacuation with nothing to move still has its report.
      result.findings.push(...((await runHere(session, submissionOf(proposed, given), takeUp)) ?? []));
    }
    output.finish({ ...result, seconds: (performance.now() - began) / 1000 });
    return result.outcome === 'refused' ? EXIT.refused : EXIT.done;
  } catch (error) {
    return fail(error);
  } finally {
    cluster.close();
  }
}
