import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { TOOLS_IMAGE } from '../../scripts/sandbox/layout.ts';
import { expect, test, until } from '../support/fixture.ts';
import { expectFileKept, expectIntact, expectOnClass } from '../support/kinds.ts';
import { ledgerDeployment } from '../support/ledger-app.ts';
import { detach, ends } from '../support/runner.ts';
import {
  AGREED,
  AT_EVICTION,
  atPhase,
  budget,
  ids,
  killed,
  refused,
  succeeds,
  volumeNameOf,
} from '../support/shorthand.ts';

const WEB = 'deployment/web';
const MIGRATE = `migrate deploy/web --to-class fast ${AGREED}`;
const ONE_ZONE = { a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' } };
const atDeleteOf = (claim) => new RegExp(`^DELETE \\S+/persistentvolumeclaims/${claim}[? ]`);

const nodesOf = async (world) => (await world.pods(WEB)).map(({ spec }) => spec.nodeName);
const isRefusedANode = ({ status }) => status.conditions?.some(({ reason }) => reason === 'Unschedulable');

async function expectAtRest(world, workload, claim, storageClass) {
  await expectIntact(world, workload);
  await expectOnClass(world, claim, storageClass);
  await world.expectNothingLeft();
}

describe('a Deployment', { timeout: 600_000 }, () => {
  test('is grown, migrated, rolled back and cleaned up, beside a StatefulSet of its name', async ({ world }) => {
    const { deployment, claims } = ledgerDeployment();
    const apply = (...objects) =>
      world.exec('kubectl apply --server-side -f -', {
        input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }),
      });
    const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...claims[0] };
    expect((await apply(claim, deployment)).code).toBe(0);
    expect((await world.run('resize web --size 1Gi')).stderr).toContain(`Did you mean ${WEB}?`);
    await world.statefulSet({ name: 'web', replicas: 0 });
    await world.ready(WEB);

    const grown = await succeeds(world, `resize deployments.apps/web --size 128Mi ${AGREED}`);
    expect(grown.json.replicas).toMatchObject([{ name: WEB, downtimeSeconds: 0 }]);
    const { json } = await succeeds(world, MIGRATE);
    expect(json.plan.replicas[0].volumes).toMatchObject([{ claim: 'data-web', action: 'copy', warm: true }]);
    expect(json.next.at(-1).command).toContain(`cleanup ${WEB}`);
    await expectAtRest(world, WEB, 'data-web', 'fast');
    // Only a field's manager may change it without a conflict.
    const next = await apply({
      ...claim,
      spec: { ...claim.spec, storageClassName: 'fast', resources: { requests: { storage: '192Mi' } } },
    });
    expect(next.code, next.output).toBe(0);
    await until('the PVC to grow', async () => (await world.volume('data-web')).spec.capacity.storage === '192Mi');
    expect((await succeeds(world, `rollback web ${AGREED}`)).json.outcome).toBe('unchanged');

    await succeeds(world, `rollback ${WEB} ${AGREED}`);
    await expectAtRest(world, WEB, 'data-web', 'standard');
    expect((await succeeds(world, `cleanup ${WEB} --yes --confirm ${WEB}`)).json.deleted).toHaveLength(2);
    const { entries } = (await succeeds(world, `history ${WEB}`)).json;
    expect(entries.map(({ command }) => command).sort()).toEqual(['cleanup', 'migrate', 'resize', 'rollback']);
    expect((await world.api.get(world.path('deployments', 'web'))).metadata.generation).toBe(1);
  });

  test('starts no pod on the old volume, whatever is done to it after the final pass', async ({ world }) => {
    await world.deployment({ strategy: 'RollingUpdate' });
    const via = await world.proxy();
    const edit = (spec) => world.api.patch(world.path('deployments', 'web'), { spec });
    const waiting = async () => (await world.pods(WEB)).filter(isRefusedANode).length;
    via.pause('before', atPhase('fencing'), async () => {
      await edit({ replicas: 3, template: { metadata: { annotations: { restarted: 'now' } } } });
      await until('the new pods to be refused a node', async () => (await waiting()) >= 3);
      // The ledger has room for one writer.
      await edit({ replicas: 0 });
      await until('only the held pod to be left', async () => (await world.pods(WEB)).length === 1);
      await edit({ replicas: 1 });
    });
    await succeeds(world, `${MIGRATE} --request-timeout 3m`, { via });
    expect(
      via.writes
        .filter(({ path }) => /persistentvolumeclaims\/data-web(\?|$)/.test(path))
        .filter(({ method }) => method === 'DELETE'),
    ).toHaveLength(1);
    await expectAtRest(world, WEB, 'data-web', 'fast');
  });

  test('is copied again if someone deletes the pod that holds it', async ({ world }) => {
    world.watcher.waive('hold-kept');
    await world.deployment();
    const via = await world.proxy();
    via.pause('before', atDeleteOf('data-web'), async () => {
      await world.exec('kubectl delete pod -l sts-storage/role=hold');
      // Some schedulers are slow to try a pod again.
      await world.exec('kubectl delete pod -l app=web --field-selector spec.nodeName=');
      await until('a new pod to write to the old volume', () => world.watcher.ledgerRuns()[1]?.log.includes('\nack '));
    });
    await succeeds(world, `${MIGRATE} --request-timeout 3m`, { via });
    await expectAtRest(world, WEB, 'data-web', 'fast');
  });

  test('with several pods has them stop together, and keeps their last writes', async ({ world }) => {
    const { a1, a2 } = await world.nodes(ONE_ZONE);
    const script =
      'read -r id </proc/sys/kernel/random/uuid; trap "sleep 1; echo bye >/data/$id; exit" TERM; echo hello >/data/$id; while :; do sleep 0.2; done';
    await world.deployment({
      on: a1,
      replicas: 2,
      class: 'local',
      container: { name: 'app', command: ['sh', '-c', script] },
    });
    const contents = async () => {
      const folder = await world.files('data-web');
      return fs
        .readdirSync(folder)
        .filter((name) => name !== 'lost+found')
        .map((name) => fs.readFileSync(path.join(folder, name), 'utf8'))
        .sort()
        .join('');
    };
    await until('both pods to write', async () => (await contents()) === 'hello\nhello\n');
    const command = `relocate ${WEB} --to-node ${a2} --allow-copy --settle 0s`;

    await budget(world, { selector: { matchLabels: { app: 'web' } }, minAvailable: 1 });
    expect((await refused(world, command, 'budget')).message).toContain('all 2 must stop together');
    await world.api.delete(world.path('poddisruptionbudgets', 'db'));
    await refused(world, `${command} --pin`, 'unsupported-for-kind');

    const { json, stderr } = await succeeds(world, `${command} --yes`);
    expect(ids(json)).toContain('pods-stop-together');
    expect(stderr).toMatch(/restart\s+all\s+2\s+pods\s+together/);
    await world.ready(WEB);
    expect(await nodesOf(world)).toEqual([a2, a2]);
    expect(json.observed).toMatchObject({ desired: 2, ready: 2 });
    await until('the old and the new writes', async () => (await contents()) === 'bye\nbye\nhello\nhello\n');
    await world.expectNothingLeft();
  });

  test('is held for an offline expansion, a snapshot and a cold copy too', async ({ world }) => {
    world.needsSandbox();
    await world.deployment({ class: 'offline' });
    await succeeds(world, `resize ${WEB} --size 128Mi --allow-restart ${AGREED}`);
    expect((await world.claim('data-web')).status.capacity.storage).toBe('128Mi');
    await succeeds(world, `${MIGRATE} --strategy snapshot`);
    const runner = await detach(world, `migrate ${WEB} --to-class standard --cold ${AGREED}`);
    expect(runner.job).toBeDefined();
    await ends(world, 0, WEB);
    await expectAtRest(world, WEB, 'data-web', 'standard');
  });

  test('is brought back by the watchdog if the run dies in the swap', async ({ world }) => {
    await world.deployment();
    const old = await volumeNameOf(world, 'data-web');
    const via = await world.proxy();
    via.kill('after', atDeleteOf('data-web'));
    await world.run(MIGRATE, { via, watchdog: true });
    await until('the watchdog to start a new pod', () => world.watcher.ledgerRuns().length === 2, 120);
    await expectIntact(world, WEB);
    expect(await volumeNameOf(world, 'data-web')).toBe(old);
    await succeeds(world, `abandon ${WEB} --yes`);
    await expectAtRest(world, WEB, 'data-web', 'standard');
  });

  test('is started again by abandon when its journal is lost', async ({ world }) => {
    await world.deployment();
    await killed(world, MIGRATE, 'after', atPhase('releasing'));
    await world.api.delete(world.path('configmaps', 'sts-storage-deployment.web'));
    await succeeds(world, `abandon ${WEB} --yes`);
    await expectIntact(world, WEB);
    await world.expectNothingLeft();
  });

  test('gets no second writer when its journal is lost while its pod shuts down', async ({ world }) => {
    const script =
      'read -r id </proc/sys/kernel/random/uuid; trap "" TERM; while :; do echo $id >>/data/log; sleep 0.2; done';
    await world.deployment({ container: { name: 'app', command: ['sh', '-c', script] } });
    const file = path.join(await world.files('data-web'), 'log');
    await until('the first write', () => fs.existsSync(file));
    await killed(world, MIGRATE, 'after', AT_EVICTION);
    await world.api.delete(world.path('configmaps', 'sts-storage-deployment.web'));

    await succeeds(world, `abandon ${WEB} --yes`);
    const writers = () => fs.readFileSync(file, 'utf8').trim().split('\n');
    await until('a new pod to write for a while', () => writers().filter((id, _, [old]) => id !== old).length > 5);
    expect(writers().filter((id, index, all) => id !== all[index - 1])).toHaveLength(2);
  });
});

describe('pvc/NAME', { timeout: 600_000 }, () => {
  const writer = (world, script) => ({
    metadata: { name: 'writer' },
    spec: world.confine({
      restartPolicy: 'Never',
      containers: [
        {
          name: 'writer',
          image: process.env.STS_TEST_IMAGE ?? TOOLS_IMAGE,
          command: ['sh', '-c', script],
          volumeMounts: [{ name: 'files', mountPath: '/files' }],
        },
      ],
      volumes: [{ name: 'files', persistentVolumeClaim: { claimName: 'files' } }],
    }),
  });

  test('is moved and grown, and a pod that needs it meanwhile starts on the new PV', async ({ world }) => {
    const { a1, a2 } = await world.nodes(ONE_ZONE);
    await world.unusedClaim('files', { on: a1, class: 'local' });
    const command = `relocate pvc/files --to-node ${a2}`;
    expect((await refused(world, command, 'stranded-claims')).fix).toContain('--allow-copy');

    const via = await world.proxy();
    via.pause('after', atDeleteOf('files'), async () => {
      // The PVC is fenced for its copy, and not only for the swap.
      expect(await world.api.list(`${world.path('pods')}?labelSelector=sts-storage/role=source`)).toHaveLength(1);
      await world.api.create(world.path('pods'), writer(world, 'echo late >/files/late'));
      await until('the pod to be refused a node', async () => isRefusedANode(await world.pod('writer')));
    });
    await succeeds(world, `${command} --allow-copy ${AGREED} --request-timeout 3m`, { via });
    await until('the pod to end', async () => (await world.pod('writer')).status.phase === 'Succeeded');
    expect((await world.pod('writer')).spec.nodeName).toBe(a2);

    // A pod that has finished is no obstacle.
    await succeeds(world, `rollback pvc/files ${AGREED}`);
    expect(JSON.stringify((await world.volume('files')).spec.nodeAffinity)).toContain(a1);
    expect(fs.readFileSync(path.join(await world.files('files'), 'late'), 'utf8')).toBe('late\n');
    await succeeds(world, `migrate pvc/files --to-class fast ${AGREED}`);
    await succeeds(world, `resize pvc/files --size 128Mi ${AGREED}`);
    expect((await world.volume('files')).spec.capacity.storage).toBe('128Mi');
    expect((await succeeds(world, 'cleanup pvc/files --yes --confirm pvc/files')).json.deleted).toHaveLength(3);
    await expectAtRest(world, 'pvc/files', 'files', 'fast');
  });

  test('is put back if the run is given up in its copy, and is copied again if its mover dies', async ({ world }) => {
    await world.unusedClaim();
    const [old, command] = [await volumeNameOf(world, 'files'), `migrate pvc/files --to-class fast ${AGREED}`];
    await killed(world, command, 'after', atDeleteOf('files'));
    await succeeds(world, 'abandon pvc/files --yes');
    expect(await volumeNameOf(world, 'files')).toBe(old);
    await expectFileKept(world);

    await killed(world, command, 'after', atDeleteOf('files'));
    await world.exec('kubectl delete pod -l sts-storage/role=source');
    await succeeds(world, `resume pvc/files ${AGREED}`);
    await expectAtRest(world, 'pvc/files', 'files', 'fast');
  });

  test("isn't swapped under a pod that has started on an empty PVC of its name", async ({ world }) => {
    await world.unusedClaim();
    const { spec } = await world.claim('files');
    const atCreation = /^POST \S+\/persistentvolumeclaims\b.*"name":"files"/;
    await killed(world, `migrate pvc/files --to-class fast ${AGREED}`, 'before', atCreation);
    // It is too large to bind to the copy, as a manifest is after a shrink.
    await world.api.create(world.path('persistentvolumeclaims'), {
      metadata: { name: 'files' },
      spec: { ...spec, volumeName: undefined, resources: { requests: { storage: '256Mi' } } },
    });
    await world.api.create(world.path('pods'), writer(world, 'trap exit TERM; while :; do sleep 0.2; done'));
    await until('the pod to start', async () => (await world.pod('writer')).status.phase === 'Running');
    const third = await volumeNameOf(world, 'files');

    const { json, output } = await world.run(`resume pvc/files ${AGREED} -o json`, { watchdog: false });
    expect(json.failure?.fix, output).toContain('--accept third-volume');
    expect(await volumeNameOf(world, 'files')).toBe(third);
    await world.exec('kubectl delete pod writer');
    await succeeds(world, `resume pvc/files --accept third-volume ${AGREED}`);
    await expectAtRest(world, 'pvc/files', 'files', 'fast');
  });
});
