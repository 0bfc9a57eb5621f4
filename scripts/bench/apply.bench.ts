import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { dump } from 'js-yaml';
import type { StatefulSet } from '../../src/model/objects.ts';
import { buildBinary } from '../build/binary.ts';
import { pathOf } from '../sandbox/api.ts';
import { startSandbox } from '../sandbox/start.ts';
import { ratio, type Figure } from './figure.ts';
import { execute, race } from './race.ts';
import { addNodes, addSets, SETS_A_NAMESPACE } from './status-fleet.ts';

const SETS = Math.ceil(Number(process.env.STS_BENCH_SETS ?? 200) / SETS_A_NAMESPACE) * SETS_A_NAMESPACE;
const FEW = SETS / SETS_A_NAMESPACE;

/** Every StatefulSet gets another image, and the first `grown` of them a larger volume. */
function manifestsOf(sets: StatefulSet[], grown: number): string {
  const documents = sets.map(({ metadata: { name, namespace, labels }, spec }, index) => {
    const text = dump({ apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { name, namespace, labels }, spec });
    return text.replace('db:1', 'db:2').replace('10Gi', index < grown ? '20Gi' : '10Gi');
  });
  return documents.join('---\n');
}

export async function run(): Promise<Figure[]> {
  const flags = { 'kube-controller-manager': ['--controllers=-statefulset,-persistentvolume-binder'] };
  const sandbox = await startSandbox({ nodes: 'none', flags });
  try {
    const [plugin, kubectl] = [path.join(sandbox.bin, 'kubectl-sts_storage'), path.join(sandbox.bin, 'kubectl')];
    await buildBinary(plugin);
    await addNodes(sandbox.api);
    await sandbox.api.patch(pathOf('storageclasses', undefined, 'standard'), { allowVolumeExpansion: true });
    await addSets(sandbox.api, 0, SETS);
    const sets = await sandbox.api.list<StatefulSet>(pathOf('statefulsets'));

    const cases = [0, FEW, SETS].map((grown) => {
      const file = path.join(sandbox.dir, `grown-${grown}.yaml`);
      writeFileSync(file, manifestsOf(sets, grown));
      return { grown, file, command: [plugin, 'apply', '-f', file, '--dry-run'] };
    });
    const peaks: number[] = [];
    for (const { grown, command } of cases) {
      const { text, peak } = await execute(sandbox, command);
      const planned = text.match(/10Gi → 20Gi \(changed/g)?.length ?? 0;
      if (planned !== grown) throw new Error(`apply plans ${planned} of ${grown}:\n${text.slice(0, 2000)}`);
      peaks.push(peak);
    }
    // kubectl diff fails on a file that changes an immutable field, so it gets the file that changes none.
    const diff = [kubectl, 'diff', '-f', cases[0]?.file ?? ''];
    const [baseline = NaN, ...times] = await race(sandbox, 3, diff, ...cases.map(({ command }) => command));
    return [
      ...cases.map(({ grown }, index) =>
        ratio(
          `\`apply --dry-run\` ÷ \`kubectl diff\`, ${SETS} StatefulSets of which ${grown} grow`,
          times[index] ?? NaN,
          baseline,
        ),
      ),
      { measure: 'Peak memory of `apply --dry-run`', value: Math.max(...peaks), unit: 'MB', from: 'VmHWM' },
    ];
  } finally {
    await sandbox.stop();
  }
}
