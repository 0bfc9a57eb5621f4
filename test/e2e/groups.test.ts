// One database in several StatefulSets, and what a run checks when nobody names a profile.
import fs from 'node:fs';
import path from 'node:path';
import { until } from '../../scripts/sandbox/until.ts';
import { expect, test } from '../support/fixture.ts';
import { stopsAmong } from '../support/group.ts';
import { isServing } from '../support/rules.ts';
import { detach, ends } from '../support/runner.ts';
import { AGREED, AT_EVICTION, atPhase, classes, ids, killed, refused, succeeds } from '../support/shorthand.ts';

const migrate = (target) => `migrate ${target} --to-class fast`;
const PAIR = ['db-a-0', 'db-b-0'];

const pair = (world, options = { spec: { serviceName: 'db' } }) =>
  Promise.all(['db-a', 'db-b'].map((name) => world.statefulSet({ name, replicas: 1, ...options })));

test('with one StatefulSet for each zone, the member that is down goes first, and no other stops without --accept', async ({
  world,
}) => {
  const readinessProbe = {
    exec: { command: ['test', '!', '-e', '/data/sick'] },
    periodSeconds: 1,
    failureThreshold: 1,
  };
  const options = { replicas: 1, labels: { ring: 'db' }, container: { readinessProbe } };
  // It exits at each start after the first, so that the run doesn't wait for it to become Ready.
  const onStart = '[ ! -e /data/sick ] || exit 1';
  await Promise.all(['db-a', 'db-b', 'db-c'].map((name) => world.statefulSet({ name, ...options, onStart })));
  const members = [...PAIR, 'db-c-0'];
  fs.writeFileSync(path.join(await world.files('data-db-c-0'), 'sick'), '');
  await until('db-c-0 to be unready', async () => !isServing(await world.pod('db-c-0')));

  expect((await refused(world, `${migrate('db-a')} --group ring=db`, 'unready-member')).message).toContain('db-c-0');
  const run = world.start(`${migrate('-l ring=db')} ${AGREED}`);
  await run.printed(/db-a-0: waiting .*db-c-0 to be Ready/);
  run.signal('SIGINT');

  const { code, output } = await run.result;
  expect([code, await stopsAmong(world, members)], output).toEqual([130, ['db-c-0']]);
  expect(output).toMatch(/db-a, db-b, db-c count as one database/);
  expect(output).toMatch(/still isn't: \w+/);
  await succeeds(world, `resume db-a --accept unready-member ${AGREED}`);
  expect(await stopsAmong(world, members)).toEqual(['db-c-0', 'db-a-0 without db-c-0']);
});

test('of two runs that are about to stop two members at the same moment, one waits for the other', async ({
  world,
}) => {
  await pair(world);
  const arrivals = [Promise.withResolvers(), Promise.withResolvers()];

  const results = await Promise.all(
    ['db-a', 'db-b'].map(async (name, index) => {
      const via = await world.proxy();
      // Each has found the other member Ready, and has yet to say that it will stop its own.
      via.pause('before', atPhase('stopping'), () => {
        arrivals[index].resolve();
        return Promise.all(arrivals.map(({ promise }) => promise));
      });
      return succeeds(world, `${migrate(name)} ${AGREED} --request-timeout 5m`, { via, watchdog: false });
    }),
  );

  expect((await stopsAmong(world, PAIR)).sort()).toEqual(PAIR);
  expect(results.map(({ json }) => json.plan.group)).toEqual([['db-b'], ['db-a']]);
  expect(ids(results[0].json)).toEqual(expect.arrayContaining(['group', 'readiness-only']));
  expect(ids(results[0].json)).not.toContain('single-replica');
  await world.expectNoWriteLost();
});

test('a detached run waits for the turn of a killed run, whose pod is still Ready', async ({ world }) => {
  // Only the first run is told of the group.
  await pair(world, { labels: { ring: 'db' } });
  await killed(world, `${migrate('db-a')} --group ring=db ${AGREED}`, 'before', AT_EVICTION);

  await detach(world, `${migrate('db-b')} ${AGREED}`);
  await world.start('status db-b --watch').printed(/the turn of db-a-0, in another run, to end/);
  expect(await stopsAmong(world, PAIR)).toEqual([]);
  await succeeds(world, `resume db-a ${AGREED}`);

  await ends(world, 0, 'db-b');
  expect([(await stopsAmong(world, PAIR)).sort(), await classes(world)]).toEqual([PAIR, ['fast', 'fast']]);
  await world.expectNoWriteLost();
});

test('a Job takes the leader last, even if another pod was the leader in the plan', async ({ world }) => {
  await pair(world, { labels: { ring: 'db' } });
  const lead = (pod, role) => world.api.patch(world.path('pods', pod), { metadata: { labels: { role } } });
  await lead('db-b-0', 'leader');
  const via = await world.proxy();
  via.pause('before', /^POST \S+\/jobs\b/, () => Promise.all([lead('db-a-0', 'leader'), lead('db-b-0', null)]));

  await detach(world, `${migrate('-l ring=db')} --leader-selector role=leader ${AGREED}`, { via });

  await ends(world, 0, 'db-a');
  expect(await stopsAmong(world, PAIR)).toEqual(['db-b-0', 'db-a-0']);
});

test("StatefulSets that the database says are separate are no group, and the leader's goes last", async ({ world }) => {
  const answers = { a: 'leader=yes cluster=1', b: 'leader=no cluster=1', c: 'leader=yes cluster=2' };
  await Promise.all(
    Object.entries(answers).map(([name, answer]) =>
      world.statefulSet({
        name,
        replicas: 1,
        labels: { tier: 'db' },
        container: { env: [{ name: 'ANSWER', value: answer }] },
      }),
    ),
  );
  const file = path.join(world.dir, 'ledger.yaml');
  fs.writeFileSync(file, 'name: ledger\nhasLeader: true\nstate: printf "%s\\n" healthy=yes $ANSWER\n');

  const { json } = await succeeds(world, `${migrate('-l tier=db')} --app-file ${file} --dry-run`);

  expect(json.statefulSets.map(({ name, plan }) => [name, plan.group])).toEqual([
    ['b', ['a']],
    ['a', ['b']],
    ['c', undefined],
  ]);
  const forced = await refused(world, `${migrate('a')} --app-file ${file} --group tier=db`, 'app-health');
  expect(forced.message).toContain('a-0, c-0 each claim to be the leader');
});

test("a database that can't be asked is refused unless it is alone, and a plan that stops no pod asks nothing", async ({
  world,
}) => {
  // PostgreSQL's image, with no server.
  await world.statefulSet({
    replicas: 2,
    parallel: true,
    container: { image: 'lab.test/postgres:1', command: ['sleep', 'infinity'], name: 'postgres' },
    pod: { terminationGracePeriodSeconds: 1 },
  });
  const foundWith = async (flags, options) =>
    ids((await succeeds(world, `${migrate('db')} ${flags} --dry-run`, options)).json);
  const as = await world.user([
    {
      apiGroups: ['apps', 'policy', 'storage.k8s.io', 'coordination.k8s.io', 'networking.k8s.io'],
      resources: ['*'],
      verbs: ['*'],
    },
    {
      apiGroups: [''],
      resources:
        'pods pods/eviction pods/log persistentvolumeclaims persistentvolumes nodes configmaps secrets events'.split(
          ' ',
        ),
      verbs: ['*'],
    },
  ]);

  expect((await refused(world, migrate('db'), 'ready-not-enough')).message).toMatch(/postgres got no answer from db-0/);
  expect((await refused(world, migrate('db'), 'ready-not-enough', { as })).fix).toContain('sts-storage-exec');
  expect(await foundWith('--app none', { as })).toContain('app-suggested');
  expect(ids((await succeeds(world, 'resize db --size 128Mi --dry-run')).json)).not.toContain('ready-not-enough');
  await world.scale(1);
  expect(await foundWith('', { as })).not.toContain('ready-not-enough');
});
