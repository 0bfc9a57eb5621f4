import fs from 'node:fs';
import { describe } from 'vitest';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import { AGREED, capacities, classes, ids, refused, succeeds, templateOf } from '../support/shorthand.ts';
import {
  askForClass,
  attachmentsOf,
  claimThat,
  eventOf,
  failCalls,
  findVolume,
  grow,
  has,
} from '../support/storage.ts';

const isRecent = !process.env.STS_SANDBOX_KUBERNETES?.startsWith('1.29');
const RESIZER = 'volume.kubernetes.io/storage-resizer';
/** The first back-off is the longest already, and outlasts every --timeout here. */
const LONG_BACK_OFF = { retrySeconds: '300' };

async function fails(world, command, id, options?) {
  const { code, json, output } = await world.run(`${command} -o json`, options);
  expect([code, json?.failure?.id], output).toEqual([1, id]);
  return json.failure;
}

const statusFindings = async (world) =>
  (await world.run('status db -o json')).json.findings.filter(({ id }) => id !== 'usage-unknown');
const statusFinding = async (world, id) => (await statusFindings(world)).find((each) => each.id === id);
const resizerOf = async (world) => (await world.claim('data-db-0')).metadata.annotations[RESIZER];

describe('growth', () => {
  const REFUSALS = {
    'the CSI specification': undefined,
    Cinder: 'Internal: Could not resize volume: volume online resize is not available with ignore-volume-microversion',
    'Azure Disk':
      'Internal: azureDisk - disk resize is only supported on Unattached disk, current disk state: Attached',
  };
  for (const [whose, attachedError] of Object.entries(REFUSALS)) {
    test(`a refusal to grow in use, as ${whose} words it, leads to a restart that waits for no back-off`, async ({
      world,
    }) => {
      const storageClass = await world.storageClass({ expansion: 'offline', attachedError, ...LONG_BACK_OFF });
      await world.statefulSet({ replicas: 1, class: storageClass });
      await fails(world, `resize db --size 128Mi ${AGREED}`, 'needs-restart');
      expect((await statusFinding(world, 'expansion-stuck')).fix).toContain('--allow-restart');

      await succeeds(world, 'resume db --allow-restart --yes --settle 0s --timeout 1m');
      expect([await capacities(world), await resizerOf(world)]).toEqual([['128Mi'], undefined]);
      await world.expectNoWriteLost();
      await world.expectNothingLeft();
    });
  }

  test('a provider that learns of the detach late is asked again', async ({ world }) => {
    await world.statefulSet({
      replicas: 1,
      class: await world.storageClass({ expansion: 'offline', ...LONG_BACK_OFF }),
    });
    const volume = await world.volume('data-db-0');
    await failCalls(world, volume, 'growth', 'FailedPrecondition: the disk is still detaching');
    const running = world.start('resize db --size 128Mi --allow-restart --yes --settle 0s --timeout 1m');
    await eventOf(world, 'VolumeResizeFailed', /still detaching/, 3);
    await failCalls(world, volume, 'growth', null);
    const { code, output } = await running.result;
    expect([code, await capacities(world)], output).toEqual([0, ['128Mi']]);
  });

  test("a run that is killed while it wakes the resizer leaves the driver's name to be put back", async ({ world }) => {
    await world.statefulSet({ replicas: 1, class: await world.storageClass(LONG_BACK_OFF) });
    const volume = await world.volume('data-db-0');
    await world.api.patch(world.path('persistentvolumeclaims', 'data-db-0'), {
      metadata: { annotations: { [RESIZER]: 'disk.lab.test' } },
    });
    await failCalls(world, volume, 'growth', 'Internal: not now');
    await grow(world, 'data-db-0', '128Mi');
    await eventOf(world, 'VolumeResizeFailed');

    const proxy = await world.proxy();
    proxy.kill('after', /^PATCH \S+\/data-db-0.*storage-resizer/);
    await world.run(`resize db --size 128Mi ${AGREED}`, { via: proxy });
    expect(await resizerOf(world)).not.toBe('disk.lab.test');

    await failCalls(world, volume, 'growth', null);
    await succeeds(world, `resume db ${AGREED}`);
    expect([await capacities(world), await resizerOf(world)]).toEqual([['128Mi'], 'disk.lab.test']);
  });

  async function exhaust(world, parameters = {}) {
    await world.statefulSet({ replicas: 1, class: await world.storageClass({ ...LONG_BACK_OFF, ...parameters }) });
    const volume = await world.volume('data-db-0');
    await failCalls(world, volume, 'growth', 'ResourceExhausted: the pool is full');
    const failure = await fails(world, 'resize db --size 1Gi --yes --timeout 10s', 'expansion-exhausted');
    expect(failure.clusterSaid).toContain('the pool is full');
    return { volume, failure };
  }

  test('a provider with no room is named, and the same command finishes once it has some', async ({ world }) => {
    const { volume } = await exhaust(world, { statusFormat: 'old' });
    expect(await statusFinding(world, 'expansion-stuck')).toMatchObject({
      severity: 'error',
      message: expect.stringMatching(/no quota or space.*the pool is full/s),
    });
    await failCalls(world, volume, 'growth', null);
    await succeeds(world, `resize db --size 1Gi ${AGREED}`);
    expect(await capacities(world)).toEqual(['1Gi']);
    await world.expectNothingLeft();
  });

  test('if it never has, a smaller size is not advised, and the advised copy works', async ({ world }) => {
    const { failure } = await exhaust(world);
    expect((await refused(world, 'resize db --size 128Mi', 'resize-in-progress')).fix).toContain('migrate --to-class');
    const advised = failure.fix.split('\n').at(-1).replace('kubectl sts-storage ', '');
    await succeeds(world, `${advised.replace('CLASS', 'fast')} ${AGREED}`);
    expect([await classes(world), await capacities(world)]).toEqual([['fast'], ['1Gi']]);
    expect(await statusFinding(world, 'expansion-stuck')).toBeUndefined();
    await world.expectNoWriteLost();
  });

  test('with no node step, every claim is grown at the end, mounted or not', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 2, parallel: true, class: 'no-node-step' });
    await world.scale(1);
    const { code, output } = await world.run(`resize db --size 128Mi ${AGREED}`);
    expect([code, await capacities(world)], output).toEqual([0, ['128Mi', '128Mi']]);
    expect(output).toMatch(/db-1.*done.*grown/);
    expect(output).not.toMatch(/db-1.*done.*next mount/);
    await world.expectNothingLeft();
  });

  test('so is a disk that grows only detached, with no node step', async ({ world }) => {
    await world.statefulSet({
      replicas: 1,
      class: await world.storageClass({ expansion: 'offline', nodeExpansion: 'none' }),
    });
    await succeeds(world, `resize db --size 128Mi --allow-restart ${AGREED}`);
    expect(await capacities(world)).toEqual(['128Mi']);
    await world.expectNoWriteLost();
  });
});

describe('a new volume', () => {
  for (const volumeBindingMode of ['WaitForFirstConsumer', 'Immediate']) {
    test(`that is slow to make has all of --timeout, with ${volumeBindingMode}`, async ({ world }) => {
      await world.statefulSet({ replicas: 1 });
      const slow = await world.storageClass({ createSeconds: '25', callSeconds: '1' }, { volumeBindingMode });
      const failure = await fails(world, `migrate db --to-class ${slow} --yes --timeout 12s`, 'timeout');
      expect(failure.clusterSaid).toContain('DeadlineExceeded');

      await succeeds(world, `resume db ${AGREED}`);
      expect(await classes(world)).toEqual([slow]);
      await world.expectNoWriteLost();
    });
  }

  test('that the driver refuses does not', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const tiny = await world.storageClass({ maxSize: '1Mi' });
    const failure = await fails(world, `migrate db --to-class ${tiny} --yes --timeout 16s`, 'provisioning-failed');
    expect(failure.clusterSaid).toContain('disks hold at most 1Mi');
  });
});

describe.skipIf(!isRecent)('an attributes class', () => {
  const applied = async (world) => (await world.claim('data-db-0')).status.currentVolumeAttributesClassName;

  /** Leaves a migration to gold unfinished, with the resizer still trying. */
  async function stall(world, answer) {
    const volume = await world.volume('data-db-0');
    await failCalls(world, volume, 'modification', answer);
    const failure = await fails(world, 'migrate db --to-attributes-class gold --yes --timeout 3s', 'timeout');
    expect(failure.clusterSaid).toMatch(/InProgress.*try later/);
    return volume;
  }

  test('that the resizer keeps trying is not called rolled back, and blocks nothing', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1 });
    await stall(world, 'Internal: try later');
    const failure = await fails(world, 'rollback db --yes --timeout 3s', 'modify-not-withdrawn');
    expect(failure.message).toContain('may yet happen');
    expect((await world.claim('data-db-0')).spec.volumeAttributesClassName).toBeUndefined();
    expect(await statusFindings(world)).toMatchObject([
      { id: 'modification-stuck', message: expect.stringContaining('was withdrawn') },
    ]);
    await succeeds(world, `resize db --size 128Mi ${AGREED}`);
  });

  test('that is applied after its withdrawal is reported so', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1 });
    const volume = await stall(world, 'Unavailable: try later');
    // Withdrawn by hand, so the claim itself looks as it did before.
    await askForClass(world, 'data-db-0', null);
    const running = world.start(`rollback db ${AGREED}`);
    await running.printed(/withdrawn change/);
    await failCalls(world, volume, 'modification', null);

    const { code, stderr } = await running.result;
    expect([code, await applied(world)]).toEqual([1, 'gold']);
    expect(stderr).toContain('before the request could be withdrawn');
    expect((await statusFinding(world, 'claim-differs')).message).toContain('data-db-0 has gold');
  });

  test('that replaced another is rolled back only once the disk has the former again', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1 });
    await succeeds(world, `migrate db --to-attributes-class silver ${AGREED}`);
    const volume = await stall(world, 'DeadlineExceeded: try later');
    const running = world.start(`rollback db ${AGREED}`);
    await running.printed(/withdrawn change/);
    await failCalls(world, volume, 'modification', null);

    expect((await running.result).code).toBe(0);
    await eventOf(world, 'VolumeModifySuccessful', /gold/);
    expect([await applied(world), (await templateOf(world)).volumeAttributesClassName]).toEqual(['silver', 'silver']);
  });

  test('that is infeasible warns until it is withdrawn, although the status stays', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1 });
    await fails(world, `migrate db --to-attributes-class impossible ${AGREED}`, 'modify-infeasible');
    expect(await statusFinding(world, 'modification-stuck')).toBeDefined();

    await succeeds(world, `rollback db ${AGREED}`);
    const status = await claimThat(world, 'data-db-0', (each) => !has('ModifyingVolume')(each));
    expect([status.modifyVolumeStatus.status, await statusFindings(world)]).toEqual(['Infeasible', []]);
  });
});

describe('cleanup', () => {
  /** Resolves to the kept volumes, in the order that cleanup takes them. */
  async function migrated(world, replicas = 1) {
    await world.statefulSet({ replicas, parallel: true, class: await world.storageClass(LONG_BACK_OFF) });
    const old = await world.volumes();
    await succeeds(world, `migrate db --to-class fast ${AGREED}`);
    const isDetached = async (volume) => (await attachmentsOf(world, volume)).length === 0;
    for (const volume of old) await until('the old disk to detach', () => isDetached(volume), 90);
    // In the order of their turns, which is that of cleanup.
    return old.toSorted((a, b) => b.spec.claimRef.name.localeCompare(a.spec.claimRef.name));
  }
  const pathToVolume = ({ metadata }) => pathOf('persistentvolumes', undefined, metadata.name);

  test('a disk that the driver fails to delete is not called deleted or kept, and holds up no other', async ({
    world,
  }) => {
    const [stuck, other] = await migrated(world, 2);
    const files = await world.files(stuck);
    await failCalls(world, stuck, 'deletion', 'FailedPrecondition: the disk has snapshots');
    const { code, json } = await world.run('cleanup db --yes --confirm db --timeout 5s -o json');
    expect([code, json.deleted, fs.existsSync(files)]).toEqual([1, [], true]);
    expect(json.failure).toMatchObject({
      id: 'disk-not-deleted',
      clusterSaid: expect.stringContaining('has snapshots'),
    });

    await fails(world, 'cleanup db --yes --confirm db --timeout 10s', 'disk-not-deleted');
    expect(await findVolume(world, other)).toBeUndefined();
    const found = ids({ findings: await statusFindings(world) });
    expect([found.includes('deletion-pending'), found.includes('kept-volumes')]).toEqual([true, false]);

    const running = world.start('cleanup db --yes --confirm db');
    await running.printed(/has snapshots/);
    await failCalls(world, stuck, 'deletion', null);
    expect([(await running.result).code, fs.existsSync(files)]).toEqual([0, false]);
    await world.expectNothingLeft();
  });

  test('a finalizer that keeps the volume after its disk has gone is named', async ({ world }) => {
    const [old] = await migrated(world);
    const files = await world.files(old);
    await world.api.patchStrategically(pathToVolume(old), { metadata: { finalizers: ['example.test/backup'] } });
    const failure = await fails(world, 'cleanup db --yes --confirm db --timeout 10s', 'timeout');
    expect([failure.message, fs.existsSync(files)]).toEqual([expect.stringContaining('example.test/backup'), false]);
    await world.api.patch(pathToVolume(old), { metadata: { finalizers: null } });
  });

  test('a volume that someone deletes meanwhile leaks its disk, which is said', async ({ world }) => {
    const [old] = await migrated(world);
    const files = await world.files(old);
    const proxy = await world.proxy();
    proxy.pause('before', /^PATCH \S+\/persistentvolumes\/.*Delete/, async () => {
      await world.api.delete(pathToVolume(old));
      await until('the volume to go', async () => !(await findVolume(world, old)));
    });
    const failure = await fails(world, 'cleanup db --yes --confirm db', 'disk-not-deleted', { via: proxy });
    expect([failure.fix, fs.existsSync(files)]).toEqual([expect.stringContaining('at the provider'), true]);
  });
});
