// What a plan and status say: sizes, the nodes that are missing, and a plan made beside another run.
import { expect, test } from '../support/fixture.ts';
import { AGREED, atPhase, ids, refused, succeeds, templateOf } from '../support/shorthand.ts';

test('sizes are written as a person would write them', async ({ world }) => {
  await world.statefulSet({ replicas: 1, size: '0.1Gi' });
  const said = async (command) => {
    const { code, output } = await world.run(command);
    expect(code, output).toBe(0);
    // The API server's own warnings are passed on as they are.
    const ours = output.replace(/^Warning: spec\..*$/gm, '');
    expect(ours.replaceAll(world.dir, '').replaceAll(world.namespace, '')).not.toMatch(/\b\d{9,}m?\b/);
    return output;
  };

  expect(await said('status db')).toContain('template data: 0.1Gi');
  await said('status');
  expect(await said('resize db --size 0.2Gi --yes')).toContain('0.1Gi → 0.2Gi');
  expect(await said('status db')).toContain('template data: 0.2Gi');
  // A manifest that says 0.2Gi must equal the template, or it can't be applied.
  expect((await templateOf(world)).resources.requests.storage).toBe('214748364800m');
  expect((await succeeds(world, 'resize db --size 0.2Gi --yes')).json.outcome).toBe('unchanged');
});

test('a move to a zone with too few nodes asks for more in that zone', async ({ world }) => {
  const { a1, a2 } = await world.nodes({ a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' }, b1: { zone: 'zone-b' } });
  await world.statefulSet({ on: [a1, a2], parallel: true });

  for (const where of ['--to-zone zone-b', '--to-node-selector topology.kubernetes.io/zone=zone-b']) {
    expect((await refused(world, `relocate db ${where} --allow-copy`, 'stacking')).fix).toContain(
      '1 node in zone-b to',
    );
    expect((await refused(world, `relocate db ${where}`, 'volume-zone')).fix).not.toContain('zone-a');
  }
});

test('a dry run works while another run holds the lock, and writes nothing', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  const [via, onlooker] = [await world.proxy(), await world.proxy()];
  const commands = ['resize db --size 128Mi', 'migrate db --to-class fast', 'migrate db --to-class fixed --replica 0'];
  const previews = [];
  via.pause('after', atPhase('stopping'), async () => {
    const all = [...commands, 'rollback db', 'resume db', 'abandon db', 'cleanup db'];
    previews.push(...(await Promise.all(all.map((each) => world.run(`${each} --dry-run -o json`, { via: onlooker })))));
    expect((await world.run('resize db --size 128Mi --yes')).code).toBe(4);
  });

  await succeeds(world, `migrate db --to-class fast ${AGREED}`, { via });

  for (const { code, json, output } of previews)
    expect([code, ids(json)], output).toEqual([0, expect.arrayContaining(['run-under-way'])]);
  expect(previews[0].json.plan.replicas[0].volumes[0].to.size).toBe('128Mi');
  expect(onlooker.writes).toEqual([]);
});
