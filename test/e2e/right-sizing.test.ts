import { expect, test } from '../support/fixture.ts';
import { withSummaries } from '../support/kubelet-summaries.ts';
import { AGREED, capacities, ids, paste, succeeds } from '../support/shorthand.ts';

const [MIB, GIB] = [2 ** 20, 2 ** 30];

test('full and empty disks are named across a namespace, and the commands resize them', async ({ world }) => {
  world.needsSandbox();
  await Promise.all([
    world.statefulSet({ replicas: 1 }),
    world.statefulSet({ name: 'logs', replicas: 1, size: '8Gi' }),
  ]);
  const figures = (name, capacityBytes, usedBytes) => ({
    pvcRef: { namespace: world.namespace, name },
    capacityBytes,
    usedBytes,
    availableBytes: capacityBytes - usedBytes,
  });
  const volume = [figures('data-db-0', 64e6, 62e6), figures('data-logs-0', 8 * GIB, 0.8 * GIB - MIB)];
  const via = await withSummaries(world, () => JSON.stringify({ pods: [{ volume }] }));

  const one = await world.run('status db --usage-timeout 1m', { via });
  expect(one.stdout).toMatch(/^db-0 .* 64Mi +█{9}░ +97%$/m);
  expect(one.stdout).toMatch(/error: data-db-0 is 97% full.*\n.*\n +kubectl sts-storage resize db --size 96Mi/);
  const all = await world.run('status --usage-timeout 1m', { via });
  expect(all.stdout).toMatch(/^db +data +97% +64Mi +96Mi +\+32\.0MiB\nlogs +data +10% +8Gi +2Gi +-6\.0GiB$/m);
  const { json } = await succeeds(world, 'status --usage-timeout 1m', { via });
  expect([ids(json), json.sizing]).toEqual([
    ['disk-nearly-full', 'disk-mostly-empty'],
    { addBytes: 32 * MIB, saveBytes: 6 * GIB },
  ]);

  for (const { sizing } of json.statefulSets) await paste(world, `${sizing[0].command} ${AGREED}`);
  expect(await capacities(world)).toEqual(['96Mi', '2Gi']);
  await world.expectNoWriteLost();
});
