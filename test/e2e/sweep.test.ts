// One crash point in each of a third of the scenarios, and other ones at each commit. `npm run test:sweep` tries them all.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { describe, inject, test } from 'vitest';
import { onSandbox } from '../support/fixture.ts';
import { crashPointsOf, describePoint, surviveCrash } from './sweep/crash.ts';
import { SCENARIOS } from './sweep/scenarios.ts';

const seed = process.env.STS_SWEEP_SEED || execFileSync('git', ['rev-parse', 'HEAD'], { encoding: 'utf8' }).slice(0, 7);

const draw = (name: string, count: number) =>
  createHash('sha256').update(`${seed} ${name}`).digest().readUInt32BE() % count;

const SHARE = 3;
const sample = Object.entries(SCENARIOS).filter((_, index) => index % SHARE === draw('scenarios', SHARE));

describe.skipIf(!onSandbox)(`the crash sweep's sample, with STS_SWEEP_SEED=${seed}`, { timeout: 900_000 }, () => {
  for (const [name, scenario] of sample) {
    test.skipIf(scenario.isUnsupported)(`${name} survives`, async () => {
      const points = await crashPointsOf(inject('stage'), scenario);
      const point = points[draw(name, points.length)];
      // Not console.log, which some reporters keep back unless the test fails.
      process.stdout.write(`STS_SWEEP_SEED=${seed} ${name}: ${describePoint(point)}\n`);
      await surviveCrash(inject('stage'), scenario, point);
    });
  }
});
