import path from 'node:path';
import { ensureTool } from '../../scripts/sandbox/tools.ts';
import { expect, test } from '../support/fixture.ts';
import { ledgerStatefulSet } from '../support/ledger-app.ts';
import { AGREED, paste, succeeds } from '../support/shorthand.ts';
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
  ['Helm 3', helm('helm3'), /Helm release shop.*looks like persistence\.size\./],
  ['Helm 4', helm('helm4'), /Helm release shop.*looks like persistence\.size\./],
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
