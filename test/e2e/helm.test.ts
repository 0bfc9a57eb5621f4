import fs from 'node:fs';
import path from 'node:path';
import { dump } from 'js-yaml';
import { describe } from 'vitest';
import { ensureTool } from '../../scripts/sandbox/tools.ts';
import { expect, test, until } from '../support/fixture.ts';
import { claimFor, ledgerDeployment, ledgerStatefulSet } from '../support/ledger-app.ts';
import { AGREED, killed, paste, succeeds } from '../support/shorthand.ts';
import { expectOutcome, RESIZE, sizeOf, uidsOf } from './fixtures/owners/story.ts';

const CHART = path.join(import.meta.dirname, 'fixtures/owners/chart');

const manifestOf = (size, minReadySeconds) => ledgerStatefulSet({ replicas: 1, size, spec: { minReadySeconds } });

const helm = (tool) => async (world, size, seconds) => {
  const input = JSON.stringify({ manifest: manifestOf('SIZE', seconds), persistence: { size } });
  return world.exec([await ensureTool(tool), 'upgrade', '--install', 'shop', CHART, '-f', '-'], { input });
};

const kubectl = (flags) => (world, size, seconds) =>
  world.exec(`kubectl apply ${flags} -f -`, { input: JSON.stringify(manifestOf(size, seconds)) });

test.for([
  ['Helm 3', helm('helm3'), /Helm release shop.*is probably persistence\.size\./],
  ['Helm 4', helm('helm4'), /Helm release shop.*is probably persistence\.size\./],
  ['client-side apply', kubectl(''), /size 128Mi .* manifest/],
  ['server-side apply', kubectl('--server-side'), /size 128Mi .* manifest/],
])('%s: with the change that we name, the next deploy succeeds', async ([, deploy, advice], { world }) => {
  const expectDeployed = async (size, seconds) => {
    const { code, output } = await deploy(world, size, seconds);
    expect(code, output).toBe(0);
  };
  await expectDeployed('64Mi', 1);
  await world.ready();
  const pods = await world.pods();

  // The name of a chart's value is in Helm's Secret, which the plugin's roles can't read.
  const { json } = expectOutcome(await world.run(`${RESIZE} --dry-run`, { as: 'admin' }), 'planned');
  expect(json.next.map(({ why }) => why).join('\n')).toMatch(advice);
  expect(expectOutcome(await world.run(RESIZE), 'done').json.next[0].why).toContain('128Mi');

  // Another field changes too, which only its manager may do without a conflict.
  await expectDeployed('128Mi', 2);
  const set = await world.set();
  expect([sizeOf(set), set.spec.minReadySeconds]).toEqual(['128Mi', 2]);
  expect(uidsOf(await world.pods())).toEqual(uidsOf(pods));
});

test.for(['helm3', 'helm4'])('%s: status warns until the printed upgrade has been run', async (tool, { world }) => {
  const [program, chart] = [await ensureTool(tool), path.join(CHART, '../two-sets')];
  const manifest = (name, replicas, component) =>
    ledgerStatefulSet({
      name,
      replicas,
      size: 'SIZE',
      class: 'CLASS',
      labels: { 'app.kubernetes.io/component': component },
    });
  const input = JSON.stringify({
    manifests: { primary: manifest('main', 0, 'primary'), readReplicas: manifest('db', 1, 'read') },
  });
  const installed = await world.exec([program, 'install', 'shop', chart, '-f', '-'], { input });
  expect(installed.code, installed.output).toBe(0);
  await world.ready();
  const admin = { as: 'admin' };
  const findings = async (command, options?) =>
    (await succeeds(world, command, options)).json.findings.filter(({ id }) => id.startsWith('release-'));
  expect(await findings('status db', admin)).toEqual([]);

  const { json } = await succeeds(world, `migrate db --to-class fast --size 128Mi ${AGREED}`, admin);
  const upgrade = `helm upgrade shop REPO/two-sets --version 2.1.0 --reuse-values --set readReplicas.persistence.size=128Mi --set readReplicas.persistence.storageClass=fast -n ${world.namespace} --kube-context `;
  expect(json.next[0].command).toContain(upgrade);
  expect(await findings('status db')).toMatchObject([{ id: 'release-unknown' }]);
  const [warning] = await findings('status', admin);
  expect(warning).toMatchObject({ id: 'release-outdated', statefulSet: 'db', fix: expect.stringContaining(upgrade) });

  await paste(
    world,
    warning.fix.replace('\nhelm upgrade shop REPO/two-sets', `\n'${program}' upgrade shop '${chart}'`),
  );
  expect(await findings('status db', admin)).toEqual([]);
  await world.expectNoWriteLost();
});

/** A chart with these manifests, in which SIZE, CLASS and VERSION stand for its values and its version. */
async function chartOf(world, manifests) {
  const [program, dir] = [await ensureTool('helm4'), path.join(world.dir, 'app')];
  const text = manifests
    .map((manifest) => `---\n${dump(JSON.parse(JSON.stringify(manifest)))}`)
    .join('')
    .replaceAll('SIZE', '{{ .Values.persistence.size }}')
    .replaceAll('CLASS', '{{ .Values.persistence.storageClass }}')
    .replaceAll('VERSION', '{{ .Chart.Version }}');
  fs.mkdirSync(`${dir}/templates`, { recursive: true });
  fs.writeFileSync(`${dir}/templates/all.yaml`, text);
  fs.writeFileSync(`${dir}/values.yaml`, 'persistence: { size: 64Mi, storageClass: standard }');
  let patch = 0;
  /** Each upgrade is to a new version of the chart. */
  async function upgrade(...settings) {
    fs.writeFileSync(`${dir}/Chart.yaml`, `{ apiVersion: v2, name: app, version: 1.0.${patch++} }`);
    const flags = settings.flatMap((each) => ['--set', `persistence.${each}`]);
    const { code, output } = await world.exec([
      program,
      'upgrade',
      '--install',
      'app',
      dir,
      '--reuse-values',
      ...flags,
    ]);
    expect(code, output).toBe(0);
  }
  await upgrade();
  return {
    upgrade,
    paste: (command) => paste(world, command.replace('helm upgrade app REPO/app', `'${program}' upgrade app '${dir}'`)),
  };
}

describe('a PVC that a Helm 4 chart makes', () => {
  const MIGRATE = `migrate db --to-class fast ${AGREED}`;
  const AT_CREATE = /^POST \S+\/persistentvolumeclaims\b.*"name":"home"/;

  async function install(world) {
    const { spec } = claimFor('home', { size: 'SIZE', class: 'CLASS' });
    const metadata = { name: 'home', labels: { 'helm.sh/chart': 'app-VERSION' } };
    const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata, spec };
    const chart = await chartOf(world, [claim, ledgerStatefulSet({ replicas: 1, claimName: 'home' })]);
    await world.ready();
    return chart;
  }

  const helmsFields = async (world) =>
    (await world.claim('home')).metadata.managedFields.find(({ manager }) => manager === 'helm')?.fieldsV1;

  test('gets its field managers back after a resize and a migration, with no write in the outage', async ({
    world,
  }) => {
    const { upgrade } = await install(world);
    const fields = await helmsFields(world);

    await killed(world, RESIZE, 'after', /^PATCH \S+\/persistentvolumeclaims\/home.*128Mi/);
    await succeeds(world, `resume db ${AGREED}`);
    expect(await helmsFields(world)).toEqual(fields);
    await upgrade('size=192Mi');
    await until('the PVC to grow', async () => (await world.claim('home')).status.capacity.storage === '192Mi');

    const via = await world.proxy();
    await succeeds(world, MIGRATE, { via });
    const indexOf = (pattern) =>
      via.writes.findLastIndex(({ method, path, body }) => pattern.test(`${method} ${path} ${body}`));
    expect(indexOf(/^PATCH \S+\/home.*"managedFields"/)).toBeGreaterThan(
      indexOf(/^PATCH \S+\/pods\/db-0.*"finalizers"/),
    );
    expect(await helmsFields(world)).toEqual(fields);
    await upgrade('storageClass=fast', 'size=256Mi');
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });

  test.for([
    ['resume', 'fast'],
    ['abandon', 'standard'],
  ])('gets them back when the plugin dies in the swap, and %s follows', async ([command, storageClass], { world }) => {
    const { upgrade } = await install(world);
    const { uid } = (await world.claim('home')).metadata;

    await killed(world, MIGRATE, 'after', AT_CREATE);
    await succeeds(world, `${command} db --yes`);

    const { metadata, spec } = await world.claim('home');
    expect([metadata.uid === uid, spec.storageClassName]).toEqual([false, storageClass]);
    await upgrade(`storageClass=${storageClass}`, 'size=128Mi');
    await world.ready();
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });
});

test("the advice for a Deployment's PVC names its Helm value, until the release has it", async ({ world }) => {
  const { deployment, claims } = ledgerDeployment({ size: 'SIZE', class: 'CLASS' });
  const chart = await chartOf(world, [{ apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...claims[0] }, deployment]);
  await world.ready('deployment/web');
  const as = { as: 'admin' };
  const outdated = async () =>
    (await world.run('status deployment/web -o json', as)).json.findings.find(({ id }) => id === 'release-outdated');

  const { json } = await succeeds(world, `resize deployment/web --size 128Mi ${AGREED}`, as);

  const { command } = json.next.find(({ why }) => why.includes('is probably persistence.size.'));
  expect((await outdated()).fix).toContain('--set persistence.size=128Mi');
  await chart.paste(command);
  expect(await outdated()).toBeUndefined();
});

test('a release gets one upgrade, which names only the StatefulSets that were left out', async ({ world }) => {
  const admin = { as: 'admin' };
  const rings = { 'db-a': 'first', 'db-b': 'first', 'db-c': 'second' };
  const chart = await chartOf(
    world,
    Object.entries(rings).map(([name, ring]) =>
      ledgerStatefulSet({ name, replicas: 0, size: 'SIZE', labels: { ring } }),
    ),
  );
  const upgradesIn = (text) => text.match(/helm upgrade app REPO.*/g);

  const both = await world.run('resize -l ring=first --size 128Mi --yes', admin);
  expect([both.code, upgradesIn(both.output)?.length], both.output).toEqual([0, 1]);
  expect(both.output.replace(/\s+/g, ' ')).toMatch(
    /"data" of db-a, db-b in .* That value seems to apply to "data" of db-c too/,
  );

  const { json } = await succeeds(world, 'resize db-c --size 128Mi --yes', admin);
  expect(json.next).toEqual([
    { why: expect.not.stringContaining('first'), command: expect.stringContaining('helm upgrade') },
  ]);
  const outdated = async () =>
    (await succeeds(world, 'status', admin)).json.findings.filter(({ id }) => id === 'release-outdated');
  const fixes = (await outdated()).map(({ fix }) => fix);
  expect([fixes.length, upgradesIn(fixes.join('\n')).length]).toEqual([3, 1]);

  await chart.paste(json.next[0].command);
  expect(await outdated()).toEqual([]);
});
