import fs from 'node:fs';
import { expect, test, until } from '../support/fixture.ts';
import { AGREED, AT_NEW_CLAIM_CREATE, atPhase, classes, succeeds, volumeNameOf } from '../support/shorthand.ts';

// Runs the very commands that the manual gives for recovering with kubectl alone.

const blocks = [...fs.readFileSync('docs/safety.md', 'utf8').matchAll(/```sh\n(.*?)```/gs)].map(([, block]) => block);

async function follow(world, opening: string, env = {}) {
  const block = blocks.find((each) => each.startsWith(opening));
  expect(block, `a block that starts with ${opening}`).toBeDefined();
  const { code, output } = await world.exec(['sh', '-ec', block], { env });
  expect(code, output).toBe(0);
}

async function recoverAfterKill(world, moment) {
  await world.statefulSet({ replicas: 1 });
  const proxy = await world.proxy();
  proxy.kill('before', moment);
  await world.run(`migrate db --to-class fast ${AGREED}`, { via: proxy });
  const held = (await world.pod('db-0')).metadata.uid;

  await follow(world, 'kubectl get lease');
  const { swaps } = JSON.parse(fs.readFileSync(`${world.dir}/journal.json`, 'utf8')).operation.replicas['db-0'];
  const { oldVolume, newVolume } = swaps['data-db-0'];
  const names = { pod: 'db-0', claim: 'data-db-0', old: oldVolume, new: newVolume };
  await follow(world, '# Put a PVC back', names);
  await follow(world, '# Release the pod', names);

  await until('the held pod to go', async () => (await world.pods())[0]?.metadata.uid !== held);
  await world.ready();
  expect(await volumeNameOf(world, 'data-db-0')).toBe(oldVolume);
  await world.expectNoWriteLost();
}

test('with its claim gone, a replica is put back on its old volume, and resume copies afresh', async ({ world }) => {
  await recoverAfterKill(world, AT_NEW_CLAIM_CREATE);

  await succeeds(world, `resume db ${AGREED}`);
  expect(await classes(world)).toEqual(['fast']);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('with its claim on the new volume, a replica is put back, and the journal is dropped', async ({ world }) => {
  await recoverAfterKill(world, atPhase('releasing'));

  await follow(world, 'kubectl delete pod,pvc');
  expect((await succeeds(world, `resume db ${AGREED}`)).json.outcome).toBe('unchanged');
  await world.expectNoWriteLost();
});

// On 1.29 the controller makes the claim again at once, and it gets the copy.
test.skipIf(process.env.STS_SANDBOX_KUBERNETES?.startsWith('1.29'))(
  'a replica that was released onto an empty volume is left there, unless that is accepted',
  async ({ world }) => {
    world.watcher.waive('writes-kept');
    await world.statefulSet({ replicas: 1 });
    const old = await volumeNameOf(world, 'data-db-0');
    const proxy = await world.proxy();
    proxy.kill('before', AT_NEW_CLAIM_CREATE);
    await world.run(`migrate db --to-class fast ${AGREED}`, { via: proxy });
    const ledger = async (volume = 'data-db-0') => fs.readFileSync(`${await world.files(volume)}/ledger`, 'utf8');
    const acknowledged = await ledger((await world.volumes()).find(({ metadata }) => metadata.name === old));
    const copy = (await world.volumes()).find(({ metadata }) => metadata.name !== old).metadata.name;
    await world.api.patch(`/api/v1/persistentvolumes/${copy}`, { spec: { claimRef: { name: 'set-aside' } } });
    await follow(world, '# Release the pod', { pod: 'db-0' });
    await until('an empty volume', async () => (await world.volumes()).length === 3);
    await world.ready();
    const third = await volumeNameOf(world, 'data-db-0');
    expect((await ledger()).startsWith(acknowledged)).toBe(false);

    const { code, json } = await world.run(`rollback db ${AGREED} -o json`, { watchdog: false });
    expect([code, json.failure.id, await volumeNameOf(world, 'data-db-0')]).toEqual([1, 'third-volume', third]);

    await succeeds(world, `rollback db --accept third-volume ${AGREED}`);
    expect((await ledger()).startsWith(acknowledged)).toBe(true);
    const kept = (await world.volumes()).find(({ metadata }) => metadata.name === third);
    expect(kept.spec.persistentVolumeReclaimPolicy).toBe('Retain');
    await world.expectNothingLeft();
  },
);
