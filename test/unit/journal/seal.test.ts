import { expect, test } from 'vitest';
import { isSealed, sealOn } from '../../../src/journal/seal.ts';

test('a seal holds for that journal, in that place, under that key', () => {
  const plain = { metadata: { namespace: 'prod', name: 'sts-storage-db' }, data: { 'journal.json': '{}' } };
  const sealed = { ...plain, metadata: { ...plain.metadata, annotations: sealOn(plain, 'key') } };
  const edited = { ...sealed, data: { 'journal.json': '{ }' } };
  const moved = { ...sealed, metadata: { ...sealed.metadata, namespace: 'test' } };
  expect([sealed, plain, edited, moved].map((each) => isSealed(each, 'key'))).toEqual([true, false, false, false]);
  expect(isSealed(sealed, 'another')).toBe(false);
});
