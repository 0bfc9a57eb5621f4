import path from 'node:path';
import { parseArgs } from 'node:util';
import { SANDBOX_HOME } from '../../../scripts/sandbox/tools.ts';
import type { CrashPoint } from './crash.ts';
import { SCENARIOS } from './scenarios.ts';

export const USAGE = `Usage: npm run test:sweep -- [SCENARIO...] [OPTIONS]
  --list           Print the scenarios' names
  --unattended     Run nothing after the kill, and count the replicas that come back
  --writes 7,8     Kill only at these writes
  --shard 2/4      Kill only at the second of every four writes
  --moment WHEN    Kill only before, or only after, each write
  --resume         Skip the runs that the log has as passed
  --log FILE       Default: .sandbox/sweep.jsonl
  --at-once N      Default: 6, or 16 with --unattended`;

const OPTIONS = {
  list: { type: 'boolean' },
  unattended: { type: 'boolean' },
  writes: { type: 'string' },
  shard: { type: 'string', default: '1/1' },
  moment: { type: 'string' },
  resume: { type: 'boolean' },
  log: { type: 'string', default: path.join(SANDBOX_HOME, 'sweep.jsonl') },
  'at-once': { type: 'string' },
} as const;

function count(flag: string, text = ''): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`${flag} takes whole numbers from 1, not "${text}".`);
  return Number(text);
}

export function sweepOptions(args: string[]) {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const supported = Object.keys(SCENARIOS).filter((name) => !SCENARIOS[name].isUnsupported);
  const unknown = positionals.find((name) => !supported.includes(name));
  if (unknown !== undefined) throw new Error(`"${unknown}" is not one of the scenarios: ${supported.join(', ')}.`);
  const writes = values.writes?.split(',').map((each) => count('--writes', each));
  const [shard, shards, ...extra] = values.shard.split('/').map((each) => count('--shard', each));
  if (!(shard <= shards) || extra.length > 0) throw new Error(`--shard is like 2/4, not "${values.shard}".`);
  if (![undefined, 'before', 'after'].includes(values.moment)) {
    throw new Error(`--moment is before or after, not "${values.moment}".`);
  }
  return {
    ...values,
    scenarios: positionals.length > 0 ? [...new Set(positionals)] : supported,
    atOnce: count('--at-once', values['at-once'] ?? (values.unattended ? '16' : '6')),
    choose: (points: CrashPoint[]) =>
      points
        .filter(({ write }) => writes?.includes(write) ?? true)
        .filter(({ write }) => (write - 1) % shards === shard - 1)
        .filter(({ moment }) => moment === (values.moment ?? moment)),
  };
}
