import fs from 'node:fs';
import { valueAt } from '../../src/model/json.ts';
import { expect, test } from '../support/fixture.ts';
import { Running, wordsOf } from '../support/program.ts';
import {
  AGREED,
  AT_EVICTION,
  AT_NEW_CLAIM_CREATE,
  AT_OLD_CLAIM_DELETE,
  classes,
  succeeds,
} from '../support/shorthand.ts';

// Each fixture is a journal that the first release left when it was killed. Today's program brings the cluster to the
// same point, and the fixture then takes the place of its journal. With STS_TEST_FIRST_RELEASE, the path of that
// release's binary, the binary itself runs, and writes any fixture that is missing.
const firstRelease = process.env.STS_TEST_FIRST_RELEASE;

const AT_RELEASE = /^PATCH \S+\/pods\/db-0\S* \{"metadata":\{"finalizers":\[\]/;
const AT_WITHDRAWAL = /^PATCH \S+\/persistentvolumes\/.*"name":"data-db-0-\w+-new"/;

/** Where it is killed, and where it gets Ctrl-C before that. */
const POINTS = {
  pending: { kill: ['before', /^PATCH \S+\/persistentvolumes\//] },
  stopping: { kill: ['after', AT_EVICTION] },
  swapping: { kill: ['after', AT_OLD_CLAIM_DELETE] },
  'swapping-sealed': { kill: ['before', AT_NEW_CLAIM_CREATE] },
  'releasing-held': { kill: ['before', AT_RELEASE] },
  'releasing-released': { kill: ['after', AT_RELEASE] },
  'restoring-sealed': { interrupt: AT_NEW_CLAIM_CREATE, kill: ['after', AT_WITHDRAWAL] },
  restoring: { interrupt: AT_EVICTION, kill: ['before', AT_RELEASE] },
  'done-replacing': { kill: ['before', /^POST \S+\/statefulsets/] },
};

/** What differs from one run to the next. */
const NAMES = [
  'namespace',
  'operation.id',
  'operation.replicas.db-0.holdId',
  'operation.replicas.db-0.swaps.data-db-0.oldVolume',
  'operation.replicas.db-0.swaps.data-db-0.newVolume',
  'operation.replicas.db-0.swaps.data-db-0.claim.metadata.uid',
  'operation.template.oldUid',
  'operation.template.before.revision',
  'operation.template.before.pods.db-0',
].map((path) => path.split('.'));

function withNamesOf(journal, fixture: string): string {
  const stored = JSON.parse(fixture);
  const pairs = NAMES.map((path) => [valueAt(stored, path), valueAt(journal, path)]).filter(([from]) => from);
  return pairs.reduce((text, [from, to]) => text.replaceAll(from, to), fixture);
}

async function leaveJournal(world, name: string, { kill, interrupt }) {
  const via = await world.proxy();
  const command = wordsOf(`migrate db --to-class fast ${AGREED}`);
  if (interrupt) via.pause('after', interrupt, () => via.victim.signal('SIGINT'));
  via.kill(...kill);
  via.victim = new Running(firstRelease ? [firstRelease] : world.stage.program, command, world.env({ via }));
  await via.victim.result;

  const [where, file] = [world.path('configmaps', 'sts-storage-db'), `test/e2e/fixtures/format-1/${name}.json`];
  const journal = JSON.parse((await world.api.get(where)).data['journal.json']);
  if (firstRelease && !fs.existsSync(file)) {
    fs.writeFileSync(
      file,
      JSON.stringify({ ...journal, operation: { ...journal.operation, startedBy: 'sre@laptop' } }),
    );
  }
  const text = firstRelease ? JSON.stringify(journal) : withNamesOf(journal, fs.readFileSync(file, 'utf8'));
  expect(JSON.parse(text)).toMatchObject({
    version: 1,
    operation: { replicas: { 'db-0': { stage: name.split('-')[0] } } },
  });
  await world.api.patch(where, { data: { 'journal.json': text } });
}

for (const [name, point] of Object.entries(POINTS)) {
  test.for([
    ['resume', 'fast'],
    ['rollback', 'standard'],
  ])(`a journal of format 1, left at ${name}: %s`, async ([command, storageClass], { world }) => {
    await world.statefulSet({ replicas: 1 });
    await leaveJournal(world, name, point);

    await succeeds(world, `${command} db ${AGREED}`);

    expect(await classes(world)).toEqual([storageClass]);
    await world.ready();
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });
}
