// How long the binary takes to start, compared with a similar kubectl command.
import { spawnSync } from 'node:child_process';
import path from 'node:path';
import { buildBinary } from '../build/binary.ts';
import { startSandbox } from '../sandbox/start.ts';
import { execute } from '../sandbox/tools.ts';
import { median, ratio, secondsOf } from './figure.ts';
import type { Figure } from './figure.ts';

const WARM_UPS = 3;
const ROUNDS = 31;

/** The commands alternate, so that a change in the machine's load affects them equally. */
async function medians(commands: string[][], env: NodeJS.ProcessEnv): Promise<number[]> {
  const times = commands.map((): number[] => []);
  for (let round = 0; round < WARM_UPS + ROUNDS; round++) {
    for (const [index, [program = '', ...args]] of commands.entries()) {
      const seconds = await secondsOf(() => {
        const { status, stderr } = spawnSync(program, args, { env });
        if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed: ${stderr}`);
      });
      times[index]?.push(seconds);
    }
  }
  return times.map((each) => median(each.slice(WARM_UPS)));
}

export async function run(): Promise<Figure[]> {
  const sandbox = await startSandbox();
  try {
    const [kubectl, plugin] = [path.join(sandbox.bin, 'kubectl'), path.join(sandbox.bin, 'kubectl-sts_storage')];
    const env = { KUBECONFIG: sandbox.kubeconfig, HOME: sandbox.dir, PATH: sandbox.bin };
    await execute(kubectl, ['apply', '-f', path.join(import.meta.dirname, '../sandbox/db.yaml')], { env });
    await buildBinary(plugin);
    await execute(kubectl, ['rollout', 'status', 'sts/db', '--timeout=5m'], { env });

    const compare = async (ours: string, theirs: string): Promise<Figure[]> => {
      const commands = [
        [kubectl, ...theirs.split(' ')],
        [plugin, ...ours.split(' ')],
        [kubectl, 'sts-storage', ...ours.split(' ')],
      ];
      const [baseline = NaN, direct = NaN, asPlugin = NaN] = await medians(commands, env);
      return [
        ratio(`\`${ours}\` ÷ \`kubectl ${theirs}\``, direct, baseline),
        ratio(`The same through kubectl, which starts first`, asPlugin, baseline),
      ];
    };
    return [...(await compare('--version', 'version --client')), ...(await compare('status db', 'get sts db'))];
  } finally {
    await sandbox.stop();
  }
}
