import { expect, test } from '../support/fixture.ts';
import { AGREED, AT_NEW_CLAIM_CREATE, ids, killed, refused, succeeds, templateOf } from '../support/shorthand.ts';

const MANY = { accessModes: ['ReadWriteMany'] };
const TO_DISKS = 'migrate db --to-class fast --access-mode ReadWriteOnce';

async function expectModes(world, wanted, inTemplate = wanted[0]) {
  await world.ready();
  const claims = await world.claims();
  const volumes = await Promise.all(claims.map(({ metadata }) => world.volume(metadata.name)));
  for (const objects of [claims, volumes]) expect(objects.flatMap(({ spec }) => spec.accessModes)).toEqual(wanted);
  expect((await templateOf(world)).accessModes).toEqual([inTemplate]);
  await world.expectNothingLeft();
}

test('ReadWriteMany claims on NFS go to a class of disks', async ({ world }) => {
  for (const folder of [0, 1]) {
    await world.handMadeVolume({ ...MANY, nfs: { server: 'nfs.example.test', path: `/${world.namespace}/${folder}` } });
  }
  await world.statefulSet({ replicas: 2, parallel: true, class: world.namespace, claim: MANY });
  const { json } = await succeeds(world, 'migrate db --to-class fast --dry-run');
  expect(json.findings.find(({ id }) => id === 'access-mode')).toMatchObject({
    message: expect.stringContaining('would be ReadWriteMany'),
    fix: expect.stringContaining('--access-mode ReadWriteOnce'),
  });
  expect((await world.run(`${TO_DISKS} --dry-run`)).output).toMatch(/ReadWriteMany\s+→\s+ReadWriteOnce/);

  const done = await succeeds(world, `${TO_DISKS} ${AGREED}`);
  expect(ids(done.json)).not.toContain('access-mode');
  expect(done.json.plan.templates).toMatchObject([{ from: MANY, to: { accessModes: ['ReadWriteOnce'] } }]);
  await expectModes(world, ['ReadWriteOnce', 'ReadWriteOnce']);
  expect((await succeeds(world, `${TO_DISKS} ${AGREED}`)).json.outcome).toBe('unchanged');
  await world.scale(3);
  await world.expectNoWriteLost();

  await world.scale(2);
  world.watcher.waive('writes-kept');
  await succeeds(world, `rollback db --discard-writes --confirm db ${AGREED}`);
  await expectModes(world, ['ReadWriteMany', 'ReadWriteMany', 'ReadWriteOnce']);
});

test('a rollback copies back to the former access mode', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  await succeeds(world, `migrate db --to-class shared --access-mode ReadWriteMany ${AGREED}`);
  await expectModes(world, ['ReadWriteMany']);
  await succeeds(world, `rollback db ${AGREED}`);
  await expectModes(world, ['ReadWriteOnce']);
  await world.expectNoWriteLost();
});

test('a swap that is given up leaves the claim in its former access mode', async ({ world }) => {
  await world.statefulSet({ replicas: 1, class: 'shared', claim: MANY });
  await killed(world, `${TO_DISKS} ${AGREED}`, 'after', AT_NEW_CLAIM_CREATE);
  await succeeds(world, 'abandon db --yes');
  await expectModes(world, ['ReadWriteMany']);
  await world.expectNoWriteLost();
});

test('alone, it copies within the class, and the template follows the last replica', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  const migrate = `migrate db --access-mode ReadWriteOncePod ${AGREED}`;
  await succeeds(world, `${migrate} --replica 0`);
  await expectModes(world, ['ReadWriteOncePod', 'ReadWriteOnce'], 'ReadWriteOnce');
  const { findings } = (await succeeds(world, 'status db')).json;
  expect(findings.find(({ id }) => id === 'claim-differs').fix).toContain('--access-mode ReadWriteOncePod');

  await succeeds(world, `${migrate} --replica 1 --strategy snapshot`);
  await expectModes(world, ['ReadWriteOncePod', 'ReadWriteOncePod']);
  await world.expectNoWriteLost();
});

test('a rebuild makes its empty volumes in the new access mode', async ({ world }) => {
  world.watcher.waive('writes-kept');
  await world.statefulSet({ parallel: true, class: 'shared', claim: MANY });
  await succeeds(world, `${TO_DISKS} --strategy rebuild --gate true --accept lost-found --confirm db ${AGREED}`);
  await expectModes(world, ['ReadWriteOnce', 'ReadWriteOnce', 'ReadWriteOnce']);
});

test('a mode that cannot be had is refused before any change', async ({ world }) => {
  await world.statefulSet({ replicas: 1, class: 'shared', claim: MANY });
  const ebs = await world.storageClass({}, { provisioner: 'ebs.csi.aws.com' });
  const { fix } = await refused(world, `migrate db --to-class ${ebs}`, 'access-mode');
  expect(fix).toContain('--access-mode ReadWriteOnce');

  for (const [flags, said] of [
    ['--access-mode ReadOnlyMany', "can't be ReadOnlyMany"],
    ['--access-mode readwriteonce', 'ReadWriteOnce'],
    ['--access-mode ReadWriteOnce --to-attributes-class gold', 'needs new volumes'],
  ]) {
    const { code, output } = await world.run(`migrate db ${flags} --yes`);
    expect([code, output]).toEqual([2, expect.stringContaining(said)]);
  }
});
