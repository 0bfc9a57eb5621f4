// The whole crash sweep.
import { execFileSync } from 'node:child_process';
import { kubernetesVersion } from '../../../scripts/sandbox/tools.ts';
import { inParallel } from '../../../src/model/concurrency.ts';
import { openStage, type Stage } from '../../support/stage.ts';
import { crashPointsOf, describePoint, surviveCrash } from './crash.ts';
import { SweepLog, type Run } from './log.ts';
import { sweepOptions, USAGE } from './options.ts';
import { SCENARIOS } from './scenarios.ts';

let options: ReturnType<typeof sweepOptions>;
try {
  options = sweepOptions(process.argv.slice(2));
  if (process.env.STS_TEST_KUBECONFIG)
    throw new Error('The sweep runs only in the sandbox. Unset STS_TEST_KUBECONFIG.');
} catch (error) {
  console.error(`${error.message}\n\n${USAGE}`);
  process.exit(2);
}
if (options.list) {
  console.log(options.scenarios.join('\n'));
  process.exit(0);
}

const commit = execFileSync('git', ['describe', '--always', '--dirty'], { encoding: 'utf8' }).trim();
const on = `${commit}, Kubernetes ${kubernetesVersion()}`;
const log = new SweepLog(options.log);
const interruption = new AbortController();

async function sweep(stage: Stage, name: string): Promise<Run[]> {
  const points = options.choose(await crashPointsOf(stage, SCENARIOS[name], options.unattended));
  const due = points.filter((point) => !(options.resume && log.hasPassed(name, point)));
  await inParallel(due, options.atOnce, async (point) => {
    const { request, comeback, failure } = await surviveCrash(stage, SCENARIOS[name], point).catch((error) => ({
      failure: error.stack ?? String(error),
    }));
    // Ctrl-C also reaches the plugin, so a run that was under way says nothing about it.
    interruption.signal.throwIfAborted();
    log.add({ scenario: name, ...point, on, failure, comeback });
    const back = comeback?.wasDown ? `, back by itself after ${comeback.seconds}s` : '';
    console.log(`${name}: ${describePoint(point)}: ${failure ? `FAILED: ${failure}` : `ok (${request})${back}`}`);
  });
  return points.map((point) => log.latest(name, point));
}

const runs: Run[] = [];
const failures: string[] = [];
const { stage, close } = await openStage();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interruption.abort());

try {
  for (const name of options.scenarios) {
    try {
      runs.push(...(await sweep(stage, name)));
    } catch (error) {
      if (interruption.signal.aborted) break;
      console.error(error);
      failures.push(`${name}: fails with no crash`);
    }
  }
} finally {
  await close();
}
if (interruption.signal.aborted) process.exit(130);

console.log();
for (const [name, own] of Map.groupBy(runs, (run) => run.scenario)) {
  const failed = own.filter(({ failure }) => failure);
  console.log(`${name}: ${own[0].writes} writes, ${own.length} runs, ${failed.length} failed`);
  failures.push(...failed.map((run) => `${name}: ${describePoint(run)}`));
}
for (const [version, own] of Map.groupBy(runs, (run) => run.on)) console.log(`${own.length} runs on ${version}`);
if (options.unattended) {
  const passed = runs.filter(({ failure }) => !failure);
  const seconds = passed.filter(({ comeback }) => comeback?.wasDown).map(({ comeback }) => comeback.seconds);
  console.log(
    `With nobody resuming, every replica served and no write was lost at ${passed.length} of ${runs.length} points.`,
  );
  console.log(`At ${seconds.length} of them the kill left something down, for at most ${Math.max(0, ...seconds)}s.`);
}
if (runs.length === 0) failures.push('no run was made');
for (const failure of failures) console.log(`FAILED ${failure}`);
process.exit(failures.length > 0 ? 1 : 0);
