import { expect, test } from 'vitest';
import { watchdogLeaseMetadata } from '../../../src/journal/watchdog.ts';
import { describe } from '../../../src/status/describe.ts';
import { addJournal, addLease, ago, healthy, migration, NOW } from './objects.ts';

function addWatchdog({ leases }, renewedAgo) {
  const metadata = watchdogLeaseMetadata({ namespace: 'prod', name: 'db' }, 'w1');
  leases.push({ metadata, spec: { renewTime: ago(renewedAgo) } });
}

function addRunner(survey, reportedAgo) {
  survey.leases[0].spec.holderIdentity = 'The runner sts-storage-ab12cd34 (pid 1, run 1)';
  survey.runs.set('prod/db', { id: 'ab12cd34', phase: 'running', at: NOW - reportedAgo * 1000, before: {} });
}

// The seconds since the lock was renewed, what else there is, and what status expects of the held replica.
test.each([
  ['a live run', 2, () => {}, { broughtBackBy: 'run', hasWatchdog: false }],
  ['a live run with a watchdog', 2, (s) => addWatchdog(s, 2), { broughtBackBy: 'run', hasWatchdog: true }],
  ['a dead run with a watchdog', 60, (s) => addWatchdog(s, 2), { broughtBackBy: 'watchdog' }],
  ['a dead run with a dead watchdog', 60, (s) => addWatchdog(s, 60), { broughtBackBy: 'nobody' }],
  ['a runner between two pods', 20, (s) => addRunner(s, 20), { broughtBackBy: 'runner' }],
  ['a runner that is long silent', 900, (s) => addRunner(s, 900), { broughtBackBy: 'nobody' }],
  ["Leases that can't be listed", 60, (s) => (s.areWatchdogsKnown = false), { broughtBackBy: 'unknown' }],
])('with %s', (_, renewedAgo, change, expected) => {
  const survey = { ...healthy(), areWatchdogsKnown: true };
  const operation = migration('running', ['pending', 'syncing', 'done']);
  operation.replicas['db-1'].stoppedAt = NOW - 90_000;
  addJournal(survey, { operation });
  addLease(survey, renewedAgo);
  Object.assign(survey.pods[1].metadata, { finalizers: ['sts-storage/hold'], deletionTimestamp: ago(80) });
  change(survey);

  expect(describe(survey).statefulSets[0].down).toEqual([
    { name: 'db-1', since: ago(90).replace('.000', ''), ...expected },
  ]);
});
