import { DRIVER } from '../../scripts/sandbox/layout.ts';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import {
  bindingsOf,
  CORDON,
  cordonsThrough,
  isCordoned,
  isRefused,
  nodesOf,
  NOW,
  said,
  succeeds,
} from '../support/placement.ts';
import { atPhase, classes } from '../support/shorthand.ts';

const HOSTNAME = 'kubernetes.io/hostname';
const ZONE = 'topology.kubernetes.io/zone';
const inZoneA = (...names) => Object.fromEntries(names.map((name) => [name, { zone: 'zone-a' }]));
const asking = (requests) => ({ resources: { requests } });
const ours = { matchLabels: { app: 'db' } };

test('moves one replica with its claim, cordons only the node that it was asked to leave, and only once it has stopped', async ({
  world,
}) => {
  const { a1, a2, b1 } = await world.nodes();
  await world.statefulSet({ on: [a1, b1], parallel: true, onStop: 'sleep 1' });
  const [bindings, other] = [await bindingsOf(world), await world.pod('db-1')];
  const via = await world.proxy();
  via.pause('before', CORDON, async () => expect((await world.pod('db-0')).status.phase).toMatch(/Succeeded|Failed/));

  const moved = await succeeds(world, `relocate db --replica 0 --from-node ${a1} --to-node ${a2}`, { via });
  expect(moved.json.plan.nodes).toEqual({ cordoned: [a1], annotated: [a1, a2] });

  expect([await nodesOf(world), await bindingsOf(world), cordonsThrough(via)]).toEqual([[a2, b1], bindings, [a1]]);
  expect((await world.pod('db-1')).metadata.uid).toBe(other.metadata.uid);
  expect(said(moved, 'drift')).toMatch(new RegExp(`--pin.*\nkubectl taint nodes ${a1} `));
  expect((await succeeds(world, `relocate db --replica 0 --to-node ${a2}`)).json.outcome).toBe('unchanged');
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test("refuses a zone that the volume can't reach, and with --allow-copy takes the data there in one restart", async ({
  world,
}) => {
  const { a1, b1 } = await world.nodes();
  await world.statefulSet({ on: [a1] });
  const command = `relocate db --to-zone zone-b --to-node-selector ${world.selector('pool=new')}`;
  expect(said(await isRefused(world, command), 'volume-zone')).toMatch(/zone-a.*zone-b.*\n.*--allow-copy/);

  await succeeds(world, `${command} --allow-copy`);

  expect(await nodesOf(world)).toEqual([b1]);
  expect(world.watcher.ledgerRuns()).toHaveLength(2);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test("a local volume can't follow, and its copy does the steering with no cordon", async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1], class: 'local' });
  expect(said(await isRefused(world, `relocate db --to-node ${a2}`), 'local-volume')).toContain(`local to ${a1}`);
  const via = await world.proxy();

  await succeeds(world, `relocate db --to-node ${a2} --allow-copy`, { via });

  expect([await nodesOf(world), cordonsThrough(via)]).toEqual([[a2], []]);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('migrate changes class and zone in one restart', async ({ world }) => {
  const { a1, b1 } = await world.nodes();
  await world.statefulSet({ on: [a1] });

  await succeeds(world, `migrate db --to-class fast --to-node ${b1}`);

  expect([await nodesOf(world), (await world.claim('data-db-0')).spec.storageClassName]).toEqual([[b1], 'fast']);
  expect(world.watcher.ledgerRuns()).toHaveLength(2);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test("judges a volume's zone labels as the scheduler does", async ({ world }) => {
  const { a1, zero, c1 } = await world.nodes({ a1: { zone: 'zone-a' }, zero: { zone: '0' }, c1: { zone: 'zone-c' } });
  const name = `${world.namespace}-regional`;
  await world.createGlobal('persistentvolumes', {
    metadata: { name, labels: { 'failure-domain.beta.kubernetes.io/zone': 'zone-a__0' } },
    spec: {
      storageClassName: 'standard',
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '64Mi' },
      csi: { driver: DRIVER, volumeHandle: name },
      claimRef: { namespace: world.namespace, name: 'data-db-0' },
    },
  });
  await world.statefulSet({ on: [a1] });
  expect(said(await isRefused(world, `relocate db --to-node ${c1}`), 'volume-zone')).toMatch(
    /in zone-a and 0.*is in zone-c/,
  );

  await succeeds(world, `relocate db --from-node ${a1}`);

  expect([await nodesOf(world), (await world.volume('data-db-0')).metadata.name]).toEqual([[zero], name]);
  await world.expectNoWriteLost();
});

test('refuses with a reason for each node', async ({ world }) => {
  const nodes = await world.nodes({
    ...inZoneA('home', 'cordoned', 'lost', 'sibling'),
    cpu: { capacity: { cpu: '100m' } },
    memory: { capacity: { memory: '64Mi' } },
    slots: { capacity: { pods: '0' } },
    disks: { attachLimit: 0 },
    tainted: { taints: [{ key: 'gpu', effect: 'NoSchedule' }] },
  });
  const podAntiAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector: ours, topologyKey: HOSTNAME }],
  };
  const container = asking({ cpu: '200m', memory: '128Mi' });
  await world.statefulSet({
    on: [nodes.home, nodes.sibling],
    parallel: true,
    container,
    pod: { affinity: { podAntiAffinity } },
  });
  await Promise.all([world.cordon(nodes.cordoned), world.setNodeState(nodes.lost, 'not-ready')]);

  const refused = await isRefused(
    world,
    `relocate db --from-node ${nodes.home} --to-node-selector ${world.selector(HOSTNAME)}`,
  );

  expect(said(refused, 'no-node').split('\n')).toEqual(
    expect.arrayContaining([
      `${nodes.cpu}: less than 200m of cpu free`,
      `${nodes.memory}: less than 128Mi of memory free`,
      `${nodes.slots}: too many pods`,
      `${nodes.disks}: volume attach limit reached for ${DRIVER}`,
      `${nodes.tainted}: tainted gpu:NoSchedule`,
      `${nodes.cordoned}: cordoned`,
      `${nodes.lost}: NotReady`,
      `${nodes.sibling}: pod anti-affinity on ${HOSTNAME}`,
    ]),
  );
});

test('refuses a move that breaks a spread constraint, even with a copy', async ({ world }) => {
  const { a1, a2, b1 } = await world.nodes();
  const topologySpreadConstraints = [
    { labelSelector: ours, topologyKey: ZONE, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' },
  ];
  await world.statefulSet({ on: [a1, b1], parallel: true, pod: { topologySpreadConstraints } });

  const refused = await isRefused(world, `relocate db --replica 1 --to-node ${a2} --allow-copy`);

  expect(said(refused, 'no-node')).toContain(`${a2}: spread constraint on ${ZONE}`);
});

test('refuses replicas that fit alone but not together, new stacking, and kubelets outside the skew policy', async ({
  world,
}) => {
  const { a1, a2, small, large, newer, older } = await world.nodes({
    ...inZoneA('a1', 'a2', 'large'),
    small: { capacity: { cpu: '300m' } },
    newer: { kubeletVersion: 'v1.99.0' },
    older: { kubeletVersion: 'v1.20.0' },
  });
  await world.statefulSet({ on: [a1, a2], parallel: true, container: asking({ cpu: '200m' }) });

  expect(said(await isRefused(world, `relocate db --to-node ${small}`), 'no-room')).toContain('fits alone');
  const skew = said(await isRefused(world, `relocate db --to-node ${newer} --to-node ${older}`), 'version-skew');
  expect(skew).toContain(`${newer}: kubelet v1.99.0 is newer`);
  expect(skew).toContain(`${older}: kubelet v1.20.0 is more than`);
  expect(said(await isRefused(world, `relocate db --to-node ${large}`), 'stacking')).toMatch(
    /--replica.*--accept stacking/,
  );

  await succeeds(world, `relocate db --to-node ${large} --accept stacking`);
  expect(await nodesOf(world)).toEqual([large, large]);
});

test('an unknown node or a malformed selector is wrong usage', async ({ world }) => {
  const { a1 } = await world.nodes();
  await world.statefulSet({ on: [a1] });

  const [node, selector] = await Promise.all([
    world.run(`relocate db --to-node ${a1}x --yes`),
    world.run('relocate db --to-node-selector pool:new --yes'),
  ]);

  expect([node.code, selector.code]).toEqual([2, 2]);
  expect(node.stderr).toContain(`Did you mean ${a1}`);
  expect(selector.stderr).toContain('"pool:new"');
});

test('a node that was already cordoned stays cordoned', async ({ world }) => {
  const { a1, a2, a3 } = await world.nodes(inZoneA('a1', 'a2', 'a3'));
  await world.statefulSet({ on: [a1] });
  await world.cordon(a1);

  await succeeds(world, `relocate db --to-node ${a2}`);

  expect([await nodesOf(world), await isCordoned(world, a1), await isCordoned(world, a3)]).toEqual([[a2], true, false]);
  await world.expectNothingLeft();
});

test('--spread zone parts replicas that share a zone, by a copy', async ({ world }) => {
  const { a1, a2, b1 } = await world.nodes({ ...inZoneA('a1', 'a2'), b1: { zone: 'zone-b' } });
  await world.statefulSet({ on: [a1, a2], parallel: true });
  const command = `relocate db --spread zone --to-node-selector ${world.selector(HOSTNAME)}`;
  expect(said(await isRefused(world, command), 'partial-spread')).toContain('--allow-copy');

  const spread = await succeeds(world, `${command} --allow-copy`);

  expect(await nodesOf(world)).toEqual([a1, b1]);
  expect(said(spread, 'anti-affinity')).toContain(`"topologyKey":"${ZONE}"`);
  await world.expectNoWriteLost();
});

test('--pin and --tolerate write the destination into the template, with one restart each, and rollback takes it out', async ({
  world,
}) => {
  const reserved = { zone: 'zone-a', pool: 'new', taints: [{ key: 'db', value: 'only', effect: 'NoSchedule' }] };
  const { a1, a2, a3, a4 } = await world.nodes({
    a1: { pool: 'old' },
    a2: { pool: 'old' },
    a3: reserved,
    a4: reserved,
  });
  const before = await world.statefulSet({ on: [a1, a2], pod: { nodeSelector: { pool: 'old' } } });
  const command = `relocate db --to-node-selector ${world.selector('pool=new')} --pin`;
  expect(said(await isRefused(world, command), 'no-node')).toMatch(/tainted db=only:NoSchedule\n.*--tolerate/);

  const pinned = await succeeds(world, `${command} --tolerate db=only:NoSchedule`);

  await world.ready();
  const { spec, status } = await world.set();
  expect([(await nodesOf(world)).sort(), world.watcher.ledgerRuns().length, said(pinned, 'drift')]).toEqual([
    [a3, a4],
    4,
    '',
  ]);
  expect([spec.updateStrategy, status.updatedReplicas, spec.template.spec.nodeSelector?.pool]).toEqual([
    before.spec.updateStrategy,
    2,
    undefined,
  ]);
  expect(JSON.stringify(spec.template.spec.affinity)).toContain('{"key":"pool","operator":"In","values":["new"]}');
  expect((await succeeds(world, `${command} --tolerate db=only:NoSchedule`)).json.outcome).toBe('unchanged');

  await succeeds(world, 'rollback db');

  expect([await nodesOf(world), (await world.set()).spec]).toEqual([[a1, a2], before.spec]);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('a pinned move whose copy fails starts the replica again on the disk that the pin rules out', async ({
  world,
}) => {
  const { a1, b1 } = await world.nodes();
  const before = await world.statefulSet({ on: [a1] });
  const via = await world.proxy();
  via.pause('after', /eviction/, () => via.reject(/^(PATCH|DELETE) \S*\/pods\/(?!db-0[?\s])/, 403));

  const failed = await world.run(`relocate db --to-node ${b1} --allow-copy --pin ${NOW}`, { via });

  expect(failed.code, failed.output).toBe(1);
  await world.ready();
  expect((await world.set()).spec).toEqual(before.spec);
  await succeeds(world, 'resume db');
  expect([await nodesOf(world), (await world.set()).spec.updateStrategy]).toEqual([[b1], before.spec.updateStrategy]);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test("rescues a replica that is Pending because its volume's zone has no eligible node", async ({ world }) => {
  const { a1, b1 } = await world.nodes({ a1: { zone: 'zone-a', pool: 'old' }, b1: { zone: 'zone-b', pool: 'new' } });
  await world.statefulSet({ on: [a1] });
  await world.cordon(a1);
  await world.deletePod('db-0');
  await until('db-0 to be unschedulable', () =>
    world.watcher.pods.all().some(({ status }) => status.conditions?.[0]?.reason === 'Unschedulable'),
  );
  const status = await world.run('status db');
  expect(status.stdout).toContain(`${a1}: cordoned`);
  expect(status.stdout).toMatch(/can't mount a PV in zone-a.*--allow-copy/s);

  await succeeds(world, `relocate db --to-node-selector ${world.selector('pool=new')} --allow-copy`);

  await world.ready();
  expect(await nodesOf(world)).toEqual([b1]);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('waits, and says so, while the old node is slow to let go of the disk', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1], class: await world.storageClass({ detachSeconds: '3600' }) });
  const attachment = (await world.api.list(pathOf('volumeattachments'))).find(({ spec }) => spec.nodeName === a1);
  const path = pathOf('volumeattachments', undefined, attachment.metadata.name);
  const via = await world.proxy();

  const running = world.start(`relocate db --to-node ${a2} --yes --settle 0s`, { via });
  await running.printed(new RegExp(`waiting .* for data-db-0 to detach from ${a1}`));
  await world.api.patch(path, { metadata: { finalizers: null } });

  const { code, output } = await running.result;
  expect([code, await nodesOf(world)], output).toEqual([0, [a2]]);
  expect(via.writes.filter((write) => write.path.includes('volumeattachments'))).toEqual([]);
});

/** The next time that the program steers a pod to `to`, that node is closed and the steering pods are gone. */
function misdirect(world, via, to, then = () => {}) {
  via.pause('after', atPhase('releasing'), async () => {
    await world.cordon(to);
    await world.api.delete(`${world.path('pods')}?labelSelector=sts-storage/role=steering`, { gracePeriodSeconds: 0 });
    via.pause('before', atPhase('starting'), () => world.uncordon(to).then(then));
  });
}

test.for([
  ['a move', 'relocate db', 'standard'],
  ['a migration', 'migrate db --to-class fast', 'fast'],
])('%s that lands elsewhere is moved once more', async ([, command, storageClass], { world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1] });
  const via = await world.proxy();
  misdirect(world, via, a2);

  const { code, json, output } = await world.run(`${command} --to-node ${a2} ${NOW}`, { via });

  expect([code, await nodesOf(world), await classes(world)], output).toEqual([0, [a2], [storageClass]]);
  expect(await world.volumes()).toHaveLength(1 + json.kept.length);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('never claims success when the pod lands elsewhere twice', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1] });
  const via = await world.proxy();
  misdirect(world, via, a2, () => misdirect(world, via, a2));

  const { code, json, output } = await world.run(`relocate db --to-node ${a2} ${NOW}`, { via });

  expect([code, json.outcome, await nodesOf(world)], output).toEqual([1, 'failed', [a1]]);
  expect([json.failure.message, await isCordoned(world, a1)]).toEqual([`db-0 landed on ${a1}, not on ${a2}.`, false]);

  await succeeds(world, 'resume db');
  expect(await nodesOf(world)).toEqual([a2]);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('takes another node of the destination when the planned one is closed meanwhile', async ({ world }) => {
  const { a1, a2 } = await world.nodes({ a1: { pool: 'old' }, a2: { pool: 'new' } });
  await world.statefulSet({ on: [a1] });
  const via = await world.proxy();
  let late;
  via.pause(
    'after',
    1,
    async () => ([{ late }] = await Promise.all([world.nodes({ late: { pool: 'new' } }), world.cordon(a2)])),
  );

  await succeeds(world, `relocate db --to-node-selector ${world.selector('pool=new')}`, { via });

  expect(await nodesOf(world)).toEqual([late]);
  await world.expectNothingLeft();
});

test('resume lifts exactly the cordons of a run that was killed', async ({ world }) => {
  const { a1, a2, a3 } = await world.nodes(inZoneA('a1', 'a2', 'a3'));
  await world.statefulSet({ on: [a1] });
  await world.cordon(a3);
  const via = await world.proxy();
  via.kill('after', CORDON);
  await world.run(`relocate db --from-node ${a1} ${NOW}`, { via });
  expect(await isCordoned(world, a1)).toBe(true);

  expect(said(await succeeds(world, 'resume db'), 'cordon-lifted')).toContain(`kubectl cordon ${a1}`);

  expect([await nodesOf(world), await isCordoned(world, a3)]).toEqual([[a2], true]);
  await world.expectNothingLeft();
});

test("two runs never lift each other's cordons", async ({ world }) => {
  const { a1, a2 } = await world.nodes(inZoneA('a1', 'a2'));
  await world.statefulSet({ on: [a1] });
  await world.statefulSet({ name: 'queue', on: [a1] });
  const via = await world.proxy();
  via.pause('after', CORDON, async () => {
    await succeeds(world, `relocate queue --from-node ${a1}`);
    expect(await isCordoned(world, a1)).toBe(true);
  });

  await succeeds(world, `relocate db --from-node ${a1}`, { via });

  expect([await nodesOf(world), await nodesOf(world, 'queue')]).toEqual([[a2], [a2]]);
  await world.expectNothingLeft();
});

test("two runs that each cordon the other's destination both finish", async ({ world }) => {
  const { a1, a2 } = await world.nodes(inZoneA('a1', 'a2'));
  await world.statefulSet({ on: [a1] });
  await world.statefulSet({ name: 'queue', on: [a2] });
  let arrived = 0;
  const move = async (name, node) => {
    const via = await world.proxy();
    via.pause('before', CORDON, () => ++arrived && until('both runs to be about to cordon', () => arrived === 2));
    await succeeds(world, `relocate ${name} --from-node ${node} --timeout 60s`, { via });
  };

  await Promise.all([move('db', a1), move('queue', a2)]);

  expect([await nodesOf(world), await nodesOf(world, 'queue')]).toEqual([[a2], [a1]]);
  await world.expectNothingLeft();
});
