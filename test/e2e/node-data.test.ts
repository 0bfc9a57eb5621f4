// Data that is on one node although no node affinity says so, and what a mover's mount may do to a live volume.
import fs from 'node:fs';
import { expectDone, expectFinding, expectMigrated, GO, moversSeen } from '../support/copying.ts';
import { expect, test, until } from '../support/fixture.ts';
import { claimOn, handMadeClass, volumeCalled } from '../support/hand-made.ts';
import { nodesOf, patchNode } from '../support/placement.ts';
import { AT_EVICTION, ids, killed, paste, refused, succeeds } from '../support/shorthand.ts';
import { startWebhook } from './fixtures/owners/admission.ts';

const TWO_NODES = { a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' } };
const hostPath = (world, folder) => ({
  hostPath: { path: `/srv/${world.namespace}/${folder}`, type: 'DirectoryOrCreate' },
});
const tiedTo = async (world, volume) =>
  (await volumeCalled(world, volume)).spec.nodeAffinity?.required.nodeSelectorTerms[0].matchExpressions[0].values;

async function onHostPath(world, node) {
  const volume = await world.handMadeVolume(hostPath(world, 'db-0'));
  await claimOn(world, 'data-db-0', volume);
  await world.statefulSet({ on: [node], class: world.namespace });
  return volume;
}

test('a hostPath volume with no affinity is a local one', { tags: 'real-nodes' }, async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await handMadeClass(world);
  const old = await onHostPath(world, a1);
  await refused(world, `relocate db --to-node ${a2}`, 'local-volume');
  await refused(world, `evacuate --from-node ${a1}`, 'local-volume');

  const spare = await world.handMadeVolume(hostPath(world, 'spare'));
  world.cordoned.add(a1);
  const { json } = await succeeds(world, `evacuate --from-node ${a1} --to-node ${a2} --allow-copy --yes --settle 0s`);
  await world.uncordon(a1);

  expect(JSON.stringify(json)).toMatch(new RegExp(`Don't remove ${a1} yet[^"]*${old}`));
  expect(JSON.stringify(json)).not.toContain('then removed');
  expect([await nodesOf(world), await tiedTo(world, old), await tiedTo(world, spare)]).toEqual([[a2], [a1], [a2]]);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('a turn that is given up brings its replica back to the node that has its files', async ({ world }) => {
  const { a1 } = await world.nodes(TWO_NODES);
  await onHostPath(world, a1);
  await killed(world, `migrate db --to-class fast ${GO}`, 'after', AT_EVICTION);
  await world.cordon(a1);

  const rollback = world.start(`rollback db ${GO}`);
  await until('a pod that no node takes', () =>
    world.watcher.pods
      .get(`${world.namespace}/db-0`)
      ?.status?.conditions?.some(({ reason }) => reason === 'Unschedulable'),
  );
  await world.uncordon(a1);
  expectDone(await rollback.result);

  expect(await nodesOf(world)).toEqual([a1]);
  await world.expectNoWriteLost();
});

test('with no pod to show where its files are, it is refused until the node is named', async ({ world }) => {
  const { a2 } = await world.nodes(TWO_NODES);
  await onHostPath(world, a2);
  await world.scale(0);

  const { fix } = await refused(world, 'migrate db --to-class fast', 'host-path');
  await paste(world, fix.replace('NODE', a2));
  expectDone(await world.run(`migrate db --to-class fast ${GO}`));

  await world.scale(1);
  await expectMigrated(world, 'fast');
});

test('--discard-writes needs the node of a kept one that was left untied', async ({ world }) => {
  const { a1 } = await world.nodes(TWO_NODES);
  await onHostPath(world, a1);
  expectDone(await world.run(`migrate db --to-class fast --accept host-path ${GO}`));

  await refused(world, 'rollback db --discard-writes --confirm db', 'host-path');
});

test('one that pods on two nodes use is tied to neither', async ({ world }) => {
  const { a1, a2 } = await world.nodes(TWO_NODES);
  await claimOn(
    world,
    'backups',
    await world.handMadeVolume({ ...hostPath(world, 'backups'), accessModes: ['ReadWriteMany'] }),
  );
  const pod = { volumes: [{ name: 'backups', persistentVolumeClaim: { claimName: 'backups' } }] };
  await world.statefulSet({ on: [a1, a2], parallel: true, pod });

  expect((await refused(world, 'migrate db --to-class fast', 'host-path')).message).toContain('pods on');
});

test('one that is vouched to be on every node moves without a copy, and is left untied', async ({ world }) => {
  const { a1, a2 } = await world.nodes(TWO_NODES);
  const volume = await onHostPath(world, a1);
  // The simulated nodes share no folder.
  world.watcher.waive('writes-kept');

  expectDone(await world.run(`relocate db --to-node ${a2} --accept host-path ${GO}`));

  expect([await nodesOf(world), await tiedTo(world, volume), moversSeen(world)]).toEqual([[a2], undefined, []]);
});

test.for([
  ['an emptyDir', { emptyDir: {} }, '/data (emptyDir)'],
  ['an inline hostPath', { hostPath: { path: '/srv/db' } }, '/data (hostPath /srv/db)'],
])('a replica whose data is in %s is not moved unasked', async ([, source, mount], { world }) => {
  const { a1, a2 } = await world.nodes(TWO_NODES);
  const pod = { volumes: [{ name: 'data', ...source }] };
  await world.statefulSet({ on: [a1], pod, spec: { volumeClaimTemplates: [] } });
  const move = `relocate db --to-node ${a2} --allow-copy`;

  expect((await refused(world, move, 'no-persistent-volume')).message).toContain(mount);
  await refused(world, `evacuate --from-node ${a1}`, 'no-persistent-volume');
  expect(ids((await succeeds(world, 'status db')).json)).toContain('no-persistent-volume');
  expect((await world.run(`${move} --accept no-persistent-volume --dry-run`)).stdout).toMatch(
    /can't\s+bring\s+back\s+their\s+files/,
  );

  world.watcher.waive('writes-kept');
  expectDone(await world.run(`${move} --accept no-persistent-volume ${GO}`));
});

test('beside a claim, the mounts that stay behind are named', async ({ world }) => {
  const { a1, a2 } = await world.nodes(TWO_NODES);
  const edit = ({ spec: { template } }) => {
    template.spec.volumes.push(
      { name: 'wal', hostPath: { path: '/srv/wal' } },
      { name: 'zone', hostPath: { path: '/etc/zone' } },
    );
    template.spec.containers[0].volumeMounts.push(
      { name: 'wal', mountPath: '/wal' },
      { name: 'zone', mountPath: '/zone', readOnly: true },
    );
  };
  await world.statefulSet({ on: [a1], edit });

  const { json } = await succeeds(world, `relocate db --to-node ${a2} --dry-run`);

  expect(json.findings.find(({ id }) => id === 'mounts-left-behind')).toMatchObject({
    severity: 'warning',
    message: expect.stringMatching(/: \/scratch \(emptyDir\), \/wal \(hostPath \/srv\/wal\)\.$/),
  });
});

const enforce = (world, node) =>
  patchNode(world, node, { metadata: { labels: { 'eks.amazonaws.com/compute-type': 'auto' } } });

test('where SELinux is enforced and the application has no level, its volume is mounted only once it has stopped', async ({
  world,
}) => {
  const { a1 } = await world.nodes(TWO_NODES);
  await enforce(world, a1);
  await world.statefulSet({ on: [a1] });

  expectFinding(await world.run(`migrate db --to-class fast ${GO}`), 0, 'cold-copy', /SELinux/);

  const events = world.needsSandbox().record(world.namespace);
  const stopped = events.findIndex(({ type, pod }) => type === 'exited' && pod === 'db-0');
  expect(events.findIndex(({ pod }) => pod?.endsWith('-source'))).toBeGreaterThan(stopped);
  expect(stopped).toBeGreaterThan(0);
  await expectMigrated(world, 'fast');
});

test('a warm copy stops if its replica has come to such a node since the plan', async ({ world }) => {
  const { a1 } = await world.nodes(TWO_NODES);
  await world.statefulSet({ on: [a1] });
  await killed(world, `migrate db --to-class fast ${GO}`, 'before', /^POST \S+\/persistentvolumeclaims/);
  await enforce(world, a1);

  expectFinding(await world.run(`resume db ${GO}`), 1, 'mover-relabels');
  expect(moversSeen(world, 'source')).toEqual([]);
});

test("an fsGroup that admission gives the mover doesn't rewrite the live volume", async ({ world }) => {
  await world.statefulSet({ replicas: 1, onStart: 'umask 077; touch /data/key' });
  await using webhook = await startWebhook(world, { pods: true });
  const patch = [{ op: 'add', path: '/spec/securityContext/fsGroup', value: 5000 }];
  webhook.review = ({ kind }) => kind.kind === 'Pod' && { patch };

  await succeeds(world, 'migrate db --to-class fast --prepare --yes');

  expect(moversSeen(world, 'source').map(({ spec }) => spec.securityContext.fsGroup)).toEqual([5000]);
  expect(fs.statSync(`${await world.files('data-db-0')}/key`).mode & 0o777).toBe(0o600);
});
