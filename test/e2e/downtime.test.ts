import { expectMigrated, FINAL_SIGNAL, moversSeen, remember } from '../support/copying.ts';
import { sh } from '../support/file-tree.ts';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import { attachmentsOf } from '../support/outage.ts';
import { nodesOf, STEERING_POD } from '../support/placement.ts';
import {
  AGREED,
  AT_EVICTION,
  AT_OLD_CLAIM_DELETE,
  atPhase,
  ids,
  succeeds,
  volumeNameOf,
} from '../support/shorthand.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;
const BLOCK = { claim: { volumeMode: 'Block' }, size: '16Mi' };
const WITH_TABLE = { onStart: '[ -e /data/table ] || head -c 8388608 /dev/urandom >/data/table' };
const CHECKPOINT =
  'head -c 8192 /dev/urandom | dd of=/data/table bs=8192 seek=64 conv=notrunc; md5sum /data/table >/data/sum';

test.for(['on one node', 'across zones'])(
  'of a large file, only the block that the shutdown wrote is copied in the outage, %s',
  { tags: 'real-nodes' },
  async (where, { world }) => {
    const { a1 } = await world.nodes();
    await world.statefulSet({ on: [a1], ...WITH_TABLE, onStop: CHECKPOINT });
    const command = `${MIGRATE} ${where === 'across zones' ? '--to-zone zone-b' : ''}`;

    const { json } = await succeeds(world, command);

    expect(json.replicas[0].writtenBytes).toBe(32 * 1024);
    expect(await world.shell('ln -s /data-db-0 /data; md5sum -c /data/sum', { claims: ['data-db-0'] })).toMatch(/OK/);
    await expectMigrated(world, 'fast');
  },
);

test.for(['on one node', 'across zones'])(
  'with --track-writes, the final pass reads only what was written, or says why not, %s',
  { tags: 'real-nodes' },
  async (where, { world, skip }) => {
    if (world.sandbox && where === 'across zones') skip('Simulated nodes have no tracefs, so one case is enough.');
    const { a1 } = await world.nodes();
    await world.statefulSet({ on: [a1], ...WITH_TABLE, onStop: CHECKPOINT });

    const { json } = await succeeds(
      world,
      `${MIGRATE} --track-writes ${where === 'across zones' ? '--to-zone zone-b' : ''}`,
    );

    const [{ readBytes }] = json.replicas;
    expect([readBytes > 2 ** 23, readBytes < 2 ** 18, ids(json).includes('writes-untracked')]).toEqual(
      world.sandbox ? [true, false, true] : [false, true, false],
    );
    const tracker = moversSeen(world, 'source')[0].spec.initContainers.at(-1);
    expect(tracker.volumeMounts.map(({ name }) => name)).toEqual(['tracker', 'tracing']);
    const sums = await world.shell('ln -s /data-db-0 /data; md5sum -c /data/sum', { claims: ['data-db-0'] });
    expect(sums).toMatch(/OK/);
    await expectMigrated(world, 'fast');
  },
);

test('--track-writes is refused in the plan where admission forbids a hostPath', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const labels = { 'pod-security.kubernetes.io/enforce': 'baseline' };
  await world.api.patch(pathOf('namespaces', undefined, world.namespace), { metadata: { labels } });

  const refusal = await until('Pod Security to see the label', async () => {
    const { code, json } = await world.run(`${MIGRATE} --track-writes --dry-run -o json`);
    return code === 3 && json.findings.find(({ id }) => id === 'admission');
  });

  expect(refusal).toMatchObject({
    message: expect.stringMatching(/--track-writes.*hostPath/),
    fix: expect.stringContaining('leave out'),
  });
});

test('a block volume is copied ahead', { tags: 'real-nodes' }, async ({ world }) => {
  const onStart = 'head -c 4194304 /dev/urandom | dd of=/dev/data bs=65536 seek=64 conv=notrunc,fsync';
  await world.statefulSet({ replicas: 1, ...BLOCK, onStart });

  const { json } = await succeeds(world, MIGRATE);

  expect(json.plan.replicas[0].volumes[0].warm).toBe(true);
  expect(json.replicas[0]).toMatchObject({ verifiedBytes: 16 * 2 ** 20, writtenBytes: 32 * 1024 });
  await expectMigrated(world, 'fast');
});

test.for([
  ['no Node.js', 'lab.test/tools:1', /exit code 12\d/],
  ['an old Node.js', 'lab.test/old-node:1', /needs 26.15 or later/],
])('a mover image with %s is refused before any replica stops', async ([, image, said], { world }) => {
  await world.statefulSet({ replicas: 1 });
  const { expectNeverStopped } = await remember(world);
  const { json } = await world.run(`${MIGRATE} --cold --mover-image ${image} -o json`);
  expect(json.failure).toMatchObject({ id: 'mover-image', clusterSaid: expect.stringMatching(said) });
  await expectNeverStopped();
});

test('the disks stay attached through the swap', { tags: 'real-nodes' }, async ({ world }) => {
  const { a1 } = await world.nodes();
  // The shutdown gives the pod that keeps them the time to start, as a real application's does.
  await world.statefulSet({ on: [a1], volumes: { data: {}, logs: {} }, onStop: 'sleep 2' });
  const via = await world.proxy();
  let before;
  via.pause('before', AT_EVICTION, async () => (before = await attachmentsOf(world)));
  // Long enough for the controller to detach whatever no pod wants.
  via.pause(
    'before',
    AT_OLD_CLAIM_DELETE,
    () => new Promise((done) => setTimeout(done, world.sandbox ? 2000 : 25_000)),
  );

  await succeeds(world, `${MIGRATE} --volume data`, { via });

  const after = await attachmentsOf(world);
  for (const claim of ['data-db-0', 'logs-db-0']) {
    const volume = await volumeNameOf(world, claim);
    expect([claim, after[volume]]).toEqual([claim, before[volume] ?? 'an attachment']);
  }
  expect(moversSeen(world, 'keeper')[0].spec.containers[0].volumeMounts).toBeUndefined();
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

function preferring(node) {
  const preference = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }] };
  return {
    affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] } },
  };
}

test('a replica comes back on its node, although the scheduler prefers another', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1], pod: preferring(a2) });
  await succeeds(world, MIGRATE);
  expect(await nodesOf(world)).toEqual([a1]);
  await expectMigrated(world, 'fast');
});

test('a replica that we may not steer lands elsewhere, and its new disk is let go for that at once', async ({
  world,
}) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1], pod: preferring(a2) });
  const via = await world.proxy();
  via.reject(STEERING_POD, 403, Infinity);
  // The controller's own sweep comes once a minute.
  await succeeds(world, 'migrate db --to-class fast --yes --settle 0s --timeout 20s', { via });
  expect(await nodesOf(world)).toEqual([a2]);
  await expectMigrated(world, 'fast');
});

test('the estimate counts an attach that falls in the outage, and the latency of the link', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1], class: await world.storageClass({ attachSeconds: '6' }) });
  const expected = async (command, via?) => {
    const { json } = await succeeds(world, `${command} --max-downtime 0s ${AGREED}`, { via });
    await succeeds(world, 'abandon db --yes');
    return json.replicas[0].expectedDowntimeSeconds;
  };

  const moving = await expected(`relocate db --to-node ${a2}`);
  expect(moving.low).toBeGreaterThan(2 * 5);
  expect(moving.high / moving.low).toBeLessThanOrEqual(3.001);

  const distant = await world.proxy();
  distant.delay(400);
  expect((await expected(`relocate db --to-node ${a2}`, distant)).low).toBeGreaterThan(2 * 5 + 14 * 0.4);
});

test('--max-downtime brings a replica back from a final pass that outlasts it', async ({ world }) => {
  const { a1 } = await world.nodes();
  await world.statefulSet({ on: [a1] });
  const { expectOnOldVolume } = await remember(world);
  const via = await world.proxy();
  // The mover never hears its order.
  via.reject(FINAL_SIGNAL, 409, Infinity);

  const { json } = await succeeds(world, `${MIGRATE} --max-downtime 25s`, { via });

  expect([json.outcome, json.replicas[0].state, await nodesOf(world)]).toEqual(['waiting', 'prepared', [a1]]);
  expect(json.replicas[0].downtimeSeconds).toBeGreaterThan(0);
  expect(json.next[0].why).toMatch(
    /went back to its old volume to stay within --max-downtime 25s: its final copy had not ended/,
  );
  await expectOnOldVolume();
  expect(ids((await succeeds(world, 'status db')).json)).not.toContain('preparation-lost');

  await succeeds(world, `resume db ${AGREED}`);
  await expectMigrated(world, 'fast');
});

test('--max-downtime gives up as soon as the final listing shows too much', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const files = await world.files('data-db-0');
  const via = await world.proxy();
  via.pause('before', FINAL_SIGNAL, () => sh(files, 'mkdir many; cd many; seq 40000 | xargs touch'));
  via.pause('before', atPhase('restoring'), () => sh(files, 'rm -r many'));

  const { json } = await succeeds(world, `${MIGRATE} --max-downtime 40s`, { via });

  expect([json.outcome, (await world.claim('data-db-0')).spec.storageClassName]).toEqual(['waiting', 'standard']);
  expect(json.next[0].why).toMatch(/could not have ended before/);
});

test('resume looks at its limits first, and catches up only the replica whose turn is next', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  await succeeds(world, `migrate db --to-class fast --prepare ${AGREED}`);
  const catchUps = async (flags) => {
    const via = await world.proxy();
    const { json } = await succeeds(world, `resume db ${flags} ${AGREED}`, { via });
    const steps = via.writes.flatMap(({ path, body }) =>
      /"catch-up /.test(body) ? `catch up ${/db-\d/.exec(path)}` : (/db-\d(?=\/eviction)/.exec(path) ?? []),
    );
    return [json.outcome, steps];
  };

  expect(await catchUps('--deadline 2020-01-01T00:00:00Z')).toEqual(['waiting', []]);
  expect(await catchUps('--max-downtime 100ms')).toEqual(['waiting', []]);
  expect(await catchUps('')).toEqual(['done', ['catch up db-1', 'db-1', 'catch up db-0', 'db-0']]);
});

test('the plan says what it knows and what it does not, and the summary has the promise', async ({ world }) => {
  await world.statefulSet({ replicas: 1, size: '100Gi' });
  const plan = (await world.run('migrate db --to-class fast --dry-run')).output.replace(/\s+/g, ' ');
  expect(plan).toMatch(/Data up to 100 GiB; how much is in use isn't known yet Duration about 1\dm\d+s, if a disk is/);
  expect(plan).toMatch(
    /Downtime \S+ to \S+ a replica, plus what isn't known yet: the final copy of the files that change/,
  );
  expect(plan).toMatch(/may be down for 13m.*--switchover.*--strategy rebuild.*--to-attributes-class/);

  await succeeds(world, `migrate db --to-class fast --prepare ${AGREED}`);
  const { json } = await succeeds(world, 'resume db --dry-run');
  expect(json.plan.forecast).toMatchObject({ dataIsCapacity: false, unknown: [] });
  expect(json.plan.forecast.dataBytes).toBeLessThan(2 ** 20);
  expect(ids(json)).not.toContain('long-outage');

  expect((await world.run(`resume db ${AGREED}`)).output).toMatch(/db-0 +[\d.]+s, promised [\d.]+s to [\d.]+s/);
});
