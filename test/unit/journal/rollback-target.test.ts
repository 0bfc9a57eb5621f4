import { expect, test } from 'vitest';
import { rollbackTargetOf } from '../../../src/journal/rollback-target.ts';
import { trimAndPack } from '../../../src/journal/store.ts';
import { migration } from '../status/objects.ts';

function migrate(id, fields = {}) {
  const operation = { ...migration('done', ['done']), id, ...fields };
  operation.replicas['db-0'].swaps = { 'data-db-0': { oldVolume: `before-${id}`, newVolume: `after-${id}` } };
  return operation;
}

function grow(id, fields = {}) {
  const operation = { ...migration('done', ['pending']), id, goal: { command: 'resize' }, ...fields };
  operation.plan.replicas[0].volumes[0].action = 'expand';
  return operation;
}

function growTemplate(id) {
  const operation = grow(id);
  operation.plan.replicas[0].volumes[0].action = 'keep';
  operation.plan.template = { claims: [{ from: { size: '1Gi' }, to: { size: '2Gi' } }] };
  return operation;
}

function undo(id, { discardWrites, state = 'done' } = {}) {
  const operation = { ...migration(state, ['done']), id: `undo-${id}`, goal: { command: 'rollback', discardWrites } };
  operation.plan.undoes = { id };
  return operation;
}

const [UNDONE, FAILED] = [{ state: 'undone' }, { state: 'undone', hadFailed: true }];

// The history, and what a plain rollback and one with --discard-writes undo.
test.each([
  ['a growth alone', [grow('g')], 'g', 'g'],
  ['a migration, then a growth', [migrate('a'), grow('g')], 'a', 'a'],
  ['a migration, then the PVCs and the template grown apart', [migrate('a'), grow('g'), growTemplate('t')], 'a', 'a'],
  ['a migration, then a failed growth', [migrate('a'), grow('g', { state: 'failed' })], 'a', 'a'],
  ['a failed growth of a batch', [migrate('a'), grow('g', { state: 'failed', batch: { members: [] } })], 'g', 'g'],
  ['a finished migration that was copied back', [migrate('a'), migrate('b', UNDONE), undo('b')], undefined, 'b'],
  [
    'one that is back on its originals',
    [migrate('a', UNDONE), grow('g'), undo('a'), undo('a', { discardWrites: true })],
    undefined,
    undefined,
  ],
  ['a failure that was copied back', [migrate('a'), migrate('b', FAILED), undo('b')], 'a', 'b'],
  [
    'a failure that is back on its originals',
    [migrate('a'), migrate('b', FAILED), undo('b', { discardWrites: true })],
    'a',
    'a',
  ],
  ['an abandoned rollback', [migrate('a', UNDONE), undo('a', { state: 'abandoned' })], 'a', 'a'],
])('after %s', (_, history, plain, discarding) => {
  expect([false, true].map((discards) => rollbackTargetOf({ history }, discards)?.id)).toEqual([plain, discarding]);
});

test('no number of growths pushes a migration out of the history', () => {
  const journal = { history: [migrate('a')] };
  for (let index = 0; index < 12; index++) {
    journal.operation = grow(`g${index}`, { state: 'running' });
    trimAndPack(journal);
    journal.history.push({ ...journal.operation, state: 'done' });
    journal.operation = undefined;
    trimAndPack(journal);
  }
  expect([rollbackTargetOf(journal)?.id, journal.history.length]).toEqual(['a', 5]);
});
