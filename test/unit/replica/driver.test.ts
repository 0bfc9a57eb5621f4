import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { READ_CACHE } from '../../../src/engine/context/read-cache.ts';
import { drive } from '../../../src/engine/replica/driver.ts';
import { LockLost } from '../../../src/journal/lock.ts';
import { ApiError } from '../../../src/kube/cluster.ts';
import { Problem } from '../../../src/model/problem.ts';
import { UNEVENTFUL } from './facts.ts';

// The driver and `decide` are real. The steps and what is observed are stubs, which share `stage`.

const stage = vi.hoisted(() => ({ log: [], cache: [], faults: {}, facts: {}, hold: 'running', pod: undefined }));

vi.mock('node:timers/promises', () => ({ setTimeout: async (ms) => void vi.advanceTimersByTime(ms) }));

vi.mock('../../../src/engine/replica/observe.ts', async (original) => ({
  ...(await original()),
  observe: async (_rule, _run, { done, inherited }) => ({
    facts: { ...UNEVENTFUL, done, inherited, hold: stage.hold, ...stage.facts },
  }),
}));

vi.mock('../../../src/engine/replica/steps/all.ts', () => ({
  beforeEviction: async () => void stage.cache.push('before eviction'),
  STEPS: new Proxy(
    {},
    {
      get: (_, step) => async (run) => {
        run.signal.throwIfAborted();
        stage.log.push(step);
        stage.cache.push(step);
        if (step === 'evict') stage.hold = 'stopped';
        stage.faults[step]?.shift()?.();
      },
    },
  ),
}));

const throws = (error) => () => {
  throw error;
};
const always = (error) => Array(1000).fill(throws(error));
const REFUSED = new ApiError(500, 'InternalError', 'the webhook is down');

function given(overrides = {}) {
  const replica = { name: 'db-0', ordinal: 0, from: {}, volumes: [{ action: 'copy', claim: 'data-db-0' }] };
  const record = { phase: 'pending', swaps: {} };
  const interruption = new AbortController();
  const runWith = (signal) => ({
    namespace: 'prod',
    name: 'db',
    settings: {},
    operation: { replicas: { 'db-0': record }, plan: { replicas: [replica] } },
    cluster: { get: async () => stage.pod },
    [READ_CACHE]: Object.fromEntries(
      ['open', 'refresh', 'close'].map((call) => [call, () => void stage.cache.push(call.toUpperCase())]),
    ),
    servingChanges: {
      count: () => 0,
      after: (_, __, over) => new Promise((wake) => over.addEventListener('abort', wake)),
    },
    retrySeconds: 60,
    signal,
    emit() {},
    isPaused: () => false,
    async save() {
      stage.faults[`save ${record.phase}`]?.shift()?.();
      stage.log.push(`save ${record.phase}`);
    },
    async until(_, probe) {
      signal.throwIfAborted();
      return (await probe()).done;
    },
    uninterruptible: () => runWith(new AbortController().signal),
    stoppedBy: (another) => runWith(AbortSignal.any([signal, another])),
    ...overrides,
  });
  return {
    record,
    ctrlC: () => interruption.abort(new Problem('interrupted', 'Stopped by Ctrl-C.')),
    turn: (intent = 'forward') => drive(runWith(interruption.signal), replica, intent),
  };
}

const after = (entry) => stage.log.slice(stage.log.indexOf(entry) + 1);

beforeEach(() => {
  vi.useFakeTimers();
  Object.assign(stage, { log: [], cache: [], faults: {}, facts: {}, hold: 'running', pod: undefined });
});
afterEach(() => vi.useRealTimers());

describe('before the commit point, the replica goes back to its old volume', () => {
  const WAYS_BACK = {
    evict: ['save restoring', 'restore', 'save pending'],
    sync: ['save restoring', 'restore', 'save pending'],
    'delete-pvcs': ['save restoring', 'restore', 'save pending'],
    rebind: ['save withdrawing', 'withdraw', 'save restoring', 'restore', 'save pending'],
    release: ['save withdrawing', 'withdraw', 'save restoring', 'restore', 'save pending'],
  };

  test.for(Object.entries(WAYS_BACK))('when %s throws an unexpected exception', async ([step, wayBack]) => {
    const bug = new TypeError('x is not a function');
    stage.faults[step] = [throws(bug)];
    await expect(given().turn()).rejects.toBe(bug);
    expect(after(step)).toEqual(wayBack);
  });

  test('on Ctrl-C, which does not cut the way back short', async () => {
    const { turn, ctrlC } = given();
    stage.faults.rebind = [ctrlC];
    await expect(turn()).rejects.toMatchObject({ kind: 'interrupted' });
    expect(after('rebind')).toEqual(WAYS_BACK.rebind);
  });
});

test('the read cache opens for the eviction, and is refreshed around the deletion of PVCs and before the release', async () => {
  await given().turn();
  expect(stage.cache.join(' ')).toContain(
    'before eviction OPEN evict sync REFRESH hold-pvcs delete-pvcs REFRESH rebind REFRESH release CLOSE start',
  );
});

test('after a failure, the read cache is closed before any other step', async () => {
  stage.facts = { oldClaimsAdmitted: false };
  stage.faults.rebind = [throws(REFUSED)];
  await expect(given().turn()).rejects.toBe(REFUSED);
  expect(stage.cache.join(' ')).toContain('rebind CLOSE rebind');
});

test('after the commit point, a failure takes nothing back', async () => {
  const { turn, record } = given();
  stage.faults.start = [throws(REFUSED)];
  await expect(turn()).rejects.toBe(REFUSED);
  expect([after('start'), record.phase]).toEqual([[], 'starting']);
});

test('if the old PVC would be refused, the abort goes on to the new volume', async () => {
  stage.facts = { oldClaimsAdmitted: false };
  stage.faults.rebind = [throws(REFUSED)];
  await expect(given().turn()).rejects.toBe(REFUSED);
  expect(after('rebind')).toEqual(['rebind', 'save releasing', 'release-anywhere', 'save starting']);
});

test('a process that has lost the lock does nothing more', async () => {
  const lost = new LockLost({ namespace: 'prod', name: 'db' });
  stage.faults.rebind = [throws(lost)];
  await expect(given().turn()).rejects.toBe(lost);
  expect(after('rebind')).toEqual([]);
});

describe('when the way back fails too', () => {
  const cause = new Problem('failed', 'The copy failed.');
  const restores = () => stage.log.filter((entry) => entry === 'restore').length;
  beforeEach(() => void (stage.faults.sync = [throws(cause)]));

  test('it is tried again, and the first failure is the one reported', async () => {
    const { turn, record } = given();
    stage.faults.restore = Array(5).fill(throws(REFUSED));
    await expect(turn()).rejects.toBe(cause);
    expect([restores(), record.phase]).toEqual([6, 'pending']);
  });

  test('it is given up at --timeout, and the replica is named as held', async () => {
    const began = Date.now();
    stage.faults.restore = always(REFUSED);
    await expect(given().turn()).rejects.toMatchObject({
      message: 'The copy failed. Then db-0 could not be brought back: the webhook is down',
      details: { id: 'replica-held' },
    });
    expect(Date.now() - began).toBe(60_000);
  });

  test('a phase whose save failed is saved before its steps', async () => {
    stage.faults['save restoring'] = [throws(REFUSED)];
    await expect(given().turn()).rejects.toBe(cause);
    expect(after('sync')).toEqual(['save restoring', 'restore', 'save pending']);
  });

  test('the stack of an unexpected exception is kept', async () => {
    const bug = new TypeError('x is not a function');
    stage.faults.restore = always(bug);
    await expect(given().turn()).rejects.toMatchObject({ details: { stack: bug.stack } });
  });

  test.for([
    ['a person has to decide', new Problem('failed', 'It runs on another PV.', { id: 'third-volume' }), undefined],
    ['the replica has started already', REFUSED, { metadata: {}, spec: { nodeName: 'a1' } }],
  ])('it is not tried again if %s', async ([, error, pod]) => {
    Object.assign(stage, { pod }).faults.restore = always(error);
    await expect(given().turn()).rejects.toThrow('could not be brought back');
    expect(restores()).toBe(1);
  });
});

test('no stop is journaled until the watchdog is watching, and a wait for it repeats the last warm pass', async () => {
  const waits = [false, true];
  const awaitWatching = async () => (stage.log.push('watchdog'), waits.shift() ?? false);
  await given({ watchdog: { awaitWatching } }).turn();
  const order = stage.log.filter((entry) => ['watchdog', 'prepare', 'save stopping', 'evict'].includes(entry));
  expect(order).toEqual([
    'watchdog',
    'prepare',
    'watchdog',
    'watchdog',
    'prepare',
    'watchdog',
    'save stopping',
    'evict',
  ]);
});
