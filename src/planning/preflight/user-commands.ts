import { spawnSync } from 'node:child_process';
import { commandFlagsOf } from '../../journal/settings.ts';
import type { Settings } from '../../model/goal.ts';
import { Problem } from '../../model/problem.ts';

/** The program that a command line begins with, if it has no quotes or variables, and no assignment before it changes PATH. */
const FIRST_PROGRAM = /^\s*(?:(?!PATH=)\w+=[\w./:-]*\s+)*([\w./-]+)(?:\s|$)/;
/** `command -v` finds a path that can't be run, too. */
const CAN_RUN = 'case $1 in */*) [ -f "$1" ] && [ -x "$1" ] ;; *) command -v -- "$1" ;; esac';

function faultIn(command: string): string | undefined {
  const syntax = spawnSync('/bin/sh', ['-n', '-c', command], { encoding: 'utf8' });
  if (syntax.status !== 0) return syntax.stderr.trim();
  const [, program] = FIRST_PROGRAM.exec(command) ?? [];
  const isMissing = program && spawnSync('/bin/sh', ['-c', CAN_RUN, 'sh', program]).status !== 0;
  return isMissing ? `there is no program ${program}` : undefined;
}

/** A switchover first runs at the last turn, long after a typing mistake could have been found. Nothing is run here. */
export function requireRunnableCommands(given: Partial<Settings>): void {
  for (const flag of process.platform === 'win32' ? [] : (['gate', 'switchover', 'leader-command'] as const)) {
    const command = commandFlagsOf(given)[flag];
    const fault = command && faultIn(command);
    if (fault) throw new Problem('usage', `--${flag} can't be run: ${fault}.`, { id: 'command-not-found' });
  }
}
