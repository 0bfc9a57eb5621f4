import fs from 'node:fs';
import path from 'node:path';
import { describePoint, type Comeback, type CrashPoint } from './crash.ts';

export interface Run extends CrashPoint {
  scenario: string;
  /** The commit, and the version of Kubernetes. */
  on: string;
  failure?: string;
  comeback?: Comeback;
}

const keyOf = (scenario: string, point: CrashPoint) => `${scenario}: ${describePoint(point)}`;

/** A line of JSON for each run, written as it ends, so that a sweep that was stopped can go on. */
export class SweepLog {
  readonly #file: string;
  readonly #latest = new Map<string, Run>();

  constructor(file: string) {
    this.#file = file;
    fs.mkdirSync(path.dirname(file), { recursive: true });
    const lines = fs.readFileSync(file, { encoding: 'utf8', flag: 'a+' }).split('\n').filter(Boolean);
    for (const run of lines.map((line) => JSON.parse(line))) this.#latest.set(keyOf(run.scenario, run), run);
  }

  add(run: Run): void {
    fs.appendFileSync(this.#file, `${JSON.stringify(run)}\n`);
    this.#latest.set(keyOf(run.scenario, run), run);
  }

  /** Runs from when the scenario made another number of writes don't count. */
  latest(scenario: string, point: CrashPoint): Run | undefined {
    return this.#latest.get(keyOf(scenario, point));
  }

  hasPassed(scenario: string, point: CrashPoint): boolean {
    const run = this.latest(scenario, point);
    return run !== undefined && run.failure === undefined;
  }
}
