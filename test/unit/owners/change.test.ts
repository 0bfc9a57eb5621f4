import { expect, test } from 'vitest';
import { CLASS_ANNOTATION } from '../../../src/model/replicas.ts';
import { describeChanges, hasChanges, reversed, withChanges } from '../../../src/planning/plan/owners/change.ts';
import { restoredManagers, specDifferences, recreatedSetOf } from '../../../src/planning/plan/owners/recreated-set.ts';
import { changeTo, claimSpec, setWith } from './given.ts';

const templateOf = (set) => set.spec.volumeClaimTemplates[0];

test('a field that the plan leaves alone keeps the value that it has now', () => {
  const edited = setWith({ storageClass: 'edited-since' });
  expect(templateOf(withChanges(edited, changeTo({ size: '2Gi' }))).spec).toEqual(claimSpec('2Gi', 'edited-since'));
  expect(templateOf(edited).spec).toEqual(claimSpec('1Gi', 'edited-since'));
});

test.each([
  ['alone', undefined, undefined],
  ['beside the field', 'standard', 'fast'],
])('the beta class annotation changes %s', (_, field, expected) => {
  const set = setWith();
  Object.assign(templateOf(set), {
    metadata: { name: 'data', annotations: { [CLASS_ANNOTATION]: 'standard' } },
    spec: claimSpec('1Gi', field),
  });
  const { metadata, spec } = templateOf(withChanges(set, changeTo({ storageClass: 'fast' })));
  expect([metadata.annotations[CLASS_ANNOTATION], spec.storageClassName]).toEqual(['fast', expected]);
});

test('a storage limit rises with the request', () => {
  const set = setWith();
  templateOf(set).spec.resources.limits = { storage: '1Gi' };
  expect(templateOf(withChanges(set, changeTo({ size: '2Gi' }))).spec.resources.limits).toEqual({ storage: '2Gi' });
});

test('the reverse of a change takes away an attributes class that it added', () => {
  const changes = changeTo({ size: '2Gi', attributesClass: 'gold' });
  expect(withChanges(withChanges(setWith(), changes), reversed(changes))).toEqual(setWith());
  expect(describeChanges(reversed(changes))).toBe('size 1Gi and no VolumeAttributesClass for "data"');
});

test.each([
  ['the same size, spelt otherwise', setWith({ size: '2048Mi' }), true],
  ['2G for 2Gi', setWith({ size: '2G' }), false],
  ['a template that is gone', setWith({ size: '2Gi', template: 'other' }), false],
])('hasChanges: %s', (_, set, expected) => {
  expect(hasChanges(set, changeTo({ size: '2Gi' }))).toBe(expected);
});

test('the successor loses only identity, status and our finalizer', () => {
  const kept = { labels: { a: 'b' }, ownerReferences: [{ uid: 'o' }], managedFields: [{ manager: 'helm' }] };
  const identity = { uid: 'u', resourceVersion: '5', generation: 3, creationTimestamp: 'then' };
  const set = { ...setWith({ ...kept, ...identity, finalizers: ['x.test/y', 'sts-storage/replace'] }), status: {} };
  const expected = setWith({ ...kept, size: '2Gi', finalizers: ['x.test/y'] });
  set.spec.fieldOfTomorrow = expected.spec.fieldOfTomorrow = { on: true };
  expect(recreatedSetOf(set, changeTo({ size: '2Gi' }))).toEqual(expected);
});

test('differences are named by place, whichever side has the field', () => {
  expect(specDifferences({ spec: { a: [1], b: 1, same: {} } }, { spec: { a: [1, 2], same: {} } })).toEqual([
    'spec.b',
    'spec.a[1]',
  ]);
});

const ours = { manager: 'sts-storage', operation: 'Update', fieldsV1: { 'f:spec': { 'f:selector': {} } } };
const helm = { manager: 'helm', operation: 'Apply' };
const pin = { manager: 'sts-storage', operation: 'Update', fieldsV1: { 'f:spec': { 'f:template': {} } } };
const status = (time) => ({ manager: 'controller', operation: 'Update', subresource: 'status', time });

test.each([
  ['our create', [ours, status('new')], [helm, status('old')], [status('new'), helm]],
  ['a StatefulSet that had none', [ours], undefined, [{}]],
  ["someone else's create", [helm], [pin], undefined],
  ['managers that are already restored', [helm, pin], [helm, pin], undefined],
])('field managers after %s', (_, present, saved, expected) => {
  expect(restoredManagers(setWith({ managedFields: present }), setWith({ managedFields: saved }))).toEqual(expected);
});
