import fs from 'node:fs';
import { describe } from 'vitest';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import {
  askForClass,
  attachmentsOf,
  claimThat,
  eventOf,
  failCalls,
  findVolume,
  grow,
  has,
  hasAttributesClasses,
} from '../support/storage.ts';

const touch = (world, pod) =>
  world.api.patch(world.path('pods', pod), { metadata: { annotations: { touched: 'yes' } } });
const createClaim = (world, name, spec, annotations = {}) =>
  world.api.create(world.path('persistentvolumeclaims'), {
    metadata: { name, annotations },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '64Mi' } }, ...spec },
  });
const podWith = (name, nodeName, source, script) => ({
  metadata: { name },
  spec: {
    nodeName,
    restartPolicy: 'Never',
    volumes: [{ name: 'v', ...source }],
    containers: [
      { name, image: 'busybox', command: ['sh', '-ec', script], volumeMounts: [{ name: 'v', mountPath: '/v' }] },
    ],
  },
});
const runOn = (world, node, source, script) => world.shell('', podWith('main', node, source, script).spec);

describe('volumes', () => {
  test('NFS volumes with nested paths share their files, from every node', async ({ world }) => {
    const share = { server: 'nfs.example.test', path: `/export/${world.namespace}` };
    await world.handMadeVolume({ nfs: { ...share, path: `${share.path}/db/` } });
    await world.statefulSet({ replicas: 1, class: world.namespace });

    expect(await runOn(world, 'b2', { nfs: share }, 'ls /v/db')).toBe('ledger\n');
    expect(await runOn(world, 'b2', { nfs: { ...share, server: 'other.example.test' } }, 'ls /v')).toBe('');
    await world.expectNoWriteLost();
  });

  test("local and hostPath volumes are folders of one node's tree", async ({ world }) => {
    const top = `/mnt/${world.namespace}`;
    await world.handMadeVolume({
      local: { path: `${top}/local` },
      node: 'a1',
      storageClassName: `${world.namespace}-a`,
    });
    await world.handMadeVolume({ hostPath: { path: `${top}/host` } });
    const volumes = { data: { class: `${world.namespace}-a` }, more: { class: world.namespace } };
    await world.statefulSet({ replicas: 1, volumes });

    const list = (node) => runOn(world, node, { hostPath: { path: top } }, 'find /v -name ledger | sort');
    expect(await list('a1')).toBe('/v/host/ledger\n/v/local/ledger\n');
    expect(await list('a2')).toBe('');
    await world.expectNoWriteLost();
  });

  test("a host path is the simulated node's own, and has to be of its type", async ({ world }) => {
    world.needsSandbox();
    const { a1 } = await world.nodes();
    await runOn(world, a1, { hostPath: { path: '/' } }, 'mkdir /v/srv; echo mine >/v/srv/file; ln -s srv /v/link');
    expect(fs.readdirSync(await world.files({ hostPath: { path: '/' } }, a1))).toEqual(['link', 'srv']);
    expect(await runOn(world, a1, { hostPath: { path: '/srv/file', type: 'File' } }, 'cat /v')).toBe('mine\n');

    const refused = { absent: { path: '/absent', type: 'Directory' }, link: { path: '/link' } };
    for (const [name, hostPath] of Object.entries(refused)) {
      await world.api.create(world.path('pods'), podWith(name, a1, { hostPath }, 'true'));
    }
    await eventOf(world, 'FailedMount', /\/absent is not a directory/);
    await eventOf(world, 'FailedMount', /follows no symbolic link/);
  });

  test("a claim without the class's annotation gets the folder above the others, and its deletion takes them", async ({
    world,
  }) => {
    world.needsSandbox();
    const spec = { storageClassName: 'subdir', accessModes: ['ReadWriteMany'] };
    await createClaim(world, 'named', spec, { 'nfs.io/storage-path': 'uploads' });
    await createClaim(world, 'bare', spec);
    const script = 'echo x >/named/photo; find /bare -type f';
    expect(await world.shell(script, { claims: ['named', 'bare'] })).toBe('/bare/uploads/photo\n');

    const files = await world.files('named');
    await world.api.delete(world.path('persistentvolumeclaims', 'bare'));
    await until('the files to go', () => !fs.existsSync(files));
  });

  test('a claim with a selector, or for many nodes, gets no disk', async ({ world }) => {
    world.needsSandbox();
    await createClaim(world, 'picky', { storageClassName: 'immediate', selector: { matchLabels: { a: 'b' } } });
    await createClaim(world, 'many', { storageClassName: 'immediate', accessModes: ['ReadWriteMany'] });
    await eventOf(world, 'ProvisioningFailed', /claim Selector is not supported/);
    await eventOf(world, 'ProvisioningFailed', /InvalidArgument desc = Volume capabilities not supported/);
    expect(await world.volumes()).toEqual([]);
  });

  test('a second pod mounts a one-mount volume only once the first has gone', async ({ world }) => {
    await world.statefulSet({
      replicas: 1,
      class: await world.storageClass({ secondMount: 'refused', rootMode: '2777' }),
    });
    const second = world.shell('stat -c %a /data-db-0', { claims: ['data-db-0'] });
    await eventOf(world, 'FailedMount', /device already mounted/, 2);
    await world.scale(0);
    expect(await second).toBe('2777\n');
  });

  test('root can write to a no-chown volume, and not give a file away', async ({ world }) => {
    world.needsSandbox();
    await createClaim(world, 'share', { storageClassName: 'no-chown' });
    const script = 'touch /share/file; chown 5:5 /share/file 2>&1 || echo refused';
    expect(await world.shell(script, { claims: ['share'] })).toMatch(/^chown: .*\nrefused\n$/);
  });
});

describe('sidecars', () => {
  test('a mounted filesystem grows when its pod is touched, and holds no more than its size', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1, class: 'limited', size: '4Mi' });
    const fill = 'head -c 6000000 /dev/zero >/data-db-0/big || echo full; rm /data-db-0/big; df -Pk /data-db-0';
    expect(await world.shell(fill, { claims: ['data-db-0'] })).toMatch(/full\n.* 4096 /s);

    await grow(world, 'data-db-0', '8Mi');
    expect(await claimThat(world, 'data-db-0', has('FileSystemResizePending'))).toMatchObject({
      capacity: { storage: '4Mi' },
    });
    await touch(world, 'db-0');
    await claimThat(world, 'data-db-0', (status) => status.capacity.storage === '8Mi' && !status.conditions);
    expect(await world.shell(fill, { claims: ['data-db-0'] })).toMatch(/^Filesystem.* 8192 /s);
  });

  test('each kind of storage answers an expansion in its own way', async ({ world }) => {
    world.needsSandbox();
    const classes = ['offline', 'capped', 'restart', 'no-resizer'];
    const volumes = Object.fromEntries(classes.map((name) => [name, { class: name }]));
    await world.statefulSet({ replicas: 1, volumes });
    for (const name of classes) await grow(world, `${name}-db-0`, '5Gi');

    const failures = await until('two failures', async () => {
      const events = await world.api.list(world.path('events'));
      const messages = events.filter(({ reason }) => reason === 'VolumeResizeFailed').map(({ message }) => message);
      return /OutOfRange/.test(messages) && /FailedPrecondition/.test(messages) && events;
    });
    expect(
      failures.filter(({ reason, involvedObject }) => reason === 'Resizing' && /no-resizer/.test(involvedObject.name)),
    ).toEqual([]);
    await claimThat(world, 'restart-db-0', has('FileSystemResizePending'));

    await world.scale(0);
    await claimThat(world, 'offline-db-0', has('FileSystemResizePending'));
    await world.scale(1);
    const sizes = Object.fromEntries(
      (await world.claims()).map(({ spec, status }) => [spec.storageClassName, status.capacity.storage]),
    );
    expect(sizes).toEqual({ offline: '5Gi', restart: '5Gi', capped: '1Gi', 'no-resizer': '64Mi' });
  });

  test('a provider with a cooldown refuses a second expansion', async ({ world }) => {
    await world.statefulSet({
      replicas: 1,
      class: await world.storageClass({ cooldownSeconds: '21600', statusFormat: 'old' }),
    });
    await grow(world, 'data-db-0', '1Gi');
    const pending = await claimThat(world, 'data-db-0', has('FileSystemResizePending'));
    expect(pending.allocatedResourceStatuses).toBeUndefined();
    await touch(world, 'db-0');
    await claimThat(world, 'data-db-0', (status) => status.capacity.storage === '1Gi');

    await grow(world, 'data-db-0', '2Gi');
    expect((await eventOf(world, 'VolumeResizeFailed')).message).toContain('wait at least 6 hours');
  });

  test('a slow disk stays attached for a while, and a node takes no more disks than its limit', async ({ world }) => {
    await world.nodes({ only: { attachLimit: 1 } });
    await world.statefulSet({ replicas: 2, class: 'slow-attach', wait: false });
    await until('the scheduler to refuse', async () => /max volume count/.test(JSON.stringify(await world.pods())));

    const volume = await world.volume('data-db-0');
    await world.scale(0);
    await until('the detach to begin', async () => (await attachmentsOf(world, volume))[0]?.metadata.deletionTimestamp);
    await until('the detach to end', async () => (await attachmentsOf(world, volume)).length === 0);
  });

  test("the resizer's back-off is ended by its own annotation, and by no other", async ({ world }) => {
    await world.statefulSet({
      replicas: 1,
      class: await world.storageClass({ retrySeconds: '300', statusFormat: 'old' }),
    });
    const volume = await world.volume('data-db-0');
    const annotate = (annotations) =>
      world.api.patch(world.path('persistentvolumeclaims', 'data-db-0'), { metadata: { annotations } });
    await failCalls(world, volume, 'growth', 'Internal: not now');
    await grow(world, 'data-db-0', '128Mi');
    await eventOf(world, 'VolumeResizeFailed', /not now/);

    await failCalls(world, volume, 'growth', null);
    await annotate({ other: 'yes' });
    await world.scale(0);
    expect((await world.volume('data-db-0')).spec.capacity.storage).toBe('64Mi');
    await annotate({ 'volume.kubernetes.io/storage-resizer': 'anything' });
    await claimThat(world, 'data-db-0', has('FileSystemResizePending'));
  });

  test('ResourceExhausted is an event and no condition, and the resizer keeps to the size that it began', async ({
    world,
    skip,
  }) => {
    if (!(await hasAttributesClasses(world))) skip('a request can not be lowered here');
    await world.statefulSet({ replicas: 1, class: await world.storageClass() });
    const volume = await world.volume('data-db-0');
    await failCalls(world, volume, 'growth', 'ResourceExhausted: the pool is full');
    await grow(world, 'data-db-0', '1Gi');
    await eventOf(world, 'VolumeResizeFailed', /ResourceExhausted desc = the pool is full/);
    expect((await world.claim('data-db-0')).status).toMatchObject({
      conditions: [{ type: 'Resizing' }],
      allocatedResourceStatuses: { storage: 'ControllerResizeInProgress' },
    });

    await grow(world, 'data-db-0', '128Mi');
    await failCalls(world, volume, 'growth', null);
    await claimThat(world, 'data-db-0', has('FileSystemResizePending'));
    expect((await world.volume('data-db-0')).spec.capacity.storage).toBe('1Gi');
  });

  test('with no node step, a claim that no pod mounts finishes growing', async ({ world }) => {
    const storageClassName = await world.storageClass({ nodeExpansion: 'none' }, { volumeBindingMode: 'Immediate' });
    await createClaim(world, 'alone', { storageClassName });
    await claimThat(world, 'alone', ({ phase }) => phase === 'Bound');
    await grow(world, 'alone', '128Mi');
    const status = await claimThat(world, 'alone', ({ capacity }) => capacity.storage === '128Mi');
    expect([status.conditions, status.allocatedResourceStatuses]).toEqual([undefined, undefined]);
  });

  test('a slow disk gives warnings until it is made, and is made even if its claim has gone', async ({ world }) => {
    const fields = { volumeBindingMode: 'Immediate', reclaimPolicy: 'Retain' };
    const storageClassName = await world.storageClass({ createSeconds: '6', callSeconds: '1' }, fields);
    await createClaim(world, 'patient', { storageClassName });
    const { metadata } = await createClaim(world, 'hasty', { storageClassName });
    await eventOf(world, 'ProvisioningFailed', /code = DeadlineExceeded/, 2);
    await world.api.delete(world.path('persistentvolumeclaims', 'hasty'));

    await claimThat(world, 'patient', ({ phase }) => phase === 'Bound');
    const orphan = pathOf('persistentvolumes', undefined, `pvc-${metadata.uid}`);
    await until(
      'the other volume to be released',
      async () => (await world.api.find(orphan))?.status.phase === 'Released',
    );
  });

  test("a volume has the attacher's finalizer, and the provisioner's while its policy is Delete", async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1 });
    const [volume, files] = [await world.volume('data-db-0'), await world.files('data-db-0')];
    const [attacher, provisioner] = [
      'external-attacher/disk-lab-test',
      'external-provisioner.volume.kubernetes.io/finalizer',
    ];
    expect(volume.metadata.finalizers).toEqual(expect.arrayContaining([attacher, provisioner]));
    expect((await attachmentsOf(world, volume))[0].metadata.finalizers).toEqual([attacher]);

    const path = pathOf('persistentvolumes', undefined, volume.metadata.name);
    const isGuarded = async () => (await findVolume(world, volume)).metadata.finalizers.includes(provisioner);
    await world.api.patch(path, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
    await until('the finalizer to go', async () => !(await isGuarded()));
    await world.api.patch(path, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
    await until('the finalizer to return', isGuarded);
    expect(fs.existsSync(files)).toBe(true);
  });

  test('a deletion that fails is tried again, and the finalizer keeps the volume until then', async ({ world }) => {
    world.needsSandbox();
    await createClaim(world, 'doomed', { storageClassName: 'immediate' });
    await claimThat(world, 'doomed', ({ phase }) => phase === 'Bound');
    const [volume, files] = [await world.volume('doomed'), await world.files('doomed')];
    await failCalls(world, volume, 'deletion', 'FailedPrecondition: the disk has snapshots');
    await world.api.delete(pathOf('persistentvolumes', undefined, volume.metadata.name));
    await world.api.delete(world.path('persistentvolumeclaims', 'doomed'));

    const events = `${pathOf('events', 'default')}?fieldSelector=involvedObject.uid=${volume.metadata.uid}`;
    const failure = await until('a third try', async () =>
      (await world.api.list(events)).find(({ count }) => count >= 3),
    );
    expect([failure.reason, failure.message, fs.existsSync(files)]).toEqual([
      'VolumeFailedDelete',
      expect.stringContaining('has snapshots'),
      true,
    ]);
    await failCalls(world, volume, 'deletion', null);
    await until('the volume to go', async () => !(await findVolume(world, volume)));
    expect(fs.existsSync(files)).toBe(false);
  });
});

describe('attributes classes', () => {
  const reaches = (world, state) =>
    claimThat(world, 'data-db-0', (status) => status.modifyVolumeStatus?.status === state);
  const applies = (world, name) =>
    claimThat(world, 'data-db-0', (status) => status.currentVolumeAttributesClassName === name);

  test('one is pending while missing, infeasible even once withdrawn, and else applied', async ({ world, skip }) => {
    if (!(await hasAttributesClasses(world))) skip('no attributes classes here');
    await world.statefulSet({ replicas: 1 });
    await askForClass(world, 'data-db-0', 'absent');
    await reaches(world, 'Pending');
    await askForClass(world, 'data-db-0', 'impossible');
    await reaches(world, 'Infeasible');

    await askForClass(world, 'data-db-0', null);
    await eventOf(world, 'VolumeModifyCanceled');
    expect((await world.claim('data-db-0')).status).toMatchObject({
      modifyVolumeStatus: { status: 'Infeasible', targetVolumeAttributesClassName: 'impossible' },
      conditions: [{ type: 'ModifyVolumeError' }],
    });

    await askForClass(world, 'data-db-0', 'gold');
    await applies(world, 'gold');
    expect((await world.volume('data-db-0')).spec.volumeAttributesClassName).toBe('gold');
  });

  test('a change with an error that may pass stays in progress, and happens after it is withdrawn', async ({
    world,
    skip,
  }) => {
    if (!(await hasAttributesClasses(world))) skip('no attributes classes here');
    await world.statefulSet({ replicas: 1 });
    const volume = await world.volume('data-db-0');
    await failCalls(world, volume, 'modification', 'Internal: try later');
    await askForClass(world, 'data-db-0', 'gold');
    await claimThat(world, 'data-db-0', has('ModifyVolumeError'));
    await askForClass(world, 'data-db-0', null);
    await eventOf(world, 'VolumeModifyFailed', /try later/, 3);
    await reaches(world, 'InProgress');

    await failCalls(world, volume, 'modification', null);
    await applies(world, 'gold');
    expect((await world.claim('data-db-0')).spec.volumeAttributesClassName).toBeUndefined();
  });
});
