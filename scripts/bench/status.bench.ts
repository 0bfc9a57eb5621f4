import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { buildBinary } from '../build/binary.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { startSandbox } from '../sandbox/start.ts';
import { median, ratio, secondsOf, type Figure } from './figure.ts';
import { addNodes, addSets, SETS_A_NAMESPACE } from './status-fleet.ts';

const GROWTH = 4;
/** STS_BENCH_SETS=100 is a quick check of the benchmark itself. */
const SMALL = Math.ceil(Number(process.env.STS_BENCH_SETS ?? 1000) / GROWTH / SETS_A_NAMESPACE) * SETS_A_NAMESPACE;
const LARGE = SMALL * GROWTH;

function peakMegabytes(pid: number | undefined): number {
  try {
    return (Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) * 1024) / 1e6;
  } catch {
    return 0;
  }
}

async function execute(sandbox: Sandbox, [program = '', ...args]: string[]): Promise<{ text: string; peak: number }> {
  const env = { KUBECONFIG: sandbox.kubeconfig, HOME: sandbox.dir };
  const child = spawn(program, args, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  const chunks: Buffer[] = [];
  let peak = 0;
  const sample = (): void => void (peak = Math.max(peak, peakMegabytes(child.pid)));
  const timer = setInterval(sample, 10);
  child.stdout.once('data', sample).on('data', (chunk: Buffer) => chunks.push(chunk));
  const [code] = await once(child, 'close');
  clearInterval(timer);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${code}.`);
  return { text: Buffer.concat(chunks).toString(), peak };
}

/** The median time of each command. They take turns, so that a busy moment slows all alike. */
async function race(sandbox: Sandbox, rounds: number, ...commands: string[][]): Promise<number[]> {
  const times = commands.map((): number[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, command] of commands.entries())
      times[index]?.push(await secondsOf(() => execute(sandbox, command)));
  }
  // The first round fills kubectl's discovery cache.
  return times.map((each) => median(each.slice(1)));
}

export async function run(): Promise<Figure[]> {
  const flags = { 'kube-controller-manager': ['--controllers=-statefulset,-persistentvolume-binder'] };
  const sandbox = await startSandbox({ nodes: 'none', flags });
  try {
    const [plugin, kubectl] = [path.join(sandbox.bin, 'kubectl-sts_storage'), path.join(sandbox.bin, 'kubectl')];
    const all = [plugin, 'status', '-A'];
    await buildBinary(plugin);
    await addNodes(sandbox.api);
    await addSets(sandbox.api, 0, SMALL);
    const [small = NaN] = await race(sandbox, 3, all);
    await addSets(sandbox.api, SMALL, LARGE);

    const { text, peak } = await execute(sandbox, all);
    const healthy = text.match(/^team-\d+ +db\d+ +3\/3 +standard +10Gi +ok$/gm)?.length;
    if (healthy !== LARGE) throw new Error(`status -A shows ${healthy} of ${LARGE}:\n${text.slice(0, 2000)}`);
    const dump = [kubectl, 'get', 'sts,pods,pvc,pv,nodes,sc', '-A', '-o', 'json'];
    const [large = NaN, dumped = NaN] = await race(sandbox, 3, all, dump);
    const one = ['db0', '-n', 'team-0'];
    const [ours = NaN, theirs = NaN] = await race(
      sandbox,
      11,
      [plugin, 'status', ...one],
      [kubectl, 'get', 'sts', ...one],
    );
    const fleet = `${LARGE} StatefulSets and ${3 * LARGE} claims`;
    return [
      ratio(`\`status -A\` ÷ \`kubectl get … -A -o json\`, ${fleet}`, large, dumped),
      { measure: `Peak memory of \`status -A\`, ${fleet}`, value: peak, unit: 'MB', from: 'VmHWM' },
      ratio(`\`status -A\`, ${LARGE} StatefulSets ÷ ${SMALL}`, large, small),
      ratio(`\`status NAME\` ÷ \`kubectl get sts NAME\`, among ${LARGE}`, ours, theirs),
    ];
  } finally {
    await sandbox.stop();
  }
}
