import { randomBytes } from 'node:crypto';
import { whoAmI } from '../journal/holder.ts';
import { LockLost } from '../journal/lock.ts';
import { closeOperation, recordOf } from '../journal/progress.ts';
import type { Operation } from '../journal/record.ts';
import { journaled } from '../journal/settings.ts';
import { pluginCommand } from '../model/command-line.ts';
import type { Goal, Settings } from '../model/goal.ts';
import { needsTurn, type Plan } from '../plan/plan.ts';
import { addressOf } from '../run/session.ts';
import { DeadEnd } from '../run/setbacks.ts';
import { ensureUnpaused } from '../temporary/pause.ts';
import { ensureUnpinned, restoreStrategy } from '../temporary/pin.ts';
import { withRun, type LiveRun, type RunContext } from './live-run.ts';
import { explained, keptBy, replicaResults } from './report.ts';
import { execute } from './sequence.ts';
import { tidy } from './tidy.ts';

export const newId = (): string => randomBytes(4).toString('hex');

export const commandsIn = (settings: Settings): Operation['needs'] =>
  (['gate', 'switchover'] as const).filter((flag) => settings[flag] !== undefined);

export function newOperation(goal: Goal, settings: Settings, plan: Plan): Operation {
  return {
    id: newId(),
    startedAt: new Date().toISOString(),
    startedBy: whoAmI(),
    state: 'running',
    goal,
    settings: journaled(settings),
    needs: commandsIn(settings),
    plan,
    replicas: Object.fromEntries(plan.replicas.map(({ name }) => [name, { stage: 'pending', swaps: {} }])),
  };
}

/** What a failure needn't leave behind. The failure itself is what the user must hear, so this one's is dropped. */
async function afterFailure(live: LiveRun, { locked }: RunContext, error: unknown): Promise<void> {
  const run = live.uninterruptible();
  const { operation } = run;
  const turns = operation.plan.replicas.filter(needsTurn).map((replica) => recordOf(operation, replica).stage);
  if (operation.pin && turns.every((stage) => stage === 'pending')) {
    await ensureUnpinned(run);
    if (!(await restoreStrategy(run))) operation.pin = undefined;
  }
  const hasOpenCopies = Object.values(operation.replicas).some(
    ({ stage, swaps }) => stage !== 'done' && (stage !== 'pending' || Object.keys(swaps).length > 0),
  );
  if (error instanceof DeadEnd && !hasOpenCopies && operation.template?.stage !== 'replacing') {
    await tidy(run);
    if (!(await ensureUnpaused(run)).waiting) closeOperation(locked.journal, 'failed');
  }
  await run.save();
}

/** Runs the journal's unfinished operation, new or not, and records how it ended. */
export async function operate(context: RunContext, operation: Operation): Promise<void> {
  const { session, locked, settings, result } = context;
  const address = addressOf(session, result.namespace);
  Object.assign(operation, { state: 'running', settings: journaled(settings) });
  if (settings.prepare) operation.prepares = true;
  try {
    await withRun(context, operation, async (run) => {
      try {
        const { state, next } = await execute(run);
        if (state === 'done') closeOperation(locked.journal, state);
        else operation.state = state;
        if (state === 'prepared') operation.prepares = true;
        await run.save();
        result.outcome = state === 'done' ? 'done' : 'waiting';
        result.next = state === 'done' ? result.next : next;
      } catch (error) {
        if (!(error instanceof LockLost)) await afterFailure(run, context, error).catch(() => {});
        throw error;
      }
    });
  } catch (error) {
    throw explained(error, address, operation);
  } finally {
    result.plan = operation.plan;
    result.replicas = replicaResults(operation);
    result.kept = keptBy(operation);
    result.absentSeconds = operation.template?.absentSeconds;
  }
  if (result.outcome === 'done' && result.kept.length > 0) {
    const command = pluginCommand(address, 'cleanup', result.name);
    result.next.push({ why: 'The old volumes are kept, and still cost money. Once you trust the new ones', command });
  }
}
