import { opensLater } from '../model/change-window.ts';
import { pluginCommand, type Address } from '../model/command-line.ts';
import type { Settings } from '../model/goal.ts';
import { rebuilds } from '../model/plan.ts';
import { hasMoved, midTurn } from './progress.ts';
import type { Operation } from './record.ts';
import { commandFlagsOf, placeholderOf } from './settings.ts';

/**
 * The commands that end an unfinished operation. `rollback` is absent if the operation is itself a rollback, or if a
 * replica has no PV to be copied back to.
 */
export interface RecoveryCommands {
  resume: string;
  rollback?: string;
  abandon: string;
}

/**
 * The flags that must be given again, because they are never read from the journal. `given` has their values, if known.
 */
export function flagsToRepeat({ needs }: Operation, given: Partial<Settings> = {}): string[] {
  const commands = needs.flatMap((flag) => [`--${flag}`, commandFlagsOf(given)[flag] ?? placeholderOf(flag)]);
  return given.pauseDeployment ? [...commands, '--pause-deployment', given.pauseDeployment] : commands;
}

/** The replicas that may be emptied already, and then need the scripts of `--app-file` to rejoin their database. */
export const awaitingProfile = (operation: Operation): string[] =>
  midTurn(operation)
    .filter((replica) => operation.needs.includes('app-file') && rebuilds(replica))
    .map(({ name }) => name)
    .filter((name) => ['releasing', 'starting'].includes(operation.replicas[name]?.phase ?? ''));

/** If the change window has not opened yet, `resume` needs these flags to schedule the run again. */
function windowFlags({ window }: Operation): string[] {
  if (!window?.startAt || !opensLater(window, Date.now())) return [];
  return ['--detach', '--start-at', window.startAt, ...(window.deadline ? ['--deadline', window.deadline] : [])];
}

export function recoveryCommands(address: Address, operation: Operation, given?: Partial<Settings>): RecoveryCommands {
  const { plan, goal, undoing } = operation;
  const profile =
    awaitingProfile(operation).length > 0 ? ['--app-file', given?.appFile?.path ?? placeholderOf('app-file')] : [];
  const flags = operation.abandoning ? profile : flagsToRepeat(operation, given);
  const isRollback = goal.command === 'rollback' || undoing !== undefined;
  const isOneWay = plan.undo !== undefined && Object.values(operation.replicas).some(hasMoved);
  return {
    resume: pluginCommand(address, 'resume', plan.name, ...flags, ...windowFlags(operation)),
    rollback: isRollback || isOneWay ? undefined : pluginCommand(address, 'rollback', plan.name, ...flags),
    abandon: pluginCommand(address, 'abandon', plan.name, ...profile),
  };
}

/** Formats the commands as a fix. `lead` is the line that introduces `resume`. */
export function recoveryCommandsText(lead: string, { resume, rollback, abandon }: RecoveryCommands): string {
  const undo = rollback ? ['Or to undo it:', rollback] : [];
  return [lead, resume, ...undo, 'Or to keep what is done, and give up the rest:', abandon].join('\n');
}
