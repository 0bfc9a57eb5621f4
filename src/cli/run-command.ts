import { isApiError, type Cluster } from '../cluster/cluster.ts';
import { setKey } from '../model/marks.ts';
import { EXIT, Problem } from '../model/problem.ts';
import type { RunResult } from '../plan/outcome.ts';
import type { Ability } from '../plan/permissions.ts';
import { permissionFindings } from '../preflight/permissions.ts';
import type { Campaign, Job, Session } from '../run/session.ts';
import { openOutput } from '../ui/open.ts';
import type { Follower, Format } from '../ui/output.ts';
import type { Input } from './command.ts';
import { connect } from './connect.ts';
import { requireConsent } from './consent.ts';
import { readSettings } from './read-settings.ts';
import { amidMany, failed, overall } from './result.ts';
import { trapInterruptions } from './signals.ts';
import { isFleet, requireTarget } from './targets.ts';

export interface Proposer {
  command: string;
  /** What it needs at the least. If it can't even plan, everything missing of this is listed. */
  abilities: Ability[];
  propose(session: Session): Promise<Campaign>;
}

async function proposeOrRefuse(session: Session, { abilities, propose }: Proposer): Promise<Campaign> {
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

/** Whether resuming this job would finish the whole. The whole command, given after that, would begin anew. */
function isAllThatIsLeft(job: Job | undefined, { jobs, after }: Campaign, error: unknown): boolean {
  const isResumable = error instanceof Problem && /sts-storage resume /.test(error.details.fix ?? '');
  return isResumable && !after && job === jobs.findLast(({ carryOut }) => carryOut);
}

/** The course of every changing command: plan, show, ask, carry out, sum up. Resolves to the exit code. */
export async function runCommand(input: Input, proposer: Proposer): Promise<number> {
  const { command } = proposer;
  requireTarget(command, input);
  const given = readSettings(input);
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
  let underWay: Campaign | undefined;
  let current: Job | undefined;

  function fail(error: unknown): number {
    const isAmidMany = scope === 'many' && underWay && !isAllThatIsLeft(current, underWay, error);
    const problem = isAmidMany ? amidMany(error, { address: cluster, command, input }, underWay?.remains) : error;
    const ending = failed({ ...result, seconds: (performance.now() - began) / 1000 }, problem);
    if (current) current.result.outcome = ending.result.outcome;
    output.finish(ending.result);
    return ending.code;
  }

  const signal = trapInterruptions(() => {
    const left = new Problem('interrupted', 'Stopped at once by a second Ctrl-C.');
    process.exit(fail(session.explain?.(left) ?? left));
  });
  signal.addEventListener('abort', () => {
    const { namespace = '', name = '' } = current?.result ?? {};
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

  async function carryOut({ jobs, before, after }: Campaign): Promise<void> {
    began = performance.now();
    follower = await output.follow(result);
    try {
      await before?.();
      for (const job of jobs.filter((each) => each.carryOut)) {
        signal.throwIfAborted();
        current = job;
        await job.carryOut?.();
        [current, session.explain] = [undefined, undefined];
      }
    } finally {
      await follower.stop();
    }
    result.outcome = overall(result) === 'waiting' ? 'waiting' : 'done';
    if (after && result.outcome === 'done') result.findings = await after();
  }

  try {
    const campaign = await proposeOrRefuse(session, proposer);
    signal.throwIfAborted();
    Object.assign(result, { findings: campaign.findings, sets: campaign.jobs.map((job) => job.result) });
    result.outcome = overall(result) === 'unchanged' && campaign.before ? 'planned' : overall(result);
    if (result.outcome === 'planned') {
      output.plan(result, cluster.connectionFlags);
      if (!input.has('dry-run')) {
        await requireConsent(input, output, campaign.jobs, signal);
        underWay = campaign;
        await carryOut(campaign);
      }
    } else if (result.outcome === 'unchanged' && campaign.after && !input.has('dry-run')) {
      result.findings.push(...(await campaign.after()));
    }
    output.finish({ ...result, seconds: (performance.now() - began) / 1000 });
    return result.outcome === 'refused' ? EXIT.refused : EXIT.done;
  } catch (error) {
    return fail(error);
  } finally {
    cluster.close();
  }
}
