// Through real kubectl, which finds the shim on PATH as a shell's Tab key makes it do.
import path from 'node:path';
import { freePort } from '../../scripts/sandbox/loopback.ts';
import { expect, test } from '../support/fixture.ts';

const PLUGIN = path.resolve(import.meta.dirname, '../../plugin');

/** What Tab offers at the end of `kubectl sts-storage LINE`, and the directive that ends the answer. */
async function tab(world, line) {
  const env = { PATH: `${PLUGIN}${path.delimiter}${world.env().PATH}` };
  const { stdout } = await world.exec(['kubectl', '__complete', 'sts-storage', ...line.split(' ')], { env });
  const rows = stdout.trimEnd().split('\n');
  return { directive: rows.pop(), values: rows.map((row) => row.split('\t')[0]), rows };
}

test('commands, flags and choices', async ({ world }) => {
  const values = async (line) => (await tab(world, line)).values;
  expect(await values('')).toEqual(expect.arrayContaining(['status', 'resize', 'migrate', 'relocate', 'resume']));
  expect(await tab(world, 'mig')).toMatchObject({ rows: [expect.stringMatching(/^migrate\t\w/)], directive: ':4' });
  expect(await values('-n prod rel')).toEqual(['relocate']);
  expect(await values('migrate db --to-c')).toEqual(['--to-class']);
  expect(await values('status db --to-c')).toEqual([]);
  expect(await values('migrate db --to-class fast --to-c')).toEqual([]);
  expect(await values('migrate db --yes --strategy ')).toEqual(['copy', 'snapshot', 'rebuild']);
  expect(await values('migrate db --strategy=r')).toEqual(['rebuild']);
  expect(await values('migrate db -o j')).toEqual(['json']);
  expect(await tab(world, 'status --kubeconfig ')).toMatchObject({ values: [], directive: ':0' });
});

test('--accept, --app and --replica', async ({ world }) => {
  await world.statefulSet({ replicas: 2, wait: false });
  const values = async (line) => (await tab(world, line)).values;

  expect((await tab(world, 'resize db --accept quo')).rows).toEqual([expect.stringMatching(/^quota\t\w/)]);
  expect(await values('resize db --accept shrink')).toEqual([]);
  expect(await values('resize db --accept=quota,adm')).toEqual(['quota,admission']);
  expect(await values('status db --app p')).toEqual(['postgres', 'patroni']);
  expect((await tab(world, 'relocate sts/db --replica ')).rows).toEqual(['0\tdb-0', '1\tdb-1']);
  expect(await values('relocate db --replica 0 --replica ')).toEqual(['1']);
  expect(await values('relocate db --replica 1,')).toEqual(['1,0']);
  expect(await values('relocate gone --replica ')).toEqual([]);
});

test('names from the cluster and the kubeconfig', async ({ world }) => {
  const { a1, b1 } = await world.nodes();
  await world.statefulSet({ replicas: 0, wait: false });
  await world.statefulSet({ name: 'queue', replicas: 0, volumes: { wal: {} }, wait: false });
  const values = async (line) => (await tab(world, line)).values;

  expect(await values('status ')).toEqual(['db', 'queue']);
  expect(await values('resize --size 2Gi sts/q')).toEqual(['sts/queue']);
  expect(await values('status -n kube-public ')).toEqual([]);
  expect(await values('resize queue --volume ')).toEqual(['wal']);
  expect(await values('migrate db --to-class fas')).toEqual(['fast']);
  expect(await values('relocate db --to-zone zone-')).toEqual(expect.arrayContaining(['zone-a', 'zone-b']));
  const nodes = await values(`relocate db --to-node ${a1} --to-node `);
  expect([nodes.includes(a1), nodes.includes(b1)]).toEqual([false, true]);
  expect(await values(`status --namespace=${world.namespace}`)).toEqual([world.namespace]);
  expect(await values('status --context ')).toEqual(['sandbox']);
});

test('a cluster that is not there gives no names and no error', async ({ world }) => {
  const result = await world.run(['__complete', 'status', '--server', `https://127.0.0.1:${await freePort()}`, '']);
  expect(result).toMatchObject({ code: 0, output: ':4\n' });
});
