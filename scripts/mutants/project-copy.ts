import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import type { JsonTestResults } from 'vitest/node';
import { ROOT } from '../build/bundle.ts';
import type { Mutant } from './list.ts';
import { mutate } from './mutate.ts';
import type { Outcomes } from './verdict.ts';

/** The work tree as it is now, in a folder where it can be broken. */
export class ProjectCopy implements Disposable {
  readonly #dir = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-mutant-'));

  constructor() {
    const shared = ['node_modules', '.sandbox'];
    const listing = [
      'ls-files',
      '-z',
      '--cached',
      '--others',
      '--exclude-standard',
      ...shared.map((each) => `:!${each}`),
    ];
    for (const file of execFileSync('git', listing, { cwd: ROOT, encoding: 'utf8' }).split('\0')) {
      if (file && fs.existsSync(path.join(ROOT, file))) fs.cpSync(path.join(ROOT, file), path.join(this.#dir, file));
    }
    for (const folder of shared) {
      fs.mkdirSync(path.join(ROOT, folder), { recursive: true });
      fs.symlinkSync(path.join(ROOT, folder), path.join(this.#dir, folder));
    }
  }

  test([file, title]: Mutant['caughtBy']): Outcomes {
    const report = path.join(this.#dir, 'report.json');
    fs.rmSync(report, { force: true });
    const pattern = title.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    const args = ['run', file, `--testNamePattern=${pattern}`, '--reporter=json', `--outputFile=${report}`];
    const { stderr } = spawnSync(path.join(ROOT, 'node_modules/.bin/vitest'), args, {
      cwd: this.#dir,
      // The copy has no commit to take a seed from.
      env: { STS_SWEEP_SEED: '1', ...process.env, STS_TEST_BUILD: 'bundle', STS_TEST_KERNEL: 'yes' },
      encoding: 'utf8',
      maxBuffer: Infinity,
    });
    if (!fs.existsSync(report)) throw new Error(`vitest wrote no report:\n${stderr}`);
    const { testResults } = JSON.parse(fs.readFileSync(report, 'utf8')) as JsonTestResults;
    const tests = testResults.flatMap(({ assertionResults }) => assertionResults);
    return {
      passed: tests.filter(({ status }) => status === 'passed').map(({ fullName }) => fullName),
      failed: tests
        .filter(({ status }) => status === 'failed')
        .map(({ fullName, failureMessages }) => ({ title: fullName, message: failureMessages?.join('\n') ?? '' })),
    };
  }

  testWith(mutant: Mutant): Outcomes {
    const file = path.join(this.#dir, mutant.file);
    const original = fs.readFileSync(file, 'utf8');
    fs.writeFileSync(file, mutate(original, mutant));
    try {
      return this.test(mutant.caughtBy);
    } finally {
      fs.writeFileSync(file, original);
    }
  }

  [Symbol.dispose](): void {
    fs.rmSync(this.#dir, { recursive: true, force: true });
  }
}
