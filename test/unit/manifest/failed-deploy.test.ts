import { expect, test } from 'vitest';
import { rejectedIn, rejectionBlocking } from '../../../src/planning/plan/owners/rejection.ts';

const forbidden = (name) =>
  `StatefulSet.apps "${name}" is invalid: spec: Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden`;

test.each([
  [
    `cannot patch "a" with kind StatefulSet: ${forbidden('a')} && cannot patch "b" with kind StatefulSet: ${forbidden('b')}`,
    ['StatefulSet a', 'StatefulSet b'],
  ],
  ['StatefulSet.apps "a" is invalid: spec.serviceName: Invalid value: "x": field is immutable', ['StatefulSet a']],
  [
    'PersistentVolumeClaim "home" is invalid: spec: Forbidden: spec is immutable after creation',
    ['PersistentVolumeClaim home'],
  ],
  ['StatefulSet.apps "a" is invalid: spec.replicas: Invalid && Job.batch "b" is invalid: field is immutable', []],
])('%s', (message, objects) => expect(rejectedIn(message)).toEqual(objects));

const db = { kind: 'StatefulSet', metadata: { namespace: 'shop', name: 'db' } };
const flux = (kind, ...conditions) => ({ kind, status: { conditions } });
const argo = (status) => ({
  kind: 'Application',
  status: {
    resources: [{ kind: 'StatefulSet', namespace: 'shop', name: 'db', status }],
    operationState: { phase: 'Running', message: `one or more objects failed to apply, reason: ${forbidden('db')}` },
  },
});
const failed = (type, message) => ({ type, status: 'False', message });

test.each([
  ['an Application that is retrying', argo('OutOfSync'), true],
  ['an Application whose commit was reverted', argo('Synced'), false],
  ['a Kustomization that stopped at another', flux('Kustomization', failed('Ready', forbidden('cache'))), true],
  ['a Kustomization with another error', flux('Kustomization', failed('Ready', 'kustomize build failed')), false],
  [
    'a HelmRelease that rolled back',
    flux('HelmRelease', failed('Ready', 'Helm rollback succeeded'), failed('Released', forbidden('db'))),
    true,
  ],
  ['a HelmRelease that failed on another', flux('HelmRelease', failed('Released', forbidden('cache'))), false],
])('whether %s has a changed source', (_, syncer, isChanged) => {
  expect(rejectionBlocking(syncer, db) !== undefined).toBe(isChanged);
});
