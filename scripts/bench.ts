// Runs the benchmarks in scripts/bench/, or those named on the command line, and prints their figures.
import { readdirSync } from 'node:fs';
import os from 'node:os';
import type { Figure } from './bench/figure.ts';

const SUFFIX = '.bench.ts';
const known = readdirSync(new URL('bench/', import.meta.url))
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length));
const asked = process.argv.slice(2);
const unknown = asked.filter((name) => !known.includes(name));
if (unknown.length > 0) {
  console.error(`No benchmark is called ${unknown.join(' or ')}. There are: ${known.join(', ')}.`);
  process.exit(2);
}

function row({ measure, value, unit, from }: Figure): string {
  const show = (amount: number): string =>
    `${Number(amount.toPrecision(3))}${unit === '×' || unit === '' ? '' : ' '}${unit}`;
  return `| ${measure} | ${show(value)} | ${from} |`;
}

console.log(`${os.availableParallelism()} cores, ${Math.round(os.totalmem() / 2 ** 30)} GiB, ${os.cpus()[0]?.model}\n`);
console.log('| Measure | Result | From |\n|---|---|---|');
for (const name of asked.length > 0 ? asked : known) {
  const { run } = (await import(`./bench/${name}${SUFFIX}`)) as { run: () => Promise<Figure[]> };
  for (const figure of await run()) console.log(row(figure));
}
