import fs from 'node:fs';
import path from 'node:path';
import { runIn } from '../support/database.ts';
import { expect, test } from '../support/fixture.ts';
import {
  AGREED,
  AT_FORGETTING,
  atReleaseOfForgotten,
  killed,
  refused,
  succeeds,
  volumeNameOf,
} from '../support/shorthand.ts';

const REBUILD = 'migrate db --to-class fast --strategy rebuild --confirm db';
const PROFILE = `
name: store
hasLeader: false
refills: true
state: echo healthy=yes
vouch: '[ ! -e /tmp/objection ]'
forget: echo "forgot $STS_REBUILT" >>/tmp/told
rejoin: echo "joined $STS_PEERS" >/data/told
`;

async function store(world) {
  await world.statefulSet({ parallel: true });
  const file = path.join(world.dir, 'store.yaml');
  fs.writeFileSync(file, PROFILE);
  const told = async (pod) =>
    (await runIn(world, pod, ['sh', '-c', 'cat /tmp/told /data/told 2>/dev/null || :'])).trim();
  return { file, flags: `--app-file ${file} ${AGREED}`, told, volume: await volumeNameOf(world, 'data-db-2') };
}

test('a stopped replica goes back to its old volume, unless a peer vouches and is about to forget it', async ({
  world,
}) => {
  const { flags, told, volume } = await store(world);
  await runIn(world, 'db-0', ['touch', '/tmp/objection']);
  expect((await world.run(`${REBUILD} ${flags} -o json`)).json.failure.id).toBe('not-refillable');
  await world.ready();

  await runIn(world, 'db-0', ['rm', '/tmp/objection']);
  await killed(world, `resume db ${flags}`, 'before', AT_FORGETTING);
  await succeeds(world, `rollback db ${flags}`);

  expect([await told('db-0'), await volumeNameOf(world, 'data-db-2')]).toEqual(['', volume]);
  await world.expectNoWriteLost();
});

test.for([
  ['once the journal says that it is forgotten', () => AT_FORGETTING],
  ['once it is released', atReleaseOfForgotten],
] as const)(
  'a rebuild that is killed %s, and rolled back, has it forgotten once, and rejoin',
  async ([, at], { world }) => {
    world.watcher.waive('writes-kept');
    const { flags, told, volume } = await store(world);
    await killed(world, `${REBUILD} ${flags}`, 'after', at());
    await refused(world, `rollback db --discard-writes --confirm db ${flags}`, 'old-volume-forgotten');

    await succeeds(world, `rollback db ${flags}`);

    expect([await told('db-0'), await told('db-2')]).toEqual(['forgot db-2', 'joined db-0 db-1']);
    expect(await volumeNameOf(world, 'data-db-2')).not.toBe(volume);
  },
);

test('abandon needs the profile to have an emptied replica rejoin', async ({ world }) => {
  world.watcher.waive('writes-kept');
  const { file, flags, told } = await store(world);
  await killed(world, `${REBUILD} ${flags}`, 'after', AT_FORGETTING);

  expect((await refused(world, 'abandon db', 'command-needed')).fix).toContain('--app-file');
  await succeeds(world, `abandon db --app-file ${file} --yes`);
  expect([await told('db-0'), await told('db-2')]).toEqual(['forgot db-2', 'joined db-0 db-1']);
});
