import fs from 'node:fs';
import { describe } from 'vitest';
import { hasRealUsers } from '../../scripts/bench/copy-rig.ts';
import { expectFinding, expectMigrated, moversSeen, remember } from '../support/copying.ts';
import { expect, test, until } from '../support/fixture.ts';
import { AGREED, ids, refused, succeeds } from '../support/shorthand.ts';
import { startWebhook } from './fixtures/owners/admission.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;
const ADMISSION = '/apis/admissionregistration.k8s.io/v1';

const whyCold = (json) => json.plan.replicas[0].volumes[0].coldBecause;
const everyPodOfOurs = (world) => [...moversSeen(world), ...moversSeen(world, 'keeper')];
const containersOf = ({ spec }) => [...(spec.initContainers ?? []), ...spec.containers];

/** `isEnforced` sends a dry run that the policy must refuse. */
async function policy(world, { resource, operation, expression }, isEnforced) {
  const name = world.namespace;
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: [operation], resources: [resource] }];
  const objects = {
    validatingadmissionpolicies: {
      matchConstraints: { resourceRules },
      validations: [{ expression, message: 'Not here.' }],
    },
    validatingadmissionpolicybindings: { policyName: name, validationActions: ['Deny'] },
  };
  for (const [plural, spec] of Object.entries(objects)) {
    await world.api.create(`${ADMISSION}/${plural}`, { metadata: { name }, spec });
    world.companions.defer(() => world.api.delete(`${ADMISSION}/${plural}/${name}`));
  }
  await until('the policy to be enforced', () =>
    isEnforced().then(
      () => false,
      (error) => /Not here/.test(error.message),
    ),
  );
}

function template(world, text) {
  fs.writeFileSync(`${world.dir}/mover.yaml`, text);
  return `--mover-template ${world.dir}/mover.yaml`;
}

describe('a cold copy', () => {
  test(
    'reads nothing until the replica is down, whatever --bwlimit says',
    { tags: 'real-nodes' },
    async ({ world }) => {
      const { a1, b1 } = await world.nodes();
      const onStart =
        '[ -e /data/sum ] || { for n in 1 2 3 4; do head -c 2097152 /dev/urandom >/data/t$n; done; md5sum /data/t? >/data/sum; }';
      await world.statefulSet({ on: [a1], onStart });

      const { json } = await succeeds(world, `${MIGRATE} --cold --to-node ${b1} --bwlimit 1Ki`);

      expect([whyCold(json), ids(json).includes('cold-copy')]).toEqual(['asked', true]);
      const first = world.watcher.changes.find(
        ({ object }) => object?.metadata.labels?.['sts-storage/role'] === 'source',
      );
      expect(first.object.metadata.annotations['sts-storage/signal']).toMatch(/^final /);
      const sums = await world.shell('ln -s /data-db-0 /data; md5sum -c /data/sum', { claims: ['data-db-0'] });
      expect(sums.match(/OK/g)).toHaveLength(4);
      await expectMigrated(world, 'fast');
    },
  );

  test('is named when a driver that we do not know refuses a second mount, and resume takes it', async ({ world }) => {
    await world.statefulSet({ replicas: 1, class: 'one-mount' });
    const { expectNeverStopped } = await remember(world);
    const target = await world.storageClass({ secondMount: 'refused' });

    const result = await world.run(`migrate db --to-class ${target} ${AGREED} -o json`);
    expectFinding(result, 1, 'second-mount', /device already mounted.*Add --cold/);
    await expectNeverStopped();

    await succeeds(world, `resume db --cold ${AGREED}`);
    await expectMigrated(world, target);
  });

  test('is chosen where a mover does not fit beside the replica', async ({ world }) => {
    const { a1 } = await world.nodes({ a1: { zone: 'zone-a' } });
    const { cpu } = (await world.node(a1)).status.allocatable;
    await world.statefulSet({ on: [a1], container: { resources: { requests: { cpu } } } });

    const { json } = await succeeds(world, MIGRATE);

    expect(whyCold(json)).toBe('no-room');
    expect(json.findings.find(({ id }) => id === 'cold-copy').message).toContain('no room for a mover');
    await expectMigrated(world, 'fast');
  });
});

test.skipIf(!hasRealUsers).for(['', '--cold'])(
  "a volume that can't chown is named as the cause, and the loss can be accepted %s",
  async (flag, { world }) => {
    await world.statefulSet({ replicas: 1, onStart: 'echo rows >/data/table; chown 70:70 /data/table' });
    const { expectNeverStopped } = await remember(world);

    const result = await world.run(`migrate db --to-class no-chown ${flag} ${AGREED} -o json`);
    expectFinding(
      result,
      1,
      'owners-lost',
      /The new volume for data-db-0 can't keep the owners of files.*--accept owners-lost/,
    );
    await expectNeverStopped();

    const via = await world.proxy();
    via.pause('before', /^DELETE \S+\/persistentvolumeclaims\/data-db-0-\w+-new/, async () => {
      const files = await world.files(
        (await world.claims()).find(({ metadata }) => metadata.name.endsWith('-new')).metadata.name,
      );
      expect([
        fs.statSync(`${files}/table`).uid,
        fs.readFileSync(`${files}/table`, 'utf8'),
        fs.readdirSync(files).sort(),
      ]).toEqual([0, 'rows\n', ['ledger', 'lost+found', 'table']]);
    });
    await succeeds(world, `resume db --accept owners-lost ${AGREED}`, { via });
    await expectMigrated(world, 'no-chown');
  },
);

describe('a strict cluster', () => {
  test.skipIf(process.env.STS_SANDBOX_KUBERNETES?.startsWith('1.29'))(
    'that wants limits on every container gets them',
    async ({ world }) => {
      const limits = { cpu: '1', memory: '1Gi' };
      await world.statefulSet({ replicas: 1, container: { resources: { limits } } });
      const limited = (list) =>
        `${list}.all(c, has(c.resources.limits) && 'cpu' in c.resources.limits && 'memory' in c.resources.limits)`;
      const expression = `object.metadata.namespace != '${world.namespace}' || ${limited('object.spec.containers')} && ${limited('object.spec.?initContainers.orValue([])')}`;
      const bare = { metadata: { name: 'bare' }, spec: { containers: [{ name: 'c', image: 'x' }] } };
      await policy(world, { resource: 'pods', operation: 'CREATE', expression }, () =>
        world.api.create(`${world.path('pods')}?dryRun=All`, bare),
      );

      await succeeds(world, MIGRATE);

      expect(moversSeen(world, 'keeper')).toHaveLength(1);
      await expectMigrated(world, 'fast');
    },
  );

  test('whose LimitRange has a low default, a floor and a ceiling gets movers within them', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const range = {
      type: 'Container',
      min: { cpu: '100m', memory: '100Mi' },
      default: { cpu: '200m', memory: '128Mi' },
      max: { cpu: '1', memory: '512Mi' },
      maxLimitRequestRatio: { memory: '2' },
    };
    await world.apply({ apiVersion: 'v1', kind: 'LimitRange', metadata: { name: 'range' }, spec: { limits: [range] } });

    await succeeds(world, MIGRATE);

    expect(moversSeen(world, 'source')[0].spec.containers[0].resources).toEqual({
      requests: { cpu: '100m', memory: '256Mi' },
      limits: range.max,
    });
    expect(moversSeen(world, 'keeper')).toHaveLength(1);
    await expectMigrated(world, 'fast');
  });

  test.skipIf(process.env.STS_SANDBOX_KUBERNETES?.startsWith('1.29'))(
    'that lets nobody annotate a node gets a warning, and refuses only a move that would cordon',
    async ({ world }) => {
      const { a1, a2 } = await world.nodes({ a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' } });
      await world.statefulSet({ on: [a1] });
      const expression = `!object.metadata.name.startsWith('${world.namespace}') || !object.metadata.?annotations.orValue({}).exists(k, k.startsWith('sts-storage/'))`;
      const mark = { metadata: { annotations: { 'sts-storage/trial': '' } } };
      await policy(world, { resource: 'nodes', operation: 'UPDATE', expression }, () =>
        world.api.patch(`/api/v1/nodes/${a1}?dryRun=All`, mark),
      );

      const { json } = await succeeds(world, MIGRATE);
      expect(json.findings).toContainEqual(
        expect.objectContaining({
          severity: 'warning',
          message: expect.stringContaining('could remove a node that this run needs'),
        }),
      );
      await expectMigrated(world, 'fast');

      const { expectNeverStopped } = await remember(world);
      expectFinding(await world.run(`relocate db --from-node ${a1} ${AGREED} -o json`), 3, 'admission', /cordon/);
      await expectNeverStopped();
      await succeeds(world, `relocate db --to-node ${a2} ${AGREED}`);
      expect((await world.pod('db-0')).spec.nodeName).toBe(a2);
    },
  );

  test('whose admission sends a mover to another node stops the copy', async ({ world }) => {
    const { a1, a2 } = await world.nodes({ a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' } });
    await world.statefulSet({ on: [a1] });
    const { expectNeverStopped } = await remember(world);
    await using webhook = await startWebhook(world, { pods: true });
    const path =
      '/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields/0/values';
    webhook.review = ({ object }) =>
      object?.metadata.labels?.['sts-storage/role'] && { patch: [{ op: 'replace', path, value: [a2] }] };

    expectFinding(
      await world.run(`${MIGRATE} -o json`),
      1,
      'mover-misplaced',
      new RegExp(`was scheduled on ${a2}, not on ${a1}`),
    );

    await expectNeverStopped();
  });
});

describe('--mover-template', () => {
  const priority = (world, value, fields = {}) =>
    world.createGlobal('priorityclasses', { metadata: { name: world.namespace }, value, ...fields });

  test('reaches every pod of ours, and resume keeps it', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    await priority(world, 1000, { preemptionPolicy: 'Never' });
    const flag = template(
      world,
      `metadata:
  labels: { team: storage }
  annotations: { example.test/cost: 42, karpenter.sh/do-not-disrupt: false }
spec:
  priorityClassName: ${world.namespace}
  tolerations: [{ key: noisy, operator: Exists }]
  containers:
    - resources: { limits: { cpu: 1, memory: 700Mi } }
`,
    );

    await succeeds(world, `migrate db --to-class fast --prepare ${flag} ${AGREED}`);
    expect((await succeeds(world, `resume db ${AGREED}`)).output).toMatch(/come from the journal:.*--mover-template/);

    expect(everyPodOfOurs(world)).toHaveLength(3);
    for (const pod of everyPodOfOurs(world)) {
      expect(pod).toMatchObject({
        metadata: {
          labels: { team: 'storage' },
          annotations: { 'example.test/cost': '42', 'karpenter.sh/do-not-disrupt': 'true' },
        },
        spec: { priority: 1000, tolerations: expect.arrayContaining([{ key: 'noisy', operator: 'Exists' }]) },
      });
      for (const { resources } of containersOf(pod)) expect(resources.limits).toEqual({ cpu: '1', memory: '700Mi' });
    }
    await expectMigrated(world, 'fast');
  });

  test("can't change what a mover mounts, pass it off as a replica, or let it push one out", async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const command = (text) => `migrate db --to-class fast ${template(world, text)}`;
    const mounts = await world.run(`${command('spec:\n  containers:\n    - volumeMounts: []\n')} --yes`);
    expect([mounts.code, mounts.output.replace(/\s+/g, ' ')]).toEqual([
      2,
      expect.stringContaining("line 3: spec.containers.0.volumeMounts: a template can't set this"),
    ]);

    await refused(world, command('metadata: { labels: { app: db } }'), 'mover-selected');
    await priority(world, 1000);
    await until(
      'the class to be known',
      async () =>
        !ids(
          (await world.run(`${command(`spec: { priorityClassName: ${world.namespace} }`)} --dry-run -o json`)).json,
        ).includes('admission'),
    );
    await refused(world, command(`spec: { priorityClassName: ${world.namespace} }`), 'mover-preempts');
  });
});
