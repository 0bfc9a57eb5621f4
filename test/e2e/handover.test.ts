// What someone sees who didn't start the operation.
import { loadAll } from 'js-yaml';
import { expect, test, until } from '../support/fixture.ts';
import { detach, ends } from '../support/runner.ts';
import { AGREED, AT_EVICTION, classes, ids, killed, podUids, succeeds } from '../support/shorthand.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;

test('status, the pod and each plan say that a replica is held, and what brings it back', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  await killed(world, MIGRATE, 'after', AT_EVICTION);
  // As if the lock had run out.
  await world.api.patch(`/apis/coordination.k8s.io/v1/namespaces/${world.namespace}/leases/sts-storage-db`, {
    spec: { renewTime: '2020-01-01T00:00:00.000000Z' },
  });

  const commands = ['status db', 'status', ...['resume', 'rollback', 'abandon'].map((verb) => `${verb} db --dry-run`)];
  const [status, list, resume, rollback, abandon] = (await Promise.all(commands.map((each) => world.run(each)))).map(
    ({ output }) => output,
  );

  for (const text of [status, list])
    expect(text).toMatch(/^✖ \S*db-1 has been down since \S+Z \(.+\)\. Nothing will bring it back/);
  expect(status).toMatch(/migrate +unfinished.*\n +Change +data: standard → fast, 64Mi/);
  expect(status).not.toContain('db-1 is stopping');
  for (const plan of [resume, rollback, abandon]) expect(plan).toMatch(/Down now +db-1, since \S+Z .*held/);
  expect(resume).toMatch(/First +db-1: finish its turn, and start it/);
  for (const plan of [rollback, abandon]) expect(plan).toMatch(/First +db-1: start it on the PVs that it had before/);
  expect(rollback).toMatch(/1\. db-1 .*: start it on the PVs/);
  const { stdout: described } = await world.exec('kubectl describe pod db-1');
  expect(described).toContain(`kubectl sts-storage resume db -n ${world.namespace}`);
});

test('a pod that is held and never stopped loses its note with the hold', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const before = await podUids(world);
  await killed(world, MIGRATE, 'before', AT_EVICTION);
  expect((await world.pod('db-0')).metadata.annotations).toHaveProperty(['sts-storage/held']);

  await succeeds(world, 'abandon db --yes');

  expect(await podUids(world)).toEqual(before);
  await world.expectNothingLeft();
});

test('a change window shows for every StatefulSet of a run, and resume asks before it opens', async ({ world }) => {
  const labels = { tier: 'db' };
  await Promise.all(['a', 'b'].map((name) => world.statefulSet({ name, replicas: 1, labels })));
  const window = { startAt: '2099-01-01T22:00:00Z', deadline: '2099-01-01T23:00:00Z' };
  const text = `from ${window.startAt} until ${window.deadline}`;
  const flags = `--start-at ${window.startAt} --deadline ${window.deadline}`;
  const { stdout: plan } = await world.run(`migrate -l tier=db --to-class fast --detach ${flags} ${AGREED}`);
  expect(plan).toMatch(new RegExp(`Window +${text}`));
  const statusOf = async (name) => (await succeeds(world, `status ${name}`)).json;
  await until('b to be copied ahead', async () => {
    const report = await world.api.find(world.path('configmaps', 'sts-storage.trail.b'));
    return report?.data['trail.json'].includes('"waiting"');
  });
  await until('b to be queued again', async () => ids(await statusOf('b')).includes('operation-scheduled'));

  const { stdout: status } = await world.run('status b');
  expect([status.includes(text), status.includes('resume')], status).toEqual([true, false]);
  expect((await statusOf('a')).statefulSets[0].operation.window).toEqual(window);
  expect((await world.run('history a')).stdout).toContain(text);
  expect((await succeeds(world, 'history b')).json.entries).toMatchObject([{ outcome: 'queued', window }]);

  const early = await world.run('resume b --yes -o json');
  expect([early.code, ids(early.json)], early.output).toEqual([2, expect.arrayContaining(['before-window'])]);

  await succeeds(world, 'stop a');
  expect((await statusOf('b')).findings[0].fix).toContain(`resume b --detach ${flags}`);
  await succeeds(world, `resume b --confirm b ${AGREED}`);
  expect((await world.claim('data-b-0')).spec.storageClassName).toBe('fast');
});

test('a StatefulSet that a scheduled run has not touched yet is shown as queued', async ({ world }) => {
  await Promise.all(['a', 'b'].map((name) => world.statefulSet({ name, replicas: 1, labels: { tier: 'db' } })));
  await detach(world, `resize -l tier=db --size 128Mi --start-at 2099-01-01T22:00Z ${AGREED}`);

  expect((await world.run('status b')).stdout).toMatch(
    /resize +queued\n +Change +data: 64Mi → 128Mi\n +Window +from 2099/,
  );
  expect((await world.run('history b')).stdout).toMatch(/resize: queued[^]*Window +from 2099/);

  await succeeds(world, 'stop b');
  expect(ids((await succeeds(world, 'status b')).json)).not.toContain('operation-scheduled');
});

async function applyReviewed(world, meanwhile) {
  const { stdout } = await world.run(`${MIGRATE} --detach --dry-run -o manifests`);
  await meanwhile?.();
  expect((await world.exec(['kubectl', 'create', '-f', '-'], { input: stdout })).stderr).toBe('');
  await until('the runner to report', () => world.api.find(world.path('configmaps', 'sts-storage.progress.db')));
  return stdout;
}

test('printed manifests begin with their plan, and do nothing after a scale-up', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const [before] = await podUids(world);

  const file = await applyReviewed(world, () => world.scale(2));

  expect(file).toMatch(/^# Plan: migrate \S+\/db\n(#.*\n)*# +Restarts +1\n/);
  expect(loadAll(file).at(-1).kind).toBe('Job');
  expect((await ends(world, 3)).output).toContain('reviewed with 1 restart, and would now have to change db-1');
  expect([await classes(world), (await podUids(world))[0]]).toEqual([['standard', 'standard'], before]);
});

test('printed manifests leave alone a replica that appears during their run', async ({ world }) => {
  // The test holds the old pod, so that the run is surely still under way at the scale-up.
  await world.statefulSet({ replicas: 1, parallel: true });
  const pod = world.path('pods', 'db-0');
  await world.api.patchStrategically(pod, { metadata: { finalizers: ['test/hold'] } });
  await applyReviewed(world);
  await until('db-0 to be stopped', async () => (await world.pod('db-0')).metadata.deletionTimestamp, 180);
  await until(
    'its turn to be nearly over',
    async () => (await world.pod('db-0')).metadata.finalizers.length === 1,
    180,
  );
  await world.api.patch(world.path('statefulsets', 'db'), { spec: { replicas: 2 } });
  await until('the new PVC', () => world.api.find(world.path('persistentvolumeclaims', 'data-db-1')));
  await world.api.patch(pod, { metadata: { finalizers: null } });

  expect((await ends(world, 1)).output).toContain('would now have to change db-1');
  expect(await classes(world)).toEqual(['fast', 'standard']);
});

test('during a turn, status says that the run is alive and has a watchdog', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const via = await world.proxy();
  let down;
  via.pause('after', AT_EVICTION, async () => {
    // On a busy machine, a Lease may be renewed late.
    const isWatched = async () =>
      (down = (await succeeds(world, 'status db')).json.statefulSets[0].down)?.[0].hasWatchdog;
    await until('status to see the watchdog', isWatched, 20);
  });

  await succeeds(world, MIGRATE, { via });

  expect(down).toMatchObject([{ name: 'db-0', broughtBackBy: 'run', hasWatchdog: true }]);
});
