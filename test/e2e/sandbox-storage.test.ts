import fs from 'node:fs';
import { describe } from 'vitest';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import { attachmentsOf, claimThat, eventOf, grow, has } from '../support/storage.ts';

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

  test('an attributes class is pending while missing, infeasible if refused, and else applied', async ({
    world,
    skip,
  }) => {
    if (!(await world.api.find(pathOf('volumeattributesclasses', undefined, 'gold'))))
      skip('no attributes classes here');
    await world.statefulSet({ replicas: 1 });
    const ask = (volumeAttributesClassName) =>
      world.api.patch(world.path('persistentvolumeclaims', 'data-db-0'), { spec: { volumeAttributesClassName } });

    await ask('absent');
    await claimThat(world, 'data-db-0', (status) => status.modifyVolumeStatus?.status === 'Pending');
    await ask('impossible');
    await claimThat(world, 'data-db-0', (status) => status.modifyVolumeStatus?.status === 'Infeasible');
    await ask('gold');
    await claimThat(world, 'data-db-0', (status) => status.currentVolumeAttributesClassName === 'gold');
    expect((await world.volume('data-db-0')).spec.volumeAttributesClassName).toBe('gold');
  });
});
