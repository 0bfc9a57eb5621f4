import { isDeepStrictEqual } from 'node:util';
import { expect, test } from '../support/fixture.ts';
import { AGREED, AT_EVICTION, capacities, classes, killed, refused, succeeds } from '../support/shorthand.ts';
import { startWebhook } from './fixtures/owners/admission.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;
const isReplica = ({ kind, object }) => kind.kind === 'Pod' && /^db-\d+$/.test(object?.metadata.name ?? '');

test("OpenShift: a replica's pod that we create asks for the SCC that the others have", async ({ world }) => {
  await world.statefulSet({ replicas: 0, probe: true });
  await using webhook = await startWebhook(world, { pods: true });
  webhook.review = (request) => {
    if (!isReplica(request)) return;
    const { annotations } = request.object.metadata;
    const callers = request.userInfo.username.includes(world.namespace) ? 'anyuid' : 'restricted-v2';
    const value = { ...annotations, 'openshift.io/scc': annotations?.['openshift.io/required-scc'] ?? callers };
    return { patch: [{ op: 'add', path: '/metadata/annotations', value }] };
  };
  await world.scale(2);
  await world.ready();
  const via = await world.proxy();
  // OrderedReady then replaces no db-1.
  via.pause('after', AT_EVICTION, () => world.setReady('db-0', false));

  const { output } = await world.run(`${MIGRATE} --request-timeout 5m`, { via });

  expect((await world.pod('db-1')).metadata.annotations, output).toMatchObject({
    'openshift.io/required-scc': 'restricted-v2',
    'openshift.io/scc': 'restricted-v2',
  });
});

test("OpenShift: a held replica is released although its pod's annotations can't be changed", async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  await using webhook = await startWebhook(world, { resources: ['pods'] });
  await killed(world, MIGRATE, 'after', AT_EVICTION);
  let refusals = 0;
  webhook.review = (request) => {
    if (!isReplica(request) || request.operation !== 'UPDATE') return;
    if (isDeepStrictEqual(request.object.metadata.annotations, request.oldObject.metadata.annotations)) return;
    refusals++;
    return { deny: 'unable to validate against any security context constraint' };
  };

  await succeeds(world, `resume db ${AGREED}`);

  expect([await classes(world), refusals > 0]).toEqual([['fast', 'fast'], true]);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('Windows: no replica restarts on such a node or moves to one, but its PVC may grow', async ({ world }) => {
  const { a1, a2 } = await world.nodes({ a1: {}, a2: { labels: { 'kubernetes.io/os': 'windows' } } });
  await world.statefulSet({ on: [a2] });
  await world.statefulSet({ name: 'linux', on: [a1] });

  expect((await refused(world, 'migrate db --to-class fast', 'windows-node')).message).toContain('db-0');
  expect((await refused(world, `relocate linux --to-node ${a2}`, 'windows-node')).message).toContain(a2);

  await succeeds(world, `resize db --size 128Mi ${AGREED}`);
  expect(await capacities(world)).toEqual(['128Mi', '64Mi']);
});
