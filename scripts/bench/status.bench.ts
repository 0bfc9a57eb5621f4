import path from 'node:path';
import { buildBinary } from '../build/binary.ts';
import { startSandbox } from '../sandbox/start.ts';
import { ratio, type Figure } from './figure.ts';
import { execute, race } from './race.ts';
import { addNodes, addSets, SETS_A_NAMESPACE } from './status-fleet.ts';

const GROWTH = 4;
/** STS_BENCH_SETS=100 is a quick check of the benchmark itself. */
const SMALL = Math.ceil(Number(process.env.STS_BENCH_SETS ?? 1000) / GROWTH / SETS_A_NAMESPACE) * SETS_A_NAMESPACE;
const LARGE = SMALL * GROWTH;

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
