import fs from 'node:fs';
import { expect, test } from 'vitest';
import { whereaboutsOf } from '../../../src/operation/report.ts';
import { parseJournal } from '../../../src/journal/parse.ts';
import { JOURNAL_VERSION } from '../../../src/journal/record.ts';

// Each sample is from a real run: a resize, a pinned migration, and a migration that was killed during its swap.
// Clusters hold journals like these, so a sample is never edited. A new format gets a new one.

const sample = (version) => fs.readFileSync(new URL(`fixtures/format-${version}.json`, import.meta.url), 'utf8');
const open = (text) =>
  parseJournal({ metadata: { namespace: 'prod', name: 'sts-storage-db' }, data: { 'journal.json': text } });
const edited = (edit) => {
  const journal = JSON.parse(sample(1));
  edit(journal);
  return JSON.stringify(journal);
};

test.each(Array.from({ length: JOURNAL_VERSION }, (_, index) => index + 1))('format %i opens', (version) => {
  const { operation, history } = open(sample(version));
  expect(history.map(({ goal, state }) => `${goal.command} ${state}`)).toEqual(['resize done', 'migrate done']);
  expect(operation.replicas['db-0']).toMatchObject({ phase: 'rebinding' });
  expect(whereaboutsOf(operation)).toBe('db-0 may still be held down; no volume of it has been deleted.');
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
  ['an unknown stage', ({ operation }) => (operation.replicas['db-0'].stage = 'x'), /db-0.stage is not valid/],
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
