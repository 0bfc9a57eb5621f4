import { describe } from 'vitest';
import { expect, onSandbox, pathOf, test, until } from '../support/fixture.ts';
import { runnerRoles } from '../support/leftovers.ts';
import { expectClaimNamed, neighbourOf, Renaming } from '../support/renaming.ts';
import { detach, ends } from '../support/runner.ts';
import { ids, killed, refused, succeeds, volumeNameOf } from '../support/shorthand.ts';

const YES = '--yes --timeout 3m';
const OWNING = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' } };
/** The write that takes a PV from its old PVC. */
const AT_FENCE = /^PATCH \S+\/persistentvolumes\/.*"claimRef"/;

const phases = async (world) =>
  Object.fromEntries((await world.claims()).map(({ metadata, status }) => [metadata.name, status.phase]));
const becomes = (world, wanted) =>
  until(
    `the PVCs to be ${JSON.stringify(wanted)}`,
    async () => JSON.stringify(await phases(world)) === JSON.stringify(wanted),
  );
const findingOf = (json, id) => json.findings.find((each) => each.id === id);
const policyOf = async (world, name) =>
  (await world.api.get(pathOf('persistentvolumes', undefined, name))).spec.persistentVolumeReclaimPolicy;

async function editJournal(world, name, edit) {
  const path = world.path('configmaps', `sts-storage-${name}`);
  const text = edit((await world.api.get(path)).data['journal.json']);
  await world.api.patch(path, { data: { 'journal.json': text } });
}

describe.skipIf(!onSandbox)('rename', () => {
  test('gives a StatefulSet a new name, keeps the old one from starting empty, and rolls back', async ({ world }) => {
    await world.statefulSet({ replicas: 2, spec: { ...OWNING, ordinals: { start: 3 } } });
    const renaming = new Renaming({ world, name: 'db' }, { world, name: 'store' });

    const unconfirmed = await world.run(`rename db store ${YES}`);
    expect([unconfirmed.code, unconfirmed.output]).toEqual([2, expect.stringMatching(/service stops[^]*--confirm db/)]);
    const { json } = await succeeds(world, `rename db store --confirm db ${YES}`);

    expect(json.plan.rename.volumes.map(({ from, to }) => `${from} ${to}`)).toEqual([
      'data-db-3 data-store-3',
      'data-db-4 data-store-4',
    ]);
    expect(json.replicas).toEqual([expect.objectContaining({ name: 'store', state: 'done' })]);
    await renaming.expectAtRest('to');
    expect((await world.set('store')).spec).toMatchObject({ replicas: 2, ...OWNING });
    expect((await succeeds(world, `rename db store ${YES}`)).json.outcome).toBe('unchanged');

    // As a deploy of the old manifest would.
    await world.api.patch(world.path('statefulsets', 'db'), { spec: { replicas: 2 } });
    await until('its pod to be refused a node', async () =>
      (await world.pods())[0]?.status.conditions?.some(({ status }) => status === 'False'),
    );
    expect(findingOf((await world.run('status db -o json')).json, 'renamed').severity).toBe('warning');
    await refused(world, 'cleanup db --confirm db', 'source-outdated');

    await succeeds(world, `rollback store ${YES}`);
    await renaming.expectAtRest('from');
    await becomes(world, { 'data-db-3': 'Bound', 'data-db-4': 'Bound' });
    expect((await world.api.list(world.path('statefulsets'))).map(({ spec }) => spec)).toMatchObject([OWNING]);
    expect((await succeeds(world, `rollback db ${YES}`)).json.outcome).toBe('unchanged');
    expect((await succeeds(world, 'history db')).json.entries.map(({ command }) => command)).toEqual([
      'rename',
      'rollback',
    ]);
  });

  test('takes scaled-down and kept volumes to another namespace, once the pods could start there', async ({
    world,
  }) => {
    const [there] = await Promise.all([neighbourOf(world), world.statefulSet({ replicas: 2, parallel: true })]);
    await world.scale(1);
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' } };
    await world.apply(secret);
    const needsSecret = [
      { op: 'add', path: '/spec/template/spec/containers/0/envFrom', value: [{ secretRef: { name: 'login' } }] },
    ];
    await world.exec(['kubectl', 'patch', 'sts', 'db', '--type', 'json', '-p', JSON.stringify(needsSecret)]);
    await until('the rollout', async () => (await world.pods())[0]?.spec.containers[0].envFrom);
    await world.ready();
    const kept = await world.handMadeVolume({ hostPath: { path: `/${world.namespace}/kept` } });
    const marks = { 'sts-storage/owner': `${world.namespace}/db`, 'sts-storage/claim': 'data-db-0' };
    const keptPath = pathOf('persistentvolumes', undefined, kept);
    await world.api.patch(keptPath, {
      metadata: { labels: { 'sts-storage/kept': world.namespace }, annotations: marks },
    });
    const renaming = new Renaming({ world, name: 'db' }, { world: there, name: 'db' });
    const command = `rename db --to-namespace ${there.namespace} --confirm db`;

    await there.apply({
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'few' },
      spec: { hard: { persistentvolumeclaims: '1' } },
    });
    await until(
      'the quota to be counted',
      async () => (await there.api.get(there.path('resourcequotas', 'few'))).status?.used,
    );
    const { json: refusal } = await world.run(`${command} --yes -o json`);
    expect(findingOf(refusal, 'pod-reference').message).toMatch(/Secret login/);
    expect(findingOf(refusal, 'admission').message).toMatch(/quota few limits persistentvolumeclaims/);
    await there.api.delete(there.path('resourcequotas', 'few'));
    await there.apply(secret);
    await until('the quota to be forgotten', async () => (await world.run(`${command} --dry-run`)).code === 0);

    await detach(world, `${command} ${YES}`);
    await ends(world, 0);
    await renaming.expectAtRest('to');
    expect(await phases(there)).toEqual({ 'data-db-0': 'Bound', 'data-db-1': 'Bound' });
    expect((await there.run('status db -o json')).json.statefulSets[0].kept).toMatchObject([{ volume: kept }]);

    const ownerReferences = [
      { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'db', uid: (await world.set()).metadata.uid },
    ];
    await world.unusedClaim();
    await world.api.patch(world.path('persistentvolumeclaims', 'files'), { metadata: { ownerReferences } });
    await refused(world, 'cleanup db --confirm db', 'volume-in-use');
    await world.api.patch(world.path('persistentvolumeclaims', 'files'), { metadata: { ownerReferences: null } });
    await succeeds(world, `cleanup db --confirm db ${YES}`);
    await becomes(world, { files: 'Bound' });
    expect(await world.api.list(world.path('statefulsets'))).toEqual([]);
    // Only the kept PV that came with the rename goes back.
    const theirs = await there.handMadeVolume({ hostPath: { path: `/${there.namespace}/kept` } });
    const theirPath = pathOf('persistentvolumes', undefined, theirs);
    await there.api.patch(theirPath, {
      metadata: {
        labels: { 'sts-storage/kept': there.namespace },
        annotations: { ...marks, 'sts-storage/owner': `${there.namespace}/db` },
      },
    });
    await succeeds(there, `rollback db --confirm db ${YES}`);
    await renaming.expectAtRest('from');
    const keptIn = async (path) => (await world.api.get(path)).metadata.labels['sts-storage/kept'];
    expect([await keptIn(keptPath), await keptIn(theirPath)]).toEqual([world.namespace, there.namespace]);
  });

  test("turns a Deployment's PVC into replica 0 of a StatefulSet that exists, and keeps the PV that it had", async ({
    world,
  }) => {
    await Promise.all([world.deployment(), world.statefulSet({ replicas: 1, spec: OWNING })]);
    const renaming = new Renaming({ world, name: 'deployment/web' }, { world, name: 'db' });
    const [data, replaced] = [await volumeNameOf(world, 'data-web'), await volumeNameOf(world, 'data-db-0')];
    const command = 'rename deployment/web db --confirm deployment/web';

    await refused(world, command, 'replaces-data');
    const { json } = await succeeds(world, `${command} --accept replaces-data ${YES}`);
    await renaming.expectAtRest('to');
    expect([await volumeNameOf(world, 'data-db-0'), json.kept, await policyOf(world, replaced)]).toMatchObject([
      data,
      [{ volume: replaced }],
      'Retain',
    ]);

    await succeeds(world, `rollback deployment/web ${YES}`);
    await renaming.expectAtRest('from');
    expect([await volumeNameOf(world, 'data-db-0'), await policyOf(world, replaced)]).toEqual([replaced, 'Delete']);
    expect((await world.set()).spec).toMatchObject({ replicas: 0, ...OWNING });
  });

  test("doesn't let the new StatefulSet delete its PVC, when a rollback comes while its pod is stopping", async ({
    world,
  }) => {
    await Promise.all([world.deployment(), world.statefulSet({ replicas: 1, spec: OWNING })]);
    world.watcher.waive('one-down');
    const own = await volumeNameOf(world, 'data-db-0');
    const setFinalizers = (finalizers) => world.api.patch(world.path('pods', 'db-0'), { metadata: { finalizers } });
    await setFinalizers(['test/slow']);
    const command = `rename deployment/web db --accept replaces-data --confirm deployment/web ${YES}`;
    await killed(world, command, 'after', /^PATCH \S+\/statefulsets\/db(?!\S*dryRun)/);

    const early = await world.run('rollback deployment/web --yes --timeout 2s', { watchdog: false });
    const { whenScaled } = (await world.set()).spec.persistentVolumeClaimRetentionPolicy;
    await setFinalizers(null);
    expect([early.code, whenScaled], early.output).toEqual([1, 'Retain']);

    await succeeds(world, `rollback deployment/web ${YES}`, { watchdog: false });
    expect((await world.set()).spec).toMatchObject({ replicas: 0, ...OWNING });
    expect(await volumeNameOf(world, 'data-db-0')).toBe(own);
  });

  test('renames a Deployment, goes back on Ctrl-C, and can be resumed under the new name', async ({ world }) => {
    await world.deployment();
    const renaming = new Renaming({ world, name: 'deployment/web' }, { world, name: 'deployment/wiki' });
    const via = await world.proxy();
    via.pause('after', AT_FENCE, async () => {
      // A pod that waits for one of the PVCs must not keep the service down.
      const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data-wiki' } }];
      const spec = { containers: [{ name: 'idle', image: 'busybox' }], volumes };
      await world.api.create(world.path('pods'), { metadata: { name: 'waiting' }, spec });
      via.victim.signal('SIGINT');
    });

    const { code, output } = await world.run(`rename deploy/web wiki --confirm deployment/web ${YES}`, {
      via,
      watchdog: false,
    });
    expect([code, output]).toEqual([
      130,
      expect.stringContaining(`Every PV belongs to Deployment ${world.namespace}/web`),
    ]);
    await renaming.expectIntact('from');
    await world.api.delete(world.path('pods', 'waiting'));
    expect(ids((await world.run('status deployment/wiki -o json')).json)).toEqual(['operation-unfinished']);
    expect((await world.run('migrate deployment/wiki --to-class fast --yes')).code).toBe(4);

    await succeeds(world, `resume deployment/wiki ${YES}`, { watchdog: false });
    await renaming.expectAtRest('to');
    expect(await phases(world)).toEqual({ 'data-web': 'Lost', 'data-wiki': 'Bound' });
  });

  test('renames a PVC only if nothing uses it', async ({ world }) => {
    await Promise.all([world.unusedClaim(), world.statefulSet({ replicas: 1 })]);
    const { fix } = await refused(world, 'rename pvc/data-db-0 other', 'rename-impossible');
    expect(fix).toContain('sts-storage rename db NEW');
    await refused(world, `rename db ${'x'.repeat(53)}`, 'rename-impossible');

    await succeeds(world, `rename pvc/files archive --confirm pvc/files ${YES}`);
    await becomes(world, { archive: 'Bound', 'data-db-0': 'Bound' });
    await succeeds(world, `rollback pvc/archive ${YES}`);
    await expectClaimNamed(world, 'files');
  });

  test('needs rights in both namespaces, and does nothing for a tenant who edits the journal', async ({ world }) => {
    const [there, third] = await Promise.all([
      neighbourOf(world),
      neighbourOf(world),
      world.statefulSet({ replicas: 1 }),
    ]);
    const renaming = new Renaming({ world, name: 'db' }, { world: there, name: 'db' });
    const ownOnly = await world.user([]);
    await world.api.create(world.path('rolebindings'), {
      metadata: { name: 'tenant' },
      subjects: [{ kind: 'Group', name: `system:serviceaccounts:${world.namespace}` }],
      roleRef: {
        apiGroup: 'rbac.authorization.k8s.io',
        kind: 'ClusterRole',
        name: world.stage.roles.find((role) => role.endsWith('-rename')),
      },
    });
    await until('a tenant to be refused for the other namespace', async () => {
      const { code, output } = await world.run(`rename db --to-namespace ${there.namespace} --dry-run`, {
        as: ownOnly,
      });
      return code === 3 && output.includes(`persistentvolumeclaims in ${there.namespace}`);
    });
    await killed(
      world,
      `rename db --to-namespace ${there.namespace} --confirm db ${YES}`,
      'before',
      /^POST \S+\/statefulsets(?!\S*dryRun)/,
    );

    // Another destination, or another pod for the destination.
    for (const [one, other] of [
      [there.namespace, third.namespace],
      ['"dnsPolicy":', '"hostPID":true,"dnsPolicy":'],
    ]) {
      await editJournal(world, 'db', (text) => text.replaceAll(one, other));
      await refused(world, 'resume db', 'journal-corrupt');
      await editJournal(world, 'db', (text) => text.replaceAll(other, one));
    }
    await succeeds(there, `resume db ${YES}`, { watchdog: false });

    // An unfinished rollback that nobody began.
    await editJournal(world, 'db', (text) => {
      const journal = JSON.parse(text);
      const [{ plan, finishedAt, ...done }] = journal.history;
      const undoing = {
        ...plan,
        command: 'rollback',
        undoes: { id: done.id, command: 'rename', startedAt: done.startedAt },
      };
      return JSON.stringify({
        ...journal,
        operation: { ...done, id: 'forged', state: 'running', isRebinding: true, plan: undoing },
      });
    });
    await succeeds(world, `resume db ${YES}`);
    await renaming.expectAtRest('to');
  });

  test('has a watchdog, which starts the pods again if the plugin dies while they are stopped', async ({ world }) => {
    const [there] = await Promise.all([neighbourOf(world), world.statefulSet({ replicas: 1 })]);
    const renaming = new Renaming({ world, name: 'db' }, { world: there, name: 'store' });
    const via = await world.proxy();
    via.kill('after', AT_FENCE);
    await world.run(`rename db store --to-namespace ${there.namespace} --confirm db ${YES}`, { via, watchdog: true });

    await until('the old name to serve again', async () => (await renaming.serving()) === 'from', 120);
    await until('the watchdog to remove itself', async () => (await runnerRoles(world)).length === 0, 180);
    await succeeds(world, `abandon db ${YES}`);
    await renaming.expectAtRest('from');
    await becomes(there, {});
  });
});
