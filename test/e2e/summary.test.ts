import { expect, pathOf, test, until } from '../support/fixture.ts';
import { AGREED, atPhase, succeeds, volumeNameOf } from '../support/shorthand.ts';

test('a full disk is recognised from the log, and its growth says that the replica is still down', async ({
  world,
}) => {
  world.needsSandbox();
  // It fills whatever it is given, so it is surely still down after the growth.
  const onStart = 'cat /dev/zero >/data/filler || exit 1';
  await world.statefulSet({
    replicas: 1,
    class: 'limited',
    size: '4Mi',
    onStart,
    probe: true,
    wait: false,
    edit: neverReady,
  });
  await until('it to crash', async () => (await world.pods())[0]?.status.containerStatuses?.[0].restartCount > 0);
  const resources = ['statefulsets', 'pods', 'pods/log', 'persistentvolumeclaims', 'configmaps'];
  const as = await world.user([{ apiGroups: ['', 'apps'], resources, verbs: ['get', 'list'] }]);

  const { stdout: status } = await world.run('status db', { as });
  expect(status).toMatch(/^▲ db-0 has been down since \S+Z/);
  expect(status).toMatch(/data-db-0 is probably full.*No space left on device.*\n.*\n.*resize db --size 6Mi/);

  const { code, stdout } = await world.run(`resize db --size 6Mi --claims-only ${AGREED}`);
  expect(code, stdout).toBe(0);
  expect(stdout).toMatch(/Done: .*, but db-0 is still down\n[^]*Now +0 of 1 pod Ready\n +1 PVC Bound: limited, 6Mi/);
  expect(stdout).toMatch(/Down +db-0, as before this operation[^]*kubectl delete pod db-0/);
});

function neverReady({ spec }) {
  spec.template.spec.containers[0].readinessProbe.exec.command = ['false'];
}

test('a replica that goes down during the run fails it, and its closed readiness gate is named', async ({ world }) => {
  const gate = 'example.test/registered';
  await world.statefulSet({ replicas: 1, pod: { readinessGates: [{ conditionType: gate }] }, wait: false });
  async function setGate(status) {
    const path = `${world.path('pods', 'db-0')}/status`;
    await world.api.patchStrategically(path, { status: { conditions: [{ type: gate, status }] } });
    const readiness = async () =>
      (await world.pod('db-0')).status.conditions.find(({ type }) => type === 'Ready')?.status;
    await until('the pod to follow its gate', async () => (await readiness()) === status);
  }
  await until('the pod to run', async () => (await world.pods())[0]?.status.phase === 'Running');
  await setGate('True');
  const via = await world.proxy();
  via.pause('after', /^PATCH \S+\/persistentvolumeclaims\/data-db-0(?!\S*dryRun)/, () => setGate('False'));

  const { code, json, output } = await world.run('resize db --size +64Mi --claims-only --yes --timeout 20s -o json', {
    via,
  });

  expect([code, json.failure], output).toMatchObject([
    1,
    { id: 'replica-down', clusterSaid: expect.stringContaining(gate) },
  ]);
  expect([json.replicas[0].state, json.observed.claims[0].size]).toEqual(['done', '128Mi']);
  expect((await succeeds(world, 'status db')).json.statefulSets[0].operation).toBeUndefined();
});

test('the summary has the size that the PVC got, the new leader, and no PV that is gone', async ({ world }) => {
  const rounding = await world.storageClass({ roundTo: '1Gi' });
  await world.statefulSet({ replicas: 2, parallel: true });
  const label = (pod) => world.api.patch(world.path('pods', pod), { metadata: { labels: { role: 'leader' } } });
  await label('db-0');
  const [deleted, kept] = [await volumeNameOf(world, 'data-db-1'), await volumeNameOf(world, 'data-db-0')];
  world.watcher.waive('volumes-kept');
  const via = await world.proxy();
  via.pause('after', atPhase('done'), () => world.api.delete(pathOf('persistentvolumes', undefined, deleted)));
  via.pause('after', /^POST \S+\/db-0\/eviction(?!\S*dryRun)(?!.*dryRun)/, () => label('db-1'));

  const { json, stderr } = await succeeds(
    world,
    `migrate db --to-class ${rounding} --leader-selector role=leader ${AGREED}`,
    { via },
  );

  expect(json.kept.map(({ volume }) => volume)).toEqual([kept]);
  expect(json.observed).toMatchObject({ ready: 2, leaders: { before: ['db-0'], after: ['db-1'] } });
  expect(stderr).toMatch(
    /2 volumes copied and verified \(.*64Mi → 1Gi\)[^]*2 PVCs Bound: \S+, 1Gi\n +Leader +db-1, was db-0/,
  );
});
