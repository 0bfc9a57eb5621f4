import fs from 'node:fs';
import path from 'node:path';
import { runIn } from '../support/database.ts';
import { expect, test, until } from '../support/fixture.ts';
import { AGREED, AT_EVICTION, budget, classes, killed, podUids, refused, succeeds } from '../support/shorthand.ts';

const MIGRATE = 'migrate db --to-class fast';

function saved(world, name, contents) {
  fs.writeFileSync(path.join(world.dir, name), contents);
  return path.join(world.dir, name);
}

/** Each replica answers with a file on its volume. */
const PROFILE =
  'name: ledger\nhasLeader: true\nstate: cat /data/answer\nswitchover: echo "$STS_CANDIDATE" >/data/asked\n';

test("a user's own profile: an unclear answer holds the turn up, and the file is never journaled", async ({
  world,
}) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  const fileOf = async (pod, name) => path.join(await world.files(`data-${pod}`), name);
  const answer = async (pod, text) => fs.writeFileSync(await fileOf(pod, 'answer'), text.replaceAll(' ', '\n'));
  const flag = `--app-file ${saved(world, 'ledger.yaml', PROFILE)}`;
  const bad = await world.run(`${MIGRATE} --app-file ${saved(world, 'bad.yaml', `${PROFILE}flush: [x]\n`)}`);
  expect([bad.code, bad.stderr]).toEqual([2, expect.stringContaining('line 5: flush: expected string')]);
  expect((await refused(world, `${MIGRATE} ${flag}`, 'app-answer')).message).toContain('/data/answer');

  await answer('db-0', 'healthy=yes leader=no position=7');
  await answer('db-1', 'healthy=yes leader=yes position=7');
  await killed(world, `${MIGRATE} ${flag} ${AGREED}`, 'after', AT_EVICTION);
  const journal = await world.api.get(world.path('configmaps', 'sts-storage-db'));
  expect(JSON.stringify(journal)).not.toContain('/data/answer');
  const bare = await world.run(`resume db ${AGREED}`);
  expect([bare.code, bare.stderr]).toEqual([3, expect.stringContaining('--app-file')]);

  const running = world.start(`resume db ${flag} ${AGREED}`);
  await running.printed(/the leader role to move/);
  expect(fs.readFileSync(await fileOf('db-1', 'asked'), 'utf8')).toBe('db-0\n');
  const pods = await podUids(world);
  await answer('db-1', 'healthy=yes leader=no position=soon');
  await answer('db-0', 'healthy=yes leader=yes position=9');
  await running.printed(/no clear "position"/);
  expect(await podUids(world)).toEqual(pods);
  await answer('db-1', 'healthy=yes leader=no position=9');
  expect([(await running.result).code, await classes(world)], running.output).toEqual([0, ['fast', 'fast']]);
  await world.expectNoWriteLost();
});

test('--leader-command names the pod that goes last', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  expect((await refused(world, `${MIGRATE} --leader-command 'echo db-10'`, 'leader')).message).toContain('no replica');
  expect((await refused(world, `${MIGRATE} --leader-command 'echo db-1; exit 5'`, 'leader')).message).toContain(
    'exit 5',
  );
  const { stderr } = await succeeds(world, `${MIGRATE} --leader-command 'echo pod/$STS_NAME-1' ${AGREED}`);
  expect(stderr).toMatch(/db-0: back in[^]*db-1: down/);
});

test('a script that runs out of time is ended in the pod', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const profile = 'name: ledger\nhasLeader: false\nstate: echo healthy=yes\nflush: sleep 6$((1 + 1))7 | cat\n';
  const run = world.start(`${MIGRATE} --app-file ${saved(world, 'slow.yaml', profile)} --yes --timeout 20s`);
  const processes = () => runIn(world, 'db-0', ['ps', '-o', 'args']);
  await until('the script to start', async () => (await processes()).includes('sleep 627'));
  // Keep the pod from being stopped, which would end the script too.
  await budget(world, { maxUnavailable: 0 });

  await run.printed(/could not flush .*did not finish within 20s/);
  await until('the script to end', async () => !/sleep 627|sts_script|sts_text/.test(await processes()));
  run.signal('SIGINT');
  await run.result;
});
