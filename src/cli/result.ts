import { failedRunResult, commandProblemOf } from '../engine/execution/failure.ts';
import { pluginCommand, type Address } from '../model/command-line.ts';
import type { Outcome, RunResult } from '../model/outcome.ts';
import type { Input } from './command.ts';

export function failed(soFar: RunResult, error: unknown): { result: RunResult; code: number } {
  const { code, ...ending } = failedRunResult(error);
  const { findings = [] } = commandProblemOf(error).details;
  return { result: { ...soFar, ...ending, findings: [...soFar.findings, ...findings] }, code };
}

/** The user should choose these again for each run, so they are left out of a suggested command. */
const NOT_REPEATED = ['yes', 'confirm', 'output', 'dry-run'];

/** The command line that the user can paste to run the same command again. */
export function repeated(address: Address, command: string, input: Input): string {
  const flags = input.ownFlags
    .filter(({ flag }) => !NOT_REPEATED.includes(flag))
    .flatMap(({ flag, value }) =>
      value === undefined ? [`--${flag}`] : value.startsWith('-') ? [`--${flag}=${value}`] : [`--${flag}`, value],
    );
  return pluginCommand(address, command, ...[input.name ?? [], input.newName?.typed ?? []].flat(), ...flags);
}

/** The outcome of the whole command: the highest-ranking outcome among its StatefulSets. */
export function overall({ sets, findings }: Pick<RunResult, 'sets' | 'findings'>): Outcome {
  if (findings.some(({ severity }) => severity === 'error')) return 'refused';
  const ranking: Outcome[] = ['refused', 'planned', 'waiting', 'done'];
  return ranking.find((outcome) => sets.some((set) => set.outcome === outcome)) ?? 'unchanged';
}
