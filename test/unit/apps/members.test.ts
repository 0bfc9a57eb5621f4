import { expect, test } from 'vitest';
import { CatchingUp } from '../../../src/apps/catching-up.ts';
import { clusterFaultOf, hasClearLeader, leadershipOf, memberOf, willHandOver } from '../../../src/model/members.ts';
import { healthy, judge } from '../plan/snapshot.ts';

const PROFILE = { name: 'ledger', hasLeader: true, state: 'true', switchover: 'true' };
const membersOf = (...answers) =>
  answers.map((answer, index) =>
    memberOf(`db-${index}`, PROFILE, { healthy: 'yes', leader: index ? 'no' : 'yes', ...answer }),
  );

test.each([
  [[{}, {}], undefined],
  [[{}, { healthy: undefined }], 'db-1 gave no answer: its answer has no "healthy"'],
  [[{}, { healthy: 'constructor' }], 'has no clear "healthy"'],
  [[{}, { leader: '' }], 'has no clear "leader"'],
  [[{ position: '5' }, { position: '' }], 'has no clear "position"'],
  [[{ position: '5' }, { position: '-1' }], 'has no clear "position"'],
  [[{ position: '5' }, {}], "db-1 doesn't report its replication position"],
  [[{}, { healthy: 'no', note: 'no link' }], 'db-1 is not healthy: no link'],
  [[{}, { leader: 'yes' }], 'each claim to be the leader'],
  [[{ members: '2' }, { members: '1' }], 'db-1 sees 1 member of 2'],
  [[{ cluster: 'a' }, { cluster: 'b' }], 'not in the same cluster'],
])('%j: %s', (answers, fault) => {
  expect(clusterFaultOf(membersOf(...answers))).toEqual(fault && expect.stringContaining(fault));
});

const at = (leader, follower) => membersOf({ position: String(leader) }, { position: String(follower) });

test('under constant writes, a follower has caught up once it has what the leader had a moment ago', () => {
  const catchingUp = new CatchingUp(PROFILE);
  expect(catchingUp.objectionTo(at(100, 90), 0)).toBe('db-1 is 10 entries behind');
  expect(catchingUp.objectionTo(at(110, 100), 500)).toBeUndefined();
});

test('a follower that stays ten seconds behind never has', () => {
  const catchingUp = new CatchingUp(PROFILE);
  for (let second = 10; second < 40; second++)
    expect(catchingUp.objectionTo(at(second, second - 10), second * 1000)).toContain('behind');
});

test("positions under an earlier leader don't count", () => {
  const catchingUp = new CatchingUp(PROFILE);
  catchingUp.objectionTo(at(100, 100), 0);
  const swapped = membersOf({ leader: 'no', position: '100' }, { leader: 'yes', position: '900' });
  expect(catchingUp.objectionTo(swapped, 500)).toContain('db-0 is 800');
});

const REBUILD = { strategy: 'rebuild' };

test.each([
  [[], {}, [{}, {}, {}]],
  [['app-answer'], {}, [{}, { healthy: undefined }, {}]],
  [['app-health'], {}, [{}, {}, { healthy: 'no' }]],
  [['app-health'], {}, [{}, {}, { stoppable: 'no' }]],
  [[], {}, [{}, { emptiable: 'no' }, {}]],
  [['app-rebuild'], REBUILD, [{}, { emptiable: 'no' }, {}]],
  [['app-rebuild'], REBUILD, [{ switchover: 'no' }, {}, {}]],
  [[], REBUILD, [{}, {}, {}]],
])('the checks refuse with %j: %j, %j', (errors, wish, answers) => {
  const members = membersOf(...answers);
  const application = { profile: { ...PROFILE, refills: true }, members, leadership: leadershipOf(members, PROFILE) };
  expect(judge({ ...healthy(), application }, { storageClass: 'fast', ...wish }).errors).toEqual(errors);
});

test('each shard has its own leader and positions, and a leader with no follower has no successor', () => {
  const shards = [
    { shard: 'a', position: '900' },
    { shard: 'b', position: '20', leader: 'yes' },
    { shard: 'b', position: '20' },
  ];
  const members = membersOf(...shards);
  expect(new CatchingUp(PROFILE).objectionTo(members, 0)).toBeUndefined();
  const leadership = leadershipOf(members, PROFILE);
  expect([hasClearLeader(leadership), ...members.map(({ name }) => willHandOver(leadership, name))]).toEqual([
    true,
    false,
    true,
    false,
  ]);

  expect(clusterFaultOf(membersOf(...shards, { shard: 'b', leader: 'yes' }))).toMatch(/^db-1.* db-3 each claim/);
  expect(hasClearLeader(leadershipOf(membersOf(...shards, { healthy: undefined }), PROFILE))).toBe(false);
});
