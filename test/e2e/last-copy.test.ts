// What `cleanup`, `--discard-writes` and `resume` take for granted about the past.
import fs from 'node:fs';
import { expectDone, expectFinding, GO } from '../support/copying.ts';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import { ids, refused, succeeds } from '../support/shorthand.ts';

const CLEANUP = 'cleanup db --confirm db';

async function makeAnew(world, options) {
  world.watcher.waive('volumes-kept', 'writes-kept', 'one-down');
  await world.api.delete(world.path('statefulsets', 'db'));
  for (const { metadata } of await world.claims())
    await world.api.delete(world.path('persistentvolumeclaims', metadata.name));
  await until('the claims to go', async () => (await world.claims()).length + (await world.pods()).length === 0);
  await world.statefulSet({ class: 'fast', ...options });
}

test('once the StatefulSet and its claims are made anew, the kept volumes may be the last copy', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  const files = await Promise.all(['data-db-0', 'data-db-1'].map((claim) => world.files(claim)));
  expectDone(await world.run(`migrate db --to-class fast ${GO}`));
  await makeAnew(world, { replicas: 1 });

  const status = await succeeds(world, 'status db');
  expect(ids(status.json)).toContain('last-copy');
  expect(status.stdout).not.toContain('cleanup');
  await refused(world, CLEANUP, 'last-copy');
  await refused(world, `${CLEANUP} --leftovers`, 'last-copy');
  expect(files.map((each) => fs.existsSync(`${each}/ledger`))).toEqual([true, true]);

  expectFinding(await world.run(`${CLEANUP} --accept last-copy --yes -o json`), 0, 'last-copy');
  expect(files.filter((each) => fs.existsSync(each))).toEqual([]);
});

test.for(['marks', 'journal'])(
  'a chain of kept volumes goes as a matter of course, by its %s alone',
  async (evidence, { world }) => {
    await world.statefulSet({ replicas: 1 });
    for (const to of ['fast', 'standard']) expectDone(await world.run(`migrate db --to-class ${to} ${GO}`));
    if (evidence === 'marks') await world.api.delete(world.path('configmaps', 'sts-storage-db'));
    for (const { metadata } of evidence === 'journal' ? await world.volumes() : []) {
      const unmarked = { metadata: { annotations: { 'sts-storage/successor': null } } };
      await world.api.patch(pathOf('persistentvolumes', undefined, metadata.name), unmarked);
    }

    expect(ids((await succeeds(world, 'status db')).json)).not.toContain('last-copy');
    await succeeds(world, `${CLEANUP} --yes`);

    expect(await world.volumes()).toHaveLength(1);
    await world.expectNoWriteLost();
  },
);

test('a leftover goes with what its replica had before', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  expectDone(await world.run(`migrate db --to-class fast --replica 1 ${GO}`));
  await world.scale(1);

  await succeeds(world, `${CLEANUP} --leftovers --yes`);

  expect(await world.volumes()).toHaveLength(1);
});

test("--discard-writes shows each replica's moment, and fails if no leader is left", async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  const began = Date.now();
  expectDone(await world.run(`migrate db --to-class fast ${GO}`));
  // The label goes with the pod, as the role of a primary that comes back as a standby does.
  await world.api.patch(world.path('pods', 'db-1'), { metadata: { labels: { role: 'leader' } } });
  world.watcher.waive('writes-kept');
  const rollback = 'rollback db --discard-writes --confirm db --leader-selector role=leader';

  const { json } = await succeeds(world, `${rollback} --dry-run`);
  const { message } = json.findings.find(({ id }) => id === 'writes-discarded');
  const [first, second] = [1, 0].map((ordinal) =>
    Date.parse(new RegExp(`db-${ordinal} returns to (\\S+)`).exec(message)[1]),
  );
  expect([began < first, first < second, ids(json).includes('moments-differ')]).toEqual([true, true, true]);

  expectFinding(await world.run(`${rollback} --timeout 30s ${GO}`), 1, 'no-leader', /matches no replica/);
  expect(ids((await succeeds(world, 'status db')).json)).not.toContain('operation-unfinished');
  await world.expectNothingLeft();
});

test('resume shows every override that it inherits', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  await succeeds(world, 'migrate db --to-class fast --prepare --yes');
  const path = world.path('configmaps', 'sts-storage-db');
  const journal = JSON.parse((await world.api.get(path)).data['journal.json']);
  Object.assign(journal.operation.settings, {
    accept: ['third-volume', 'volume-root-differs'],
    settleSeconds: 0,
    pauseOwner: true,
  });
  journal.operation.plan.replicas[0].volumes[0].action = 'rebuild';
  await world.api.patch(path, { data: { 'journal.json': JSON.stringify(journal) } });

  const { stdout } = await world.run('resume db --dry-run');

  const plan = stdout.replace(/\s+/g, ' ');
  expect(plan).toContain('--accept third-volume --accept volume-root-differs --pause-owner --settle 0s');
  expect(plan).toContain('start db-0 on an EMPTY volume');
});
