import { describe } from 'vitest';
import { Etcd } from '../../support/etcd/etcd.ts';
import { expect, test, until } from '../../support/fixture.ts';
import { detach, ends } from '../../support/runner.ts';
import { AGREED, classes, ids, refused, succeeds } from '../../support/shorthand.ts';

const MIGRATE = `migrate db --to-class fast --app etcd ${AGREED}`;

// Several servers at once would starve each other.
describe('real servers', { concurrent: false, timeout: 600_000 }, () => {
  test('etcd: the leader moves once and goes last, and no acknowledged write is lost', async ({ world }) => {
    const etcd = await Etcd.start(world);
    const before = await etcd.leadership();
    expect(ids((await succeeds(world, 'migrate db --to-class fast --dry-run')).json)).toContain('app-chosen');
    const { replicas } = (await succeeds(world, 'status db --app etcd')).json.statefulSets[0];
    expect(replicas.map(({ role }) => role).sort()).toEqual(['follower', 'follower', 'leader']);
    expect((await world.run('status db --app auto')).stdout).toMatch(
      new RegExp(`ROLE +LAG[^]*${before.leader} +ready +leader`),
    );

    const { json, stderr } = await succeeds(world, MIGRATE);
    expect(json.plan.replicas.at(-1)).toMatchObject({ name: before.leader, role: 'leader' });
    expect(stderr).toMatch(
      new RegExp(`${before.leader}: handing over[^]*${before.leader}: is follower[^]*${before.leader}: down`),
    );
    expect([(await etcd.leadership()).term, await classes(world)]).toEqual([before.term + 1, ['fast', 'fast', 'fast']]);
    await etcd.expectNoWriteLost();
  });

  test('etcd: in a Job, across a fleet, and from an image with no shell', async ({ world }) => {
    const etcd = await Etcd.start(world, { image: 'bare' });
    await world.statefulSet({ name: 'logs', replicas: 1, labels: { tier: 'data' } });
    const before = await etcd.leadership();
    await detach(world, `migrate -l tier=data --to-class fast --app auto ${AGREED}`);
    expect((await ends(world, 0)).output).toContain(`${before.leader}: handing over`);
    expect([(await etcd.leadership()).term, await classes(world)]).toEqual([before.term + 1, Array(4).fill('fast')]);
    await etcd.expectNoWriteLost();
  });

  test('etcd: nothing is stopped while that would cost the quorum', async ({ world }) => {
    const etcd = await Etcd.start(world);
    // A fourth member that never starts: every pod is Ready, and the majority needs all three.
    await etcd.client.writing();
    const add = () => etcd.etcdctl('db-0', 'member', 'add', 'absent', '--peer-urls=http://127.0.0.1:1');
    await until('etcd to take a member', () => add().catch(() => false));
    expect((await refused(world, 'migrate db --to-class fast --app etcd', 'app-health')).message).toContain('3 of 4');
  });
});
