import { load } from 'js-yaml';
import { DEFAULT_MOVER_IMAGE } from '../../src/model/mover-image.ts';
import { expect, test } from '../support/fixture.ts';

const MOVER_IMAGE = process.env.STS_STORAGE_MOVER_IMAGE ?? DEFAULT_MOVER_IMAGE;
const QUICKLY = '--yes --settle 0s';

/** Runs with `-o json`, and checks what every document has. */
async function documentOf(world, command: string, code: number, outcome: string) {
  const result = await world.run(`${command} -o json`);
  expect(result.code, result.output).toBe(code);
  expect(result.json, result.output).toMatchObject({
    apiVersion: 'sts-storage/v1',
    kind: /^evacuate| -l /.test(command) ? 'FleetResult' : 'Result',
    command: command.split(' ')[0],
    outcome,
    findings: expect.any(Array),
    replicas: expect.any(Array),
  });
  const errors = result.json.findings.filter(({ severity }) => severity === 'error');
  expect(errors.length > 0).toBe(code !== 0);
  return result.json;
}

test('a pipe gets the plan, timestamped lines and a summary, with no escapes', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const unasked = await world.run('migrate db --to-class fast');
  expect(unasked.code).toBe(2);
  expect(unasked.stdout).toContain(`Plan: migrate ${world.namespace}/db`);
  expect(unasked.stderr).toContain('--yes');

  const { code, stdout, stderr } = await world.run(`migrate db --to-class fast ${QUICKLY}`);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const steps = stdout.match(
    /(?<=^\d{4}-\d\d-\d\dT[\d:]{8}Z db-0: )(stopping|down|final copy|swapping|back in|done)/gm,
  );
  expect([...new Set(steps)]).toEqual(['stopping', 'down', 'final copy', 'swapping', 'back in', 'done']);
  expect(stdout).toMatch(/Done: migrate [^]*Downtime +db-0 /);
  expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{Control}/u);
});

test('a migration, from plan to cleanup, as documents', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const migrate = 'migrate db --to-class fast';
  const plan = await documentOf(world, `${migrate} --dry-run`, 0, 'planned');
  expect(plan.plan).toMatchObject({ restarts: 1, extraBytes: 64 * 2 ** 20 });
  const yaml = await world.run(`${migrate} --dry-run -o yaml`);
  expect(load(yaml.stdout)).toEqual({ ...plan, seconds: expect.any(Number) });

  const prepared = await documentOf(world, `${migrate} --prepare ${QUICKLY}`, 0, 'waiting');
  expect(prepared.replicas).toMatchObject([{ name: 'db-0', state: 'prepared', downtimeSeconds: 0 }]);
  await documentOf(world, 'cleanup db --yes --confirm db', 4, 'refused');

  const old = (await world.claim('data-db-0')).spec.volumeName;
  const done = await documentOf(world, `resume db ${QUICKLY}`, 0, 'done');
  expect(done).toMatchObject({ name: 'db', replicas: [{ state: 'done' }], kept: [{ volume: old }] });
  expect(done.replicas[0].downtimeSeconds).toBeGreaterThan(0);
  await documentOf(world, `${migrate} ${QUICKLY}`, 0, 'unchanged');

  expect((await documentOf(world, 'rollback db --dry-run', 0, 'planned')).plan.undoes.command).toBe('migrate');
  expect((await documentOf(world, 'cleanup db --yes --confirm db', 0, 'done')).deleted).toMatchObject([
    { volume: old },
  ]);
});

test('resize, relocate and evacuate, as documents', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ replicas: 1, on: [a1] });
  const resized = await documentOf(world, 'resize -l app=db --size 128Mi --yes', 0, 'done');
  expect(resized.totals).toEqual({ restarts: 0, extraBytes: 64 * 2 ** 20 });
  expect(resized.replicas).toMatchObject([{ name: 'db-0', statefulSet: 'db', state: 'done', downtimeSeconds: 0 }]);

  const moved = await documentOf(world, `relocate db --to-node ${a2} ${QUICKLY}`, 0, 'done');
  expect(moved.replicas).toMatchObject([{ node: a2 }]);
  const evacuation = await documentOf(world, `evacuate --from-node ${a2} --dry-run`, 0, 'planned');
  expect(evacuation.statefulSets[0].plan.replicas).toMatchObject([{ from: { node: a2 }, to: { node: a1 } }]);
});

test('wrong usage, a refusal, a failure and an interruption are documents too', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  await documentOf(world, 'resize db --sise 1Gi', 2, 'refused');
  await documentOf(world, 'resize db --size 1Gi', 2, 'refused');
  await documentOf(world, 'resize db --size 32Mi --yes', 3, 'refused');

  const { failure } = await documentOf(
    world,
    `migrate db --to-class fast ${QUICKLY} --mover-image missing.test/x:1`,
    1,
    'failed',
  );
  expect(failure).toMatchObject({ data: expect.any(String), fix: expect.stringContaining('kubectl sts-storage') });

  const running = world.start(`resume db ${QUICKLY} --mover-image ${MOVER_IMAGE} --gate false -o json`);
  await running.printed(/waiting \w+ for --gate/);
  running.signal('SIGINT');
  expect(await running.result).toMatchObject({ code: 130, json: { outcome: 'interrupted' } });
});
