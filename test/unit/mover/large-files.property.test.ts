import { createHash } from 'node:crypto';
import fs from 'node:fs';
import * as fc from 'fast-check';
import { describe } from 'vitest';
import { expectSameSpace, expectSameTrees, sh } from '../../support/file-tree.ts';
import { AFTER_LISTING, age, during, restart, mappedWriter, test } from './rig.ts';

const SEED = Number(process.env.STS_MOVER_SEED ?? 20);
const CASES = Number(process.env.STS_MOVER_CASES ?? 6);
const [PAGE, MIB] = [8192, 2 ** 20];
const NAMES = ['a', 'b', 'c', 'd/e', 'd/f g'];
const KINDS = [
  'page',
  'page',
  'page',
  'mmap',
  'mmap',
  'truncate',
  'grow',
  'append',
  'hole',
  'hole',
  'reserve',
  'link',
  'replace',
  'rename',
];

const change = fc.record({
  kind: fc.constantFrom(...KINDS),
  name: fc.constantFrom(...NAMES),
  other: fc.constantFrom(...NAMES),
  // A few places and contents, so that a block often returns to what it was.
  at: fc.constantFrom(0, 3 * PAGE, MIB - PAGE, MIB, MIB + 5, 2 * MIB - PAGE, 2 * MIB + 100, 4 * MIB - PAGE, 9 * MIB),
  content: fc.integer({ min: 0, max: 2 }),
});
const changes = fc.array(change, { minLength: 3, maxLength: 8 });
const round = fc.record({
  before: changes,
  midway: changes,
  killedAtCall: fc.option(fc.noBias(fc.nat(150)), { freq: 2 }),
});
const story = fc.record({ rounds: fc.array(round, { minLength: 2, maxLength: 2 }), last: changes });

const bytesOf = (content: number, length: number) =>
  content === 0 ? Buffer.alloc(length) : createHash('shake128', { outputLength: length }).update(`${content}`).digest();

async function apply(root: string, writer, { kind, name, other, at, content }) {
  const [file, second] = [`${root}/${name}`, `${root}/${other}`];
  if (!fs.existsSync(file) || kind === 'replace') {
    fs.rmSync(file, { force: true });
    return fs.writeFileSync(file, bytesOf(content, 2 * MIB + at));
  }
  const { size } = fs.statSync(file);
  await using handle = await fs.promises.open(file, 'r+');
  if (kind === 'page') await handle.write(bytesOf(content, PAGE), 0, PAGE, at);
  if (kind === 'mmap') return at < size && writer.write(file, at, content);
  if (kind === 'truncate') await handle.truncate(at);
  if (kind === 'grow') await handle.truncate(size + at);
  if (kind === 'append') await handle.write(bytesOf(content, at), 0, at, size);
  if (kind === 'hole') sh(root, `fallocate --punch-hole --offset ${at} --length ${MIB / 4} '${name}'`);
  if (kind === 'reserve') sh(root, `fallocate --keep-size --offset ${at} --length ${MIB / 2} '${name}'`);
  if (kind === 'link' && name !== other) sh(root, `rm -f '${other}'; ln '${name}' '${other}'`);
  if (kind === 'rename') return fs.renameSync(file, second);
  // So that size and mtime don't give the change away.
  return handle.utimes(1e9, 1e9);
}

const stories = await fc.sample(story, { seed: SEED, numRuns: CASES });

describe.concurrent(`large files with random changes (seed ${SEED})`, { timeout: 180_000 }, () => {
  test.for(stories.map((each, index) => ({ ...each, index, link: index % 3 === 2 ? 'tls' : 'local' })))(
    'are identical after the final pass: case $index, $link',
    async ({ rounds, last, link }, { open }) => {
      const rig = open({ link });
      using writer = mappedWriter();
      const all = async (list) => {
        for (const each of list) await apply(rig.source, writer, each);
      };
      fs.mkdirSync(`${rig.source}/d`);
      await all(NAMES.map((name) => ({ name, at: 0, content: 1 })));
      let mover;
      for (const { before, midway, killedAtCall } of rounds) {
        await all(before);
        fs.appendFileSync(`${rig.source}/log`, '.');
        await age();
        const { promise: unless, resolve: endRound } = Promise.withResolvers();
        const kill = async () => endRound((mover = await restart(rig)));
        const moments = [
          during(rig, AFTER_LISTING, () => all(midway), { unless }),
          killedAtCall !== null && during(rig, 'call', kill, { skips: killedAtCall, unless }),
        ];
        const token = rig.ask();
        mover ??= await rig.start();
        await mover
          .reported(({ answered }) => answered === token)
          .catch((error) => (killedAtCall === null ? Promise.reject(error) : unless));
        endRound();
        await Promise.all(moments);
      }
      await all(last);
      await rig.finish(mover);
      expectSameTrees(rig);
      expectSameSpace(rig, ...NAMES.filter((name) => fs.existsSync(`${rig.source}/${name}`)));
    },
  );
});
