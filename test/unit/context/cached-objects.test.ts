import { expect, test } from 'vitest';
import { CachedObjects } from '../../../src/engine/context/cached-objects.ts';

const pod = (uid: string, version: number) => ({ metadata: { name: 'db-0', uid, resourceVersion: String(version) } });

test('an event that comes after a newer reply changes nothing', () => {
  const copies = new CachedObjects();
  copies.put(pod('a', 10));
  copies.applyEvent(pod('a', 9), false);
  expect(copies.get('db-0')).toEqual(pod('a', 10));
});

test('an object that a read found gone is not brought back by a late event', async () => {
  const copies = new CachedObjects();
  copies.put(pod('a', 1));
  await copies.readAll(async () => []);
  copies.applyEvent(pod('a', 2), false);
  expect(copies.all()).toEqual([]);
});

test('an object that is made while a list is on its way outlasts that list', async () => {
  const copies = new CachedObjects();
  await copies.readAll(async () => (copies.applyEvent(pod('b', 5), false), []));
  expect(copies.all()).toEqual([pod('b', 5)]);
});

test("a late deletion doesn't take the next object of that name", () => {
  const copies = new CachedObjects();
  copies.put(pod('b', 5));
  copies.applyEvent(pod('a', 4), true);
  expect(copies.get('db-0')).toEqual(pod('b', 5));
});

test('what we have deleted shows as terminating, whatever came between', () => {
  const copies = new CachedObjects();
  copies.put(pod('a', 1));
  copies.markDeleted('db-0', 'a');
  copies.applyEvent(pod('a', 2), false);
  expect(copies.get('db-0').metadata.deletionTimestamp).toBeDefined();
});

test('after a failed write, the object has to be read again', async () => {
  const copies = new CachedObjects();
  await copies.readAll(async () => [pod('a', 1)]);
  copies.markStale('db-0');
  expect([copies.knows('db-0'), copies.knows('db-1'), copies.knowsAll()]).toEqual([false, true, false]);
});
