import { expect, test } from '../support/fixture.ts';
import { paste } from '../support/shorthand.ts';
import { PROMETHEUS, startOperator } from './fixtures/owners/operator.ts';
import { createResource } from './fixtures/owners/resources.ts';
import { DELETE_SET, expectOutcome, expectRefusal, RESIZE, sizeOf } from './fixtures/owners/story.ts';

const APPLICATION = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', plural: 'applications' };
const KUSTOMIZATION = { apiVersion: 'kustomize.toolkit.fluxcd.io/v1', kind: 'Kustomization', plural: 'kustomizations' };
const HELM_RELEASE = { apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'HelmRelease', plural: 'helmreleases' };

const syncOptionsOf = async (world) =>
  (await world.claim('data-db-0')).metadata.annotations['argocd.argoproj.io/sync-options'];

/** The plugin's roles don't let anyone change what Argo CD or Flux does. */
const pasteAsAdmin = (world, fix) => paste(world, `${fix} --token ${world.stage.admin.token}`);

function fluxLabels(world, { apiVersion }) {
  const [group] = apiVersion.split('/');
  return { [`${group}/name`]: 'apps', [`${group}/namespace`]: world.namespace };
}

async function deployWithArgo(world) {
  const name = `shop-${world.namespace}`;
  await createResource(world, APPLICATION, name, {
    spec: { syncPolicy: { automated: { selfHeal: true, prune: true } } },
    status: { resources: [{ kind: 'StatefulSet', namespace: world.namespace, name: 'db' }] },
  });
  await world.statefulSet({
    replicas: 1,
    labels: { 'app.kubernetes.io/instance': name },
    edit: ({ spec }) => void (spec.selector.matchLabels = spec.template.metadata.labels),
  });
}

test('Argo CD: refused until self-heal is off, and no claim can be pruned in the gap', async ({ world }) => {
  await deployWithArgo(world);
  const { fix } = await expectRefusal(world, RESIZE, 'gitops-self-heal');
  expectOutcome(await world.run(`${RESIZE} --claims-only`), 'done');

  await pasteAsAdmin(world, fix);
  const proxy = await world.proxy();
  proxy.pause('before', DELETE_SET, async () => expect(await syncOptionsOf(world)).toBe('Prune=false'));
  const { json } = expectOutcome(await world.run(RESIZE, { via: proxy }), 'done');

  expect(json.next.map(({ why }) => why).join('\n')).toMatch(/commit size 128Mi .* Argo CD Application shop/);
  expect(sizeOf(await world.set())).toBe('128Mi');
  expect(await syncOptionsOf(world)).toBeUndefined();
});

test("Argo CD: a claim that replaces another can't be pruned", async ({ world }) => {
  await deployWithArgo(world);

  const migrate = 'migrate db --to-class fast --yes --settle 0s -o json --accept gitops-self-heal';
  expectOutcome(await world.run(migrate), 'done');

  expect((await world.claim('data-db-0')).spec.storageClassName).toBe('fast');
  expect(await syncOptionsOf(world)).toBe('Prune=false');
});

test('an Application in another cluster must be vouched for', async ({ world }) => {
  const annotations = { 'argocd.argoproj.io/tracking-id': `elsewhere:apps/StatefulSet:${world.namespace}/db` };
  await world.statefulSet({ replicas: 1, edit: ({ metadata }) => void (metadata.annotations = annotations) });

  await expectRefusal(world, RESIZE, 'gitops-unverified');
  expectOutcome(await world.run(`${RESIZE} --accept gitops-unverified --dry-run`), 'planned');
});

test.for([
  ['Kustomization', KUSTOMIZATION, {}],
  ['HelmRelease', HELM_RELEASE, { driftDetection: { mode: 'enabled' } }],
])('Flux: refused until the %s is suspended', async ([, kind, spec], { world }) => {
  await createResource(world, kind, 'apps', { spec });
  const labels = fluxLabels(world, kind);
  await world.statefulSet({ replicas: 1, edit: ({ metadata }) => void (metadata.labels = labels) });

  await pasteAsAdmin(world, (await expectRefusal(world, RESIZE, 'gitops-self-heal')).fix);

  expectOutcome(await world.run(`${RESIZE} --dry-run`), 'planned');
});

test("Flux: the plan warns that it would lift an operator's pause, until it is suspended", async ({ world }) => {
  await createResource(world, KUSTOMIZATION, 'apps', { spec: {} });
  await using operator = await startOperator(world, PROMETHEUS);
  await world.api.patch(operator.path, { metadata: { labels: fluxLabels(world, KUSTOMIZATION) } });
  const warning = async () => {
    const { json } = expectOutcome(await world.run(`${RESIZE} --pause-owner --dry-run`), 'planned');
    return json.findings.find(({ id }) => id === 'owner-pause-undone');
  };

  await pasteAsAdmin(world, (await warning()).fix);

  expect(await warning()).toBeUndefined();
});

test('Flux: a StatefulSet that it creates only if it is missing is not refused', async ({ world }) => {
  await createResource(world, KUSTOMIZATION, 'apps', { spec: {} });
  const labels = { ...fluxLabels(world, KUSTOMIZATION), 'kustomize.toolkit.fluxcd.io/ssa': 'IfNotPresent' };
  await world.statefulSet({ replicas: 1, labels });

  const { json } = expectOutcome(await world.run(RESIZE), 'done');

  expect(json.findings).toContainEqual(expect.objectContaining({ id: 'gitops-sync', severity: 'warning' }));
  expect(sizeOf(await world.set())).toBe('128Mi');
});
