import { ROLES } from '../../scripts/generate/roles.ts';
import { makeBusy } from '../support/busy-nodes.ts';
import { moversSeen } from '../support/copying.ts';
import { expect, test, until } from '../support/fixture.ts';
import { CORDON, isCordoned, isRefused, nodesOf, NOW, said, STEERING_POD, succeeds } from '../support/placement.ts';
import { atPhase, killed, paste } from '../support/shorthand.ts';

const UNCORDON = /^PATCH \S*\/nodes\/.*unschedulable","value":false/;

const inOneZone = (count: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`a${index + 1}`, { zone: 'zone-a' }]));

const nodeWrites = (via) => via.writes.filter(({ path }) => path.includes('/nodes/'));
const steeringSeen = (world) => moversSeen(world, 'steering');

/** A user with the migrate role, less some verbs on some resources. */
const userWithout = (world, denied: Record<string, string>) =>
  world.user(
    ROLES.migrate.grants.flatMap(({ group, resource, verbs }) => {
      const left = verbs.filter((verb) => denied[resource] !== verb);
      return left.length > 0 ? { apiGroups: [group], resources: [resource], verbs: left } : [];
    }),
  );

test('a plain migrate names the one node that it edits, and touches no other', async ({ world }) => {
  const { a1 } = await world.nodes(inOneZone(5));
  await world.statefulSet({ on: [a1] });
  await makeBusy(world, a1);
  const plan = await world.run('migrate db --to-class fast --dry-run');
  expect(plan.stdout).toMatch(new RegExp(`Nodes +${a1}: annotated so that autoscalers`));
  const via = await world.proxy();

  const { json } = await succeeds(world, 'migrate db --to-class fast', { via });

  expect([json.plan.nodes, await nodesOf(world)]).toEqual([{ cordoned: [], annotated: [a1] }, [a1]]);
  expect(nodeWrites(via).filter(({ path, body }) => !path.includes(a1) || body.includes('"spec"'))).toEqual([]);
  expect(steeringSeen(world).map(({ spec }) => spec.nodeName)).toEqual([a1]);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('a move to a busy node needs no permission to edit nodes, and other pods still go anywhere', async ({ world }) => {
  const { a1, a2, a3 } = await world.nodes(inOneZone(3));
  await world.statefulSet({ on: [a1] });
  await makeBusy(world, a2);
  const via = await world.proxy();
  via.pause('before', /eviction/, async () => {
    const nodeSelector = { 'kubernetes.io/hostname': a3 };
    expect(await world.shell('echo scheduled', { nodeSelector })).toBe('scheduled\n');
  });

  await succeeds(world, `relocate db --to-node ${a2}`, { via, as: await userWithout(world, { nodes: 'patch' }) });

  expect([await nodesOf(world), world.watcher.ledgerRuns().length]).toEqual([[a2], 2]);
  const order = via.writes.map(({ method, path, body }) => `${method} ${path} ${body}`);
  expect(order.findLastIndex((each) => STEERING_POD.test(each))).toBeLessThan(
    order.findIndex((each) => each.includes('/eviction')),
  );
  await world.expectNothingLeft();
});

test('among many nodes, one pod holds the scheduler off while the replica is bound', async ({ world }) => {
  const { a1, a2 } = await world.nodes(inOneZone(11));
  await world.statefulSet({ on: [a1] });
  await makeBusy(world, a2);
  const as = await userWithout(world, { 'pods/binding': 'create' });
  const weak = await world.run(`relocate db --to-node ${a2} --dry-run -o json`, { as });
  expect(said(weak, 'weak-steering')).toContain('pods/binding');

  await succeeds(world, `relocate db --to-node ${a2}`);

  expect([await nodesOf(world), world.watcher.ledgerRuns().length]).toEqual([[a2], 2]);
  expect(steeringSeen(world).map(({ spec }) => spec.nodeName)).toEqual([a2]);
  await world.expectNothingLeft();
});

test('a pod that blocks the scheduler expires if the plugin is killed, and resume starts the replica', async ({
  world,
}) => {
  const { a1, a2 } = await world.nodes(inOneZone(11));
  await world.statefulSet({ on: [a1] });
  const via = await world.proxy();
  via.kill('before', /\/binding/);
  await world.run(`relocate db --to-node ${a2} ${NOW}`, { via });

  const [{ metadata }] = steeringSeen(world);
  await until('the steering pod to end', () => {
    const pod = world.watcher.pods.get(`${world.namespace}/${metadata.name}`);
    return !pod || /Succeeded|Failed/.test(pod.status.phase);
  });
  await succeeds(world, 'resume db');

  expect(await nodesOf(world)).toEqual([a2]);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('the watchdog starts a replica that a killed run had yet to bind', async ({ world }) => {
  const { a1, a2 } = await world.nodes(inOneZone(11));
  await world.statefulSet({ on: [a1] });
  const via = await world.proxy();
  via.kill('before', /\/binding/);
  await world.run(`relocate db --to-node ${a2} ${NOW}`, { via, watchdog: true });

  await world.ready();
  await until('the steering pod to be deleted', () =>
    world.watcher.pods.all().every(({ metadata }) => metadata.labels['sts-storage/role'] !== 'steering'),
  );
  await world.expectNoWriteLost();
});

test('a quota that leaves no room for a steering pod refuses the move before any change', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1] });
  await world.api.create(world.path('resourcequotas'), { metadata: { name: 'pods' }, spec: { hard: { pods: '1' } } });
  await until('the quota to be counted', async () => {
    return (await world.api.get(world.path('resourcequotas', 'pods'))).status?.used?.pods === '1';
  });
  expect(said(await isRefused(world, `relocate db --to-node ${a2}`), 'admission')).toMatch(/steers db-0.*quota/);
});

test('resume leaves a cordon in place on a node that has been drained since, and says so', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1] });
  await killed(world, `relocate db --from-node ${a1} ${NOW}`, 'before', UNCORDON);
  expect((await world.exec(`kubectl drain ${a1} --ignore-daemonsets`)).code).toBe(0);

  const resumed = await succeeds(world, 'resume db');

  expect([await nodesOf(world), await isCordoned(world, a1)]).toEqual([[a2], true]);
  await paste(world, said(resumed, 'cordon-left'));
  await world.expectNothingLeft();
});

test('a rollback to a node that may have been drained stops, and continues once the node is uncordoned', async ({
  world,
}) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1] });
  await killed(world, `relocate db --from-node ${a1} ${NOW}`, 'before', UNCORDON);

  const stopped = await world.run(`rollback db --confirm db ${NOW}`);

  expect([stopped.code, stopped.json.failure?.id], stopped.output).toEqual([1, 'no-node']);
  expect(stopped.json.failure.fix).toMatch(/^Uncordon a node/);
  expect([await nodesOf(world), await isCordoned(world, a1)]).toEqual([[a2], true]);
  await paste(world, said(stopped, 'cordon-left'));
  await succeeds(world, 'resume db');
  expect(await nodesOf(world)).toEqual([a1]);
  await world.expectNothingLeft();
});

test('a failed turn releases the pod although no node can be edited any more', async ({ world }) => {
  const { a1 } = await world.nodes();
  await world.statefulSet({ on: [a1] });
  const via = await world.proxy();
  via.kill('after', CORDON);
  await world.run(`relocate db --from-node ${a1} ${NOW}`, { via });

  const abandoning = await world.proxy();
  abandoning.reject(/^PATCH \S*\/nodes\//, 403, Infinity);
  await world.run('abandon db --yes', { via: abandoning });

  await world.ready();
  expect(await isCordoned(world, a1)).toBe(true);
});

test('a pod that is released before its pin is out is created again, and starts on its old PV', async ({ world }) => {
  const { a1, b1 } = await world.nodes();
  const before = await world.statefulSet({ on: [a1] });
  const via = await world.proxy();
  via.pause('after', /eviction/, () => running.signal('SIGINT'));
  via.pause('after', atPhase('restoring'), () => {
    via.pause('before', /^PATCH \S*\/statefulsets\//, () =>
      until(
        'a pod that no node takes',
        () => world.watcher.pods.get(`${world.namespace}/db-0`)?.status.phase === 'Pending',
      ),
    );
  });
  const running = world.start(`relocate db --to-node ${b1} --allow-copy --pin ${NOW}`, { via });

  expect((await running.result).code).toBe(130);
  await world.ready();
  expect((await world.set()).spec).toEqual(before.spec);
  await world.expectNoWriteLost();
});

test('status explains a drain that a mover refuses, and its next step lets the drain through', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1] });
  await succeeds(world, 'migrate db --to-class fast --prepare');
  world.cordoned.add(a1);
  const drain = `kubectl drain ${a1} --ignore-daemonsets --delete-emptydir-data`;
  expect((await world.exec(drain)).stderr).toContain('no controller');

  const { json } = await world.run('status db -o json');
  await paste(world, json.findings.find(({ id }) => id === 'drain-blocked').fix);

  expect((await world.exec(drain)).code).toBe(0);
  await world.ready();
  await succeeds(world, 'resume db');
  expect([await nodesOf(world), (await world.claim('data-db-0')).spec.storageClassName]).toEqual([[a2], 'fast']);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('a plan that cordons warns of the primaries whose operators react to that', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1] });
  await world.statefulSet({ name: 'acid', on: [a1], labels: { application: 'spilo', 'spilo-role': 'master' } });
  const warned = async (command) => said(await world.run(`${command} --dry-run -o json`), 'cordon-failover');

  for (const command of [`relocate db --from-node ${a1}`, `evacuate --from-node ${a1}`])
    expect(await warned(command)).toMatch(new RegExp(`Zalando.*${world.namespace}/acid-0 on ${a1}`));
  expect(await warned(`relocate db --to-node ${a2}`)).toBe('');
});

test('the watcher reports a cordon and a taint that no plan named', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  const patch = (node, spec) =>
    world.exec(['kubectl', 'patch', 'node', node, '--field-manager=sts-storage', '-p', JSON.stringify({ spec })]);
  await patch(a1, { unschedulable: true });
  await patch(a2, { taints: [{ key: 'other', effect: 'NoSchedule' }] });
  await until('both to be seen', async () => (await world.watcher.violations()).length === 2);
  expect((await world.watcher.violations()).map(({ message }) => message.split(',')[0])).toEqual([
    `${a1} was cordoned`,
    `${a2} was tainted`,
  ]);
  world.watcher.waive('nodes-named');
});

test('a replica stays on its node, and then moves to a named one', { tags: 'real-nodes' }, async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1] });

  await succeeds(world, 'migrate db --to-class fast');
  // On the lab's slow nodes, the outage can be long enough to replace the steering pod, under the same name.
  const names = new Set(steeringSeen(world).map(({ metadata }) => metadata.name));
  expect([await nodesOf(world), names.size]).toEqual([[a1], 1]);
  if (world.sandbox) expect(steeringSeen(world)).toHaveLength(1);
  await succeeds(world, `relocate db --to-node ${a2}`);
  expect([await nodesOf(world), world.watcher.ledgerRuns().length]).toEqual([[a2], 3]);

  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});
