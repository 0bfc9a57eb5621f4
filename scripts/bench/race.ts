import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { median, secondsOf } from './figure.ts';

function peakMegabytes(pid: number | undefined): number {
  try {
    return (Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) * 1024) / 1e6;
  } catch {
    return 0;
  }
}

export async function execute(
  sandbox: Sandbox,
  [program = '', ...args]: string[],
): Promise<{ text: string; peak: number }> {
  const env = { KUBECONFIG: sandbox.kubeconfig, HOME: sandbox.dir, PATH: process.env.PATH };
  const child = spawn(program, args, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  const chunks: Buffer[] = [];
  let peak = 0;
  const sample = (): void => void (peak = Math.max(peak, peakMegabytes(child.pid)));
  const timer = setInterval(sample, 10);
  child.stdout.once('data', sample).on('data', (chunk: Buffer) => chunks.push(chunk));
  const [code] = await once(child, 'close');
  clearInterval(timer);
  // kubectl diff exits with 1 if it finds a difference.
  if (code !== (args[0] === 'diff' ? 1 : 0)) throw new Error(`${program} ${args.join(' ')} exited with ${code}.`);
  return { text: Buffer.concat(chunks).toString(), peak };
}

/** The median time of each command. They take turns, so that a busy moment slows all alike. */
export async function race(sandbox: Sandbox, rounds: number, ...commands: string[][]): Promise<number[]> {
  const times = commands.map((): number[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, command] of commands.entries())
      times[index]?.push(await secondsOf(() => execute(sandbox, command)));
  }
  // The first round fills kubectl's discovery cache.
  return times.map((each) => median(each.slice(1)));
}
