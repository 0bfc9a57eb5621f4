import fs from 'node:fs';
import path from 'node:path';
import { dump } from 'js-yaml';
import { openTerminal } from '../../scripts/picture/terminal.ts';
import { ensureTool } from '../../scripts/sandbox/tools.ts';
import { expect, test } from '../support/fixture.ts';
import { claimFor, ledgerStatefulSet } from '../support/ledger-app.ts';
import { AGREED, ids, killed, paste, podUids, refused, succeeds, volumeNameOf } from '../support/shorthand.ts';
import { hasAttributesClasses } from '../support/storage.ts';
import { createResource } from './fixtures/owners/resources.ts';

const REJECTED = /updates to statefulset spec|is immutable/;

const db = (options = {}) => ledgerStatefulSet({ replicas: 1, ...options });
const yamlOf = (objects) => objects.map((each) => `---\n${dump(JSON.parse(JSON.stringify(each)))}`).join('');

/** A deploy tool, with the manifests in its source. `apply` gives the plugin what that tool renders. */
async function deployedBy(world, tool, ...first) {
  const chart = path.join(world.dir, 'chart');
  const file = path.join(chart, 'templates/all.yaml');
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(path.join(chart, 'Chart.yaml'), '{ apiVersion: v2, name: app, version: 1.0.0 }');
  const helm = tool.startsWith('helm') ? await ensureTool(tool) : undefined;
  const command = helm ? [helm, 'upgrade', '--install', 'app', chart] : [...tool.split(' '), '-f', file];
  const rendered = async () =>
    helm ? (await world.exec([helm, 'template', 'app', chart])).stdout : fs.readFileSync(file, 'utf8');
  const source = {
    helm,
    file,
    edit: (...objects) => fs.writeFileSync(file, yamlOf(objects)),
    apply: async (flags = '') => (await succeeds(world, `apply -f - ${flags}`, { input: await rendered() })).json,
    async deploy() {
      const { code, output } = await world.exec(command);
      expect(code, output).toBe(0);
      await world.ready();
    },
    async expectRejected(...objects) {
      source.edit(...objects);
      expect((await world.exec(command)).output).toMatch(REJECTED);
    },
    /** The deploy now succeeds and restarts nothing, and a second run has nothing to do. */
    async expectDeployable() {
      const pods = await podUids(world);
      await source.deploy();
      const { status } = await world.set();
      expect((await world.pods()).map(({ metadata }) => metadata.labels['controller-revision-hash'])).toEqual(
        pods.map(() => status.updateRevision),
      );
      expect(await podUids(world)).toEqual(pods);
      expect(await source.apply('--dry-run')).toMatchObject({
        outcome: 'unchanged',
        manifest: { differences: [], leftToDeploy: [] },
      });
    },
  };
  source.edit(...first);
  await source.deploy();
  return source;
}

const fieldsOf = ({ manifest }) => manifest.differences.map(({ field }) => field);
const startsOf = (world) => world.watcher.ledgerRuns().length;

test('Helm 4: each volume gets its own size and StorageClass, with one restart', async ({ world }) => {
  const home = (size) => ({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...claimFor('home', { size }) });
  const volumes = (data, wal) => ({ volumes: { data, wal, home: { claimName: 'home' } } });
  const source = await deployedBy(world, 'helm4', home('64Mi'), db(volumes({}, {})));
  const wanted = db(volumes({ size: '128Mi' }, { class: 'fast' }));
  await source.expectRejected(home('64Mi'), wanted);
  source.edit(home('96Mi'), wanted);

  const result = await source.apply(AGREED);

  expect(result.manifest.differences.map(Object.values)).toEqual([
    ['StatefulSet', 'db', 'spec.volumeClaimTemplates[data].spec.resources.requests.storage', '64Mi', '128Mi'],
    ['StatefulSet', 'db', 'spec.volumeClaimTemplates[wal].spec.storageClassName', 'standard', 'fast'],
    ['PersistentVolumeClaim', 'home', 'spec.resources.requests.storage', '64Mi', '96Mi'],
  ]);
  expect(result.plan.replicas[0].volumes.map(({ action }) => action)).toEqual(['expand', 'copy', 'expand']);
  await source.expectDeployable();
  expect(startsOf(world)).toBe(2);
  await world.expectNoWriteLost();
});

test('kubectl apply: an access mode, an attributes class and a shrink, with one restart', async ({ world }) => {
  world.needsSandbox();
  const source = await deployedBy(
    world,
    'kubectl apply',
    db({ volumes: { data: { size: '128Mi' }, wal: {}, logs: {} } }),
  );
  const volumeAttributesClassName = (await hasAttributesClasses(world)) ? 'gold' : undefined;
  const [wal, logs] = [{ claim: { accessModes: ['ReadWriteOncePod'] } }, { claim: { volumeAttributesClassName } }];
  await source.expectRejected(db({ volumes: { data: { size: '64Mi' }, wal, logs } }));

  expect((await refused(world, `apply -f ${source.file}`, 'shrink')).fix).toContain('--allow-shrink');
  const { plan } = await source.apply(`--allow-shrink ${AGREED}`);

  expect(plan.replicas[0].volumes.map(({ action }) => action)).toEqual([
    'copy',
    'copy',
    volumeAttributesClassName ? 'modify' : 'keep',
  ]);
  await source.expectDeployable();
  const statusOf = async (volume) => (await world.claim(`${volume}-db-0`)).status;
  expect((await statusOf('data')).capacity.storage).toBe('64Mi');
  expect((await statusOf('wal')).accessModes).toEqual(['ReadWriteOncePod']);
  expect((await statusOf('logs')).currentVolumeAttributesClassName).toBe(volumeAttributesClassName);
  expect(startsOf(world)).toBe(2);
  await world.expectNoWriteLost();
});

test("Helm 3: status prints the command for a failed upgrade of a template's labels", async ({ world }) => {
  const source = await deployedBy(world, 'helm3', db());
  const edit = ({ spec }) => Object.assign(spec.volumeClaimTemplates[0].metadata, { labels: { chart: 'app-2' } });
  await source.expectRejected(db({ parallel: true, edit }));
  const failures = async (command) =>
    (await succeeds(world, command, { as: 'admin' })).json.findings.filter(({ id }) => id === 'deploy-failed');

  const [{ severity, fix }] = await failures('status');
  expect(severity).toBe('warning');
  await paste(world, `${fix.replace('\nhelm ', `\n'${source.helm}' `)} --yes`);

  expect(await failures('status db')).toMatchObject([{ severity: 'info', fix: expect.stringContaining('upgrade') }]);
  await source.expectDeployable();
  expect(await failures('status db')).toEqual([]);
  expect((await succeeds(world, 'rollback db --dry-run')).json.next).toEqual([
    { why: expect.stringContaining('Revert the change') },
  ]);
  expect(startsOf(world)).toBe(1);
});

test('kubectl apply: a new selector and serviceName keep the PVC', async ({ world }) => {
  const source = await deployedBy(world, 'kubectl apply', db());
  const volume = await volumeNameOf(world, 'data-db-0');
  const spec = { serviceName: 'db-headless', selector: { matchLabels: { app: 'db', tier: 'data' } } };
  await source.expectRejected(
    db({ labels: { tier: 'data' }, spec, edit: ({ metadata }) => delete metadata.labels.tier }),
  );

  expect(fieldsOf(await source.apply(AGREED))).toEqual(['spec.selector.matchLabels.tier', 'spec.serviceName']);

  await source.expectDeployable();
  expect([(await world.pod('db-0')).spec.subdomain, startsOf(world)]).toEqual(['db-headless', 2]);
  expect(await volumeNameOf(world, 'data-db-0')).toBe(volume);
  await world.expectNoWriteLost();
});

test('Helm 4: a template is added with its mount, and then removed with its PVC kept', async ({ world }) => {
  const source = await deployedBy(world, 'helm4', db());
  const edit = ({ spec }) => {
    spec.volumeClaimTemplates.unshift(claimFor('wal'));
    spec.template.spec.containers[0].volumeMounts.unshift({ name: 'wal', mountPath: '/wal' });
  };
  await source.expectRejected(db({ edit }));
  expect(fieldsOf(await source.apply(AGREED))).toEqual(['spec.volumeClaimTemplates[wal]']);
  await source.expectDeployable();

  await source.expectRejected(db());
  await source.apply(AGREED);
  await source.expectDeployable();

  expect([(await world.claim('wal-db-0')).status.phase, startsOf(world)]).toEqual(['Bound', 3]);
  expect(ids((await succeeds(world, 'status db')).json)).toContain('kept-claims');
  const { json } = await succeeds(world, 'cleanup db --dry-run');
  expect(json.deleted.map(({ claim }) => claim)).toEqual(['wal-db-0']);
  await world.expectNoWriteLost();
});

test('server-side apply: a renamed template is refused until --rename, and then keeps its disk', async ({ world }) => {
  const source = await deployedBy(world, 'kubectl apply --server-side', db());
  const volume = await volumeNameOf(world, 'data-db-0');
  const edit = ({ spec }) => {
    spec.volumeClaimTemplates[0].metadata.name = 'pgdata';
    spec.template.spec.containers[0].volumeMounts[0].name = 'pgdata';
  };
  await source.expectRejected(db({ edit }));

  expect((await refused(world, `apply -f ${source.file}`, 'starts-empty')).fix).toContain('--rename data=pgdata');
  await source.apply(`--rename data=pgdata ${AGREED}`);

  await source.expectDeployable();
  expect([await volumeNameOf(world, 'pgdata-db-0'), startsOf(world)]).toEqual([volume, 2]);
});

test('a file is a fleet, which continues after a kill and leaves the rest to the deploy', async ({ world }) => {
  const sets = (size, image?) => [
    db({ size, container: image && { image } }),
    db({ name: 'cache', replicas: 0, size }),
    db({ name: 'same', replicas: 0, size: size === '64Mi' ? size : '0.0625Gi' }),
  ];
  const source = await deployedBy(world, 'kubectl apply', ...sets('64Mi'));
  source.edit(...sets('128Mi', 'lab.test/db:2'), db({ name: 'new' }));
  const apply = `apply -f ${path.dirname(source.file)}`;

  const { json, output } = await succeeds(world, `${apply} --dry-run`);
  expect(json.statefulSets.map(({ name, outcome, manifest }) => [name, outcome, manifest.leftToDeploy])).toEqual([
    ['db', 'planned', ['spec.template.spec.containers[ledger].image']],
    ['cache', 'planned', []],
    ['same', 'unchanged', []],
    ['new', 'unchanged', []],
  ]);
  expect(ids(json)).toEqual(expect.arrayContaining(['left-to-deploy', 'not-deployed']));
  expect(output).toContain('spec.volumeClaimTemplates[data].spec.resources.requests.storage: 64Mi → 128Mi');

  await killed(world, `${apply} --yes`, 'before', /^POST \S+\/statefulsets(?!\S*dryRun)\S* .*"name":"db"/);
  await succeeds(world, `${apply} --yes`);

  const via = await world.proxy();
  expect([(await succeeds(world, `${apply} --yes`, { via })).json.outcome, via.writes]).toEqual(['unchanged', []]);
  expect((await world.set()).spec.template.spec.containers[0].image).not.toBe('lab.test/db:2');
  expect(startsOf(world)).toBe(1);
});

/** Argo CD and Flux record the API server's own error. */
const errorOf = async (world, set) =>
  (await world.api.patch(world.path('statefulsets', 'db'), set).catch((error) => error)).message;

const APPLICATION = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', plural: 'applications' };

test('Argo CD: once its sync has failed on the change, self-heal stays on', async ({ world, onTestFinished }) => {
  const { namespace } = world;
  const name = `shop-${namespace}`;
  const resource = { kind: 'StatefulSet', namespace, name: 'db' };
  const application = await createResource(world, APPLICATION, name, {
    spec: { syncPolicy: { automated: { selfHeal: true } } },
    status: { resources: [{ ...resource, status: 'Synced' }] },
  });
  const annotations = { 'argocd.argoproj.io/tracking-id': `${name}:apps/StatefulSet:${namespace}/db` };
  const manifest = (size) =>
    db({ replicas: 0, size, edit: ({ metadata }) => Object.assign(metadata, { annotations }) });
  const source = await deployedBy(world, 'kubectl apply', manifest('64Mi'));
  source.edit(manifest('128Mi'));
  await refused(world, `apply -f ${source.file}`, 'gitops-self-heal');

  const message = await errorOf(world, manifest('128Mi'));
  const operationState = {
    phase: 'Failed',
    syncResult: { resources: [{ ...resource, status: 'SyncFailed', message }] },
  };
  const resources = [{ ...resource, status: 'OutOfSync' }];
  await world.api.patch(application.path, { status: { resources, operationState } });
  const { json } = await succeeds(world, 'status');
  expect(json.findings.find(({ id }) => id === 'deploy-failed').fix).toContain(
    `argocd app manifests ${name} | kubectl sts-storage apply -f - `,
  );

  // The manifests come from a pipe, and the answer from the terminal.
  const terminal = await openTerminal(80, 24, world.env());
  onTestFinished(terminal.close);
  await terminal.type(`cat ${source.file} | kubectl sts-storage apply -f -; echo "exit $?"`);
  await terminal.waitFor(/\[y\/N\]$/);
  await terminal.press('y', 'Enter');
  expect(await terminal.waitFor(/exit \d/)).toMatch(new RegExp(`argocd app sync ${name}[^]*exit 0`));
  await source.expectDeployable();
});

test.for([
  ['Kustomization', 'kustomize.toolkit.fluxcd.io/v1', 'flux build kustomization apps --path ./prod -n '],
  ['HelmRelease', 'helm.toolkit.fluxcd.io/v2', 'helm get manifest shop --revision 4 -n flux-system '],
])('Flux: a %s that has failed on the change stays on', async ([kind, apiVersion, command], { world }) => {
  const [group] = apiVersion.split('/');
  const labels = { [`${group}/name`]: 'apps', [`${group}/namespace`]: world.namespace };
  await world.statefulSet({ replicas: 0, labels });
  const wanted = db({ replicas: 0, labels, size: '128Mi' });
  await createResource(world, { apiVersion, kind, plural: `${kind.toLowerCase()}s` }, 'apps', {
    spec: { path: './prod', driftDetection: { mode: 'enabled' } },
    status: {
      conditions: [{ type: 'Ready', status: 'False', message: await errorOf(world, wanted) }],
      storageNamespace: 'flux-system',
      history: [{ name: 'shop', version: 4, status: 'failed' }],
    },
  });

  const { findings } = (await succeeds(world, 'status db')).json;
  expect(findings.find(({ id }) => id === 'deploy-failed').fix).toContain(`\n${command}`);
  const { json } = await succeeds(world, 'apply -f - --dry-run', { input: JSON.stringify(wanted) });
  expect([json.outcome, json.next[0].command]).toEqual(['planned', expect.stringMatching(/^flux reconcile /)]);
});
