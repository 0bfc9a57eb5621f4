import fs from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from '../../../src/cli/parse.ts';
import { readGoal } from '../../../src/cli/read-goal.ts';
import { describeDataLocation } from '../../../src/engine/operation/report.ts';
import { bytesIn } from '../../../src/journal/packing.ts';
import { parseJournal } from '../../../src/journal/parse.ts';
import { JOURNAL_VERSION } from '../../../src/journal/record.ts';
import { trimAndPack } from '../../../src/journal/store.ts';
import { hasGoal } from '../../../src/planning/fleet/batch.ts';

// A resize, a pinned migration, and a migration that was killed during its swap. The sample of format 1 is from a real
// run, and the later ones are the same as it is stored again.
// Clusters hold journals like these, so a sample is never edited. A new format gets a new one.

const sample = (version) => fs.readFileSync(new URL(`fixtures/format-${version}.json`, import.meta.url), 'utf8');
const open = (text) =>
  parseJournal({ metadata: { namespace: 'prod', name: 'sts-storage-db' }, data: { 'journal.json': text } });
const edited = (edit, version = JOURNAL_VERSION) => {
  const journal = JSON.parse(sample(version));
  edit(journal);
  return JSON.stringify(journal);
};

test.each(Array.from({ length: JOURNAL_VERSION }, (_, index) => index + 1))('format %i opens', (version) => {
  const { operation, history } = open(sample(version));
  expect(history.map(({ goal, state }) => `${goal.command} ${state}`)).toEqual(['resize done', 'migrate done']);
  expect(operation.replicas['db-0']).toMatchObject({ phase: 'rebinding' });
  expect(describeDataLocation(operation)).toMatch(
    /^db-0 may still be stopped and held\. None of its PVs has been deleted/,
  );
});

test.each([
  [{ stage: 'pending' }, 'pending'],
  [{ stage: 'stopping' }, 'stopping'],
  [{ stage: 'swapping' }, 'fencing'],
  [{ stage: 'swapping', sealed: true }, 'rebinding'],
  [{ stage: 'releasing', sealed: true }, 'releasing'],
  [{ stage: 'restoring', sealed: true }, 'withdrawing'],
  [{ stage: 'restoring', sealed: false }, 'restoring'],
  [{ stage: 'done', sealed: true, unconfirmed: true }, 'starting'],
  [{ stage: 'done', sealed: true }, 'done'],
])("format 1's %j is the phase %s, and a pending copy is yet to be inspected", (fields, phase) => {
  const before = JSON.parse(sample(1)).operation;
  const { stage, sealed, ...rest } = before.replicas['db-0'];
  const { operation } = open(edited((journal) => (journal.operation.replicas['db-0'] = { ...rest, ...fields }), 1));
  for (const swap of phase === 'pending' ? Object.values(rest.swaps) : []) swap.uninspected = true;
  expect(operation).toEqual({
    ...before,
    goal: JSON.parse(sample(3)).operation.goal,
    marksNodes: undefined,
    guards: true,
    cordons: true,
    fromFormat1: true,
    replicas: { 'db-0': { ...rest, phase } },
  });
});

test.each([
  ['resize db --size +20%', { command: 'resize', size: { byPercent: 20 } }],
  [
    'migrate db --volume wal --volume data --to-class fast --size 2Gi --access-mode ReadWriteOnce',
    {
      command: 'migrate',
      volumes: ['data', 'wal'],
      storageClass: 'fast',
      size: { to: '2Gi' },
      accessMode: 'ReadWriteOnce',
    },
  ],
  ['migrate db --to-attributes-class gold', { command: 'migrate', attributesClass: 'gold' }],
  ['migrate db --replica 1 --strategy rebuild', { command: 'migrate', ordinals: [1], strategy: 'rebuild' }],
  ['relocate db --to-zone b', { command: 'relocate', where: { toZone: 'b' } }],
])('`%s` still resumes what an earlier release stored for it', (line, stored) => {
  const { command, input } = parse(line.split(' '));
  for (const version of [1, 2]) {
    const { operation } = open(
      edited((journal) => (journal.operation.goal = { strategy: 'copy', ...stored }), version),
    );
    expect(hasGoal(operation, readGoal(command.name, input))).toBe(true);
  }
});

test('100 replicas that may each go to most of 3,000 nodes fit in 100 kB, and open whole', () => {
  const journal = open(sample(JOURNAL_VERSION));
  const nodes = Array.from(
    { length: 3000 },
    (_, index) => `ip-10-${(index * 7919) % 251}-${(index * 104729) % 241}-${index % 239}.eu-west-1.compute.internal`,
  );
  const { plan, replicas } = journal.operation;
  const [model] = plan.replicas;
  plan.replicas = Array.from({ length: 100 }, (_, ordinal) => ({
    ...model,
    ordinal,
    name: `db-${ordinal}`,
    to: { node: nodes[ordinal + 1], allowed: nodes.filter((_, index) => index !== ordinal) },
    volumes: [{ ...model.volumes[0], claim: `data-db-${ordinal}` }],
  }));
  for (const { name } of plan.replicas) replicas[name] ??= { phase: 'pending', swaps: {} };

  const packed = trimAndPack(journal);

  expect(bytesIn(packed)).toBeLessThan(100_000);
  const opened = parseJournal({ metadata: { namespace: 'prod', name: 'sts-storage-db' }, ...packed });
  expect(JSON.stringify(opened) === JSON.stringify(journal)).toBe(true);
});

test('nothing is dropped, not even fields that a later release has added', () => {
  const text = edited((journal) => {
    journal.later = 1;
    journal.operation.replicas['db-0'].swaps['data-db-0'].later = { deep: true };
  });
  expect(JSON.stringify(open(text))).toBe(text);
});

test.each([
  ['a later format', (journal) => (journal.version = JOURNAL_VERSION + 1), /this release reads up to/],
  ['no format', (journal) => delete journal.version, /no known format/],
  ['another namespace', (journal) => (journal.namespace = 'kube-system'), /describes kube-system\/db/],
  ['an unknown phase', ({ operation }) => (operation.replicas['db-0'].phase = 'x'), /db-0.phase is not valid/],
  [
    "another replica's claim",
    ({ operation }) => (operation.plan.replicas[0].volumes[0].claim = 'data-vault-0'),
    /names data-vault-0/,
  ],
  [
    'a path for a volume',
    ({ operation }) => (operation.replicas['db-0'].swaps['data-db-0'].oldVolume = '../nodes/a1'),
    /oldVolume is not valid/,
  ],
  [
    'a manifest for another namespace',
    ({ history }) => (history[0].template.manifest.metadata.namespace = 'kube-system'),
    /names kube-system\/db/,
  ],
])('%s is refused', (_, edit, why) => {
  expect(() => open(edited(edit))).toThrow(why);
});
