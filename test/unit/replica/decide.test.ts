import { describe, expect, test } from 'vitest';
import { allRows, mayBe, PLANS } from '../../../scripts/generate/situations.ts';
import { decide, ruleFor } from '../../../src/engine/replica/decide.ts';
import { PHASES } from '../../../src/journal/phase.ts';
import { UNEVENTFUL } from './facts.ts';

const rows = allRows();
const HELD = ['stopping', 'syncing', 'fencing', 'rebinding', 'releasing', 'withdrawing', 'restoring'];

const takes = (step) => (row) => row.move.do === step;
const enters = (from, to) => (row) => row.phase === from && row.move.enter === to;
const holdMayBeBroken = (row) => mayBe(row, 'hold', 'running', 'gone');
const mayBeUnhealthy = (row) =>
  mayBe(row, 'peersReady', false) && (mayBe(row, 'serves', true) || row.plan.newVolumes === 'empty');

// A row stands for every situation that agrees with it, so `mayBe` is true of a fact that `decide` didn't look at.
describe('in no situation', () => {
  test.for([
    ['is a turn begun while a peer is unready', enters('pending', 'stopping'), mayBeUnhealthy],
    ['is a pod evicted while a peer is unready', takes('evict'), mayBeUnhealthy],
    ['is a pod evicted on the word of an earlier process', takes('evict'), (row) => mayBe(row, 'inherited', true)],
    ['is a pod evicted that is not the one cleared', takes('evict'), (row) => row.facts.hold !== 'running'],
    [
      'is a serving pod evicted during a rollout',
      takes('evict'),
      (row) => mayBe(row, 'serves', true) && mayBe(row, 'rolling', true),
    ],
    [
      'is a turn begun against an obstacle',
      enters('pending', 'stopping'),
      (row) => mayBe(row, 'obstacle', 'budget', 'other'),
    ],
    [
      'is a turn begun unprepared',
      enters('pending', 'stopping'),
      ({ done }) => !done.includes('prepare') || !done.includes('set-up-stop'),
    ],
    [
      'does a serving replica stop ungated',
      enters('pending', 'stopping'),
      (row) => mayBe(row, 'serves', true) && !row.done.includes('gate'),
    ],
    [
      'is a turn begun past a limit, but for a failover',
      enters('pending', 'stopping'),
      (row) => mayBe(row, 'limit', 'deadline', 'downtime') && mayBe(row, 'failedOver', false),
    ],
    [
      'does the leader stop before the others',
      enters('pending', 'stopping'),
      (row) => mayBe(row, 'serves', true) && mayBe(row, 'leader', 'this') && mayBe(row, 'othersWait', true),
    ],
    ['does a switchover come before the gate', takes('switchover'), (row) => !row.done.includes('gate')],
    [
      'does a switchover come before the limits',
      takes('switchover'),
      (row) => mayBe(row, 'limit', 'deadline', 'downtime') && mayBe(row, 'failedOver', false),
    ],
    [
      'is a turn deferred after a failover',
      (row) => row.move.leave === 'deferred',
      (row) => mayBe(row, 'failedOver', true),
    ],
    [
      'is anything stopped, unless the intent is forward',
      (row) => enters('pending', 'stopping')(row) || takes('evict')(row),
      ({ intent }) => intent !== 'forward',
    ],
    [
      'is a final pass made of a pod that may run',
      takes('sync'),
      (row) => holdMayBeBroken(row) || mayBe(row, 'hold', 'stopping'),
    ],
    [
      'is a pod on a lost node taken for stopped',
      enters('stopping', 'syncing'),
      (row) => mayBe(row, 'hold', 'stopped') && mayBe(row, 'nodeLost', true),
    ],
    [
      'is a claim deleted before the final pass',
      (row) => enters('syncing', 'fencing')(row),
      ({ done }) => !done.includes('sync'),
    ],
    [
      'is a claim deleted with the hold broken, or shared',
      takes('delete-pvcs'),
      (row) => holdMayBeBroken(row) || mayBe(row, 'shared', true),
    ],
    [
      'is a copy swapped in unless the hold outlasted the fence',
      enters('fencing', 'rebinding'),
      (row) => holdMayBeBroken(row) || mayBe(row, 'shared', true) || !row.done.includes('delete-pvcs'),
    ],
    [
      'is a replica that was put back by hand given its stale copy',
      (row) => row.phase === 'rebinding' && takes('rebind')(row),
      (row) => holdMayBeBroken(row) && mayBe(row, 'onOldVolumes', 'all', 'some'),
    ],
    [
      'are new volumes withdrawn that a pod may have used',
      (row) => takes('withdraw')(row),
      (row) => holdMayBeBroken(row) || mayBe(row, 'escaped', true) || mayBe(row, 'shared', true),
    ],
    ['does a replica go back that its peers have forgotten', takes('withdraw'), (row) => mayBe(row, 'forgotten', true)],
    [
      'are new volumes withdrawn with no old claim to be had',
      takes('withdraw'),
      (row) => mayBe(row, 'oldClaimsAdmitted', false),
    ],
    [
      'does a replica go back from new volumes that it may have used, unless it was put back by hand',
      enters('withdrawing', 'restoring'),
      (row) => (holdMayBeBroken(row) || mayBe(row, 'escaped', true)) && row.facts.onOldVolumes !== 'all',
    ],
    [
      'does a replica go back after its release',
      (row) => ['withdrawing', 'restoring'].includes(row.move.enter),
      ({ phase }) => !HELD.includes(phase),
    ],
    [
      'is a held replica let go empty among too few peers',
      (row) => row.plan.newVolumes === 'empty' && (takes('release')(row) || takes('release-anywhere')(row)),
      (row) =>
        mayBe(row, 'hold', 'stopped') &&
        mayBe(row, 'escaped', false) &&
        (mayBe(row, 'peersReady', false) || mayBe(row, 'scale', 'few', 'gone')),
    ],
    ['is a held replica left so', (row) => 'leave' in row.move, ({ phase }) => HELD.includes(phase)],
    [
      'is a serving replica stopped or failed over during a pause',
      (row) => enters('pending', 'stopping')(row) || takes('switchover')(row),
      (row) => mayBe(row, 'paused', true) && mayBe(row, 'serves', true) && mayBe(row, 'failedOver', false),
    ],
    [
      'does a pause keep a replica down',
      (row) => row.move.wait === 'pause',
      (row) => row.phase !== 'pending' || mayBe(row, 'serves', false),
    ],
    ['does an abort wait', (row) => 'wait' in row.move, ({ intent }) => intent !== 'forward'],
    [
      'is a turn done without its confirmation',
      (row) => row.move.enter === 'done',
      ({ done, intent }) => !done.includes('confirm') || intent !== 'forward',
    ],
    [
      'is a step taken twice',
      (row) => 'do' in row.move,
      ({ move, done }) => done.includes(move.do) && move.do !== 'switchover',
    ],
  ])('%s', ([, happens, isUnsafe]) => {
    const happenings = rows.filter(happens);
    expect(happenings.length).toBeGreaterThan(0);
    expect(happenings.filter(isUnsafe).slice(0, 1)).toEqual([]);
  });
});

test('an abort gives up only where neither way is safe', () => {
  const failures = rows.filter(({ intent, move }) => intent !== 'forward' && 'fail' in move);
  expect(new Set(failures.map(({ move }) => move.fail))).toEqual(new Set(['partly-put-back', 'unfit-to-start-empty']));
});

/** The moves from a phase on, while the facts stay as they are. An eviction stops the pod. */
function walk(phase, intent, plan, given = {}) {
  const path = [];
  for (let facts = { ...UNEVENTFUL, ...given, done: new Set() }; path.length < 50;) {
    const move = decide(ruleFor(phase, intent), facts, intent, { hasSwitchover: false, ...plan });
    path.push(Object.values(move).join(':'));
    if (move.do) facts.done.add(move.do);
    if (move.do === 'evict') facts.hold = 'stopped';
    if (move.do === 'switchover') facts = { ...facts, leader: 'other', failedOver: true, done: new Set() };
    if (move.enter) [phase, facts] = [move.enter, { ...facts, inherited: false, done: new Set() }];
    if (!move.do && (!move.enter || ['pending', 'done', 'skipped'].includes(phase))) break;
  }
  return path.join(' ');
}

const START = 'starting start confirming confirm done';

test.for([
  [
    'a copy',
    'pending',
    'forward',
    'copied',
    { hold: 'running' },
    `prepare gate set-up-stop stopping evict syncing sync fencing hold-pvcs delete-pvcs rebinding rebind releasing release ${START}`,
  ],
  [
    'a move',
    'pending',
    'forward',
    'none',
    { hold: 'running' },
    `prepare gate set-up-stop stopping evict syncing sync releasing release ${START}`,
  ],
  ['a passed deadline', 'pending', 'forward', 'copied', { limit: 'deadline' }, 'deferred'],
  ['a replica scaled away', 'pending', 'prepare', 'copied', { unwanted: true }, 'discard skipped'],
  ['Ctrl-C during the final pass', 'syncing', 'abort', 'copied', {}, 'restoring restore pending'],
  [
    'Ctrl-C with the claims swapped',
    'releasing',
    'abort',
    'copied',
    {},
    'withdrawing withdraw restoring restore pending',
  ],
  [
    'the same, with the old class retired',
    'rebinding',
    'abort',
    'copied',
    { oldClaimsAdmitted: false },
    'rebind releasing release-anywhere starting rests',
  ],
  ['the same, with the hold gone', 'releasing', 'abort', 'copied', { hold: 'gone' }, 'release-anywhere starting rests'],
  [
    'resume --prepare before the commit point',
    'fencing',
    'prepare',
    'copied',
    { inherited: true },
    'restoring restore pending',
  ],
  ['resume --prepare after it', 'starting', 'prepare', 'copied', { inherited: true }, 'start confirming rests'],
  [
    'resume of a final pass that nobody watched',
    'fencing',
    'forward',
    'copied',
    { inherited: true, onOldVolumes: 'all' },
    'unwatched',
  ],
  ['resume at the commit point', 'releasing', 'forward', 'copied', { inherited: true }, `rebind release ${START}`],
  ['a final pass that would pass the cap', 'syncing', 'forward', 'copied', { limit: 'downtime' }, 'overrun'],
  [
    'a shutdown that has used it up',
    'stopping',
    'forward',
    'copied',
    { limit: 'downtime', hold: 'stopping' },
    'overrun',
  ],
  [
    'the cap, with no way quicker than on',
    'syncing',
    'forward',
    'none',
    { limit: 'downtime' },
    `sync releasing release ${START}`,
  ],
  ['a rollout during the final pass', 'syncing', 'forward', 'copied', { rolling: true }, 'rollout'],
  [
    'a recovery by hand',
    'rebinding',
    'abort',
    'copied',
    { hold: 'gone', onOldVolumes: 'all' },
    'withdrawing keep-new-pvs restoring restore pending',
  ],
  ['a wrong node', 'confirming', 'forward', 'copied', { placement: 'wrong' }, 'confirm pending:landed-elsewhere'],
])('%s', ([, phase, intent, newVolumes, facts, path]) => {
  expect(walk(phase, intent, { newVolumes }, facts)).toBe(path);
});

test("the leader's turn is gate, switchover, gate, stop", () => {
  const path = walk(
    'pending',
    'forward',
    { newVolumes: 'none', hasSwitchover: true },
    { leader: 'this', hold: 'running' },
  );
  expect(path).toMatch(/^prepare gate switchover prepare gate set-up-stop stopping evict/);
});

test('while the facts stand still, no phase, intent or plan goes round in a circle', () => {
  const walks = rows
    .filter(({ done }) => done.length === 0)
    .map(({ phase, intent, plan, facts }) => walk(phase, intent, plan, facts));
  expect(walks.length).toBeGreaterThan(Object.keys(PHASES).length * PLANS.length);
  expect(walks.filter((path) => path.split(' ').length >= 50).slice(0, 1)).toEqual([]);
});
