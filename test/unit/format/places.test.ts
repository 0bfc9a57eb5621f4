import { expect, test } from 'vitest';
import { unpaint } from '../../../src/output/format/colour.ts';
import { placesLines } from '../../../src/output/format/places.ts';
import { nameFitter } from '../../../src/output/format/text.ts';
import { boardAfter, planned, runOf } from './runs.ts';

const NODES = [
  ['ip-10-0-112-34.eu-central-1.compute.internal', 'ip-10-0-198-77.eu-central-1.compute.internal'],
  ['aks-databases1-12345678-vmss000000', 'aks-databases2-12345678-vmss000000'],
  ['gke-production-europe-databases-1a2b3c4d-x7k2', 'gke-production-europe-databases-9f8e7d6c-x7k2'],
  [`${'a'.repeat(60)}1${'z'.repeat(60)}`, `${'a'.repeat(60)}2${'z'.repeat(60)}`],
];

function evacuation(from, to, sets, height) {
  const each = () => ({
    from: { node: from, zone: 'eu-central-1a' },
    to: { node: to, zone: 'eu-central-1a', allowed: [to] },
  });
  const plans = Array.from({ length: sets }, (_, n) =>
    planned({ namespace: 'payments-production', name: `db${n}`, each, replicas: 1 }),
  );
  const lines = placesLines(boardAfter(runOf(plans), []).rows, ['BEFORE', 'AFTER'], 75, height).map(unpaint);
  for (const line of lines) expect(line.length).toBeLessThanOrEqual(75);
  return lines.map((line) => line.split(/ {2,}/));
}

test.each(NODES)('%s stays different from %s at any width', (...names) => {
  for (let width = 4; width < 50; width++) {
    const short = names.map(nameFitter(names, width));
    expect(short[0]).not.toBe(short[1]);
    for (const name of short) expect(name.length).toBeLessThanOrEqual(width);
  }
});

test.each(NODES)('at 80 columns, each replica that leaves %s has another node after than before', (from, to) => {
  const [heading, ...rows] = evacuation(from, to, 3, 30);
  expect(heading).toEqual(['REPLICA', 'BEFORE', 'AFTER']);
  expect(new Set(rows.map(([replica]) => replica)).size).toBe(3);
  for (const [, before, after] of rows) expect(before).not.toBe(after);
});

test.each(NODES)('with too many replicas to list, those on %s are counted by node', (from, to) => {
  const [, source, target] = evacuation(from, to, 40, 10);
  expect([source.slice(-2), target.slice(-2)]).toEqual([
    ['40 replicas', '-'],
    ['-', '40 replicas'],
  ]);
  expect(source.at(-3)).not.toBe(target.at(-3));
});
