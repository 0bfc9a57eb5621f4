import { expect, test } from 'vitest';
import { holdAmong, podsAtTurn } from '../../../src/journal/hold-state.ts';
import { journalName } from '../../../src/journal/names.ts';
import { isPodOf, nameFromStored, storedName } from '../../../src/model/workload.ts';

const WEB = 'deployment/web';

const podOf = (deployment, uid, { metadata = {}, spec = { nodeName: 'a1' }, status = {} } = {}) => ({
  metadata: {
    name: `${deployment}-abc-${uid}`,
    uid,
    labels: { 'pod-template-hash': 'abc' },
    ownerReferences: [{ kind: 'ReplicaSet', name: `${deployment}-abc`, controller: true }],
    ...metadata,
  },
  spec,
  status,
});

test('workloads with one name have different journals, and long names fit in a label', () => {
  const long = ['a', 'b'].map((last) => `pvc/${'x'.repeat(250)}${last}`);
  const names = ['web', WEB, 'pvc/web', ...long];
  expect(new Set(names.map(journalName)).size).toBe(names.length);
  for (const name of names) {
    expect(storedName(name)).toMatch(/^[a-z][-a-z0-9.]{0,61}[a-z0-9]$/);
    expect(journalName(nameFromStored(storedName(name)))).toBe(journalName(name));
  }
});

test("a Deployment whose name only begins the same doesn't own the pod", () =>
  expect([isPodOf(WEB, podOf('web', '1')), isPodOf(WEB, podOf('web-worker', '1'))]).toEqual([true, false]));

const TERMINATING = { deletionTimestamp: 'now', finalizers: ['sts-storage/hold'] };
const stopping = (uid) => podOf('web', uid, { metadata: TERMINATING });
const stopped = (uid) =>
  podOf('web', uid, { metadata: { ...TERMINATING, deletionGracePeriodSeconds: 0 }, status: { phase: 'Succeeded' } });
const blocking = (phase = 'Running') => ({
  metadata: { name: 'hold', labels: { 'sts-storage/role': 'hold', 'sts-storage/statefulset': 'deployment.web' } },
  spec: {},
  status: { phase },
});

test.each([
  ['one pod has not been evicted', [stopped('1'), podOf('web', '2'), blocking()], 'running'],
  ['one pod still shuts down', [stopped('1'), stopping('2'), blocking()], 'stopping'],
  [
    'all have stopped, and a new one is Pending',
    [stopped('1'), stopped('2'), podOf('web', '3', { spec: {} }), blocking()],
    'stopped',
  ],
  ['a new pod has a node', [stopped('1'), stopped('2'), podOf('web', '3'), blocking()], 'gone'],
  ['a pod was force-deleted', [stopped('1'), blocking()], 'gone'],
  ['the blocking pod was deleted', [stopped('1'), stopped('2')], 'gone'],
  ['the blocking pod has failed', [stopped('1'), stopped('2'), blocking('Failed')], 'gone'],
])("a Deployment's hold, when %s", (_, pods, hold) => {
  const began = podsAtTurn({ name: WEB, volumes: [] }, [podOf('web', '1'), podOf('web', '2')]);
  expect(holdAmong(WEB, { phase: 'syncing', swaps: {}, pods: began }, pods)).toBe(hold);
});

test("a Deployment's pod that was evicted long ago doesn't end its hold, whatever it mounted", () => {
  const evicted = podOf('web', '0', { status: { phase: 'Failed' } });
  const began = podsAtTurn({ name: WEB, volumes: [{ claim: 'data' }] }, [evicted, podOf('web', '1')]);
  const pods = [evicted, stopped('1'), blocking()];
  expect(holdAmong(WEB, { phase: 'syncing', swaps: {}, pods: began }, pods)).toBe('stopped');
});
