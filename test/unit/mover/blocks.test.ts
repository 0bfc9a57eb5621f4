import fs from 'node:fs';
import { describe, expect } from 'vitest';
import { hasRealUsers } from '../../../scripts/bench/copy-rig.ts';
import { blockBytesFor } from '../../../src/mover/spec/block-size.ts';
import { expectSameTrees, sh } from '../../support/file-tree.ts';
import { age, during, killHelperAtWrite, test } from './rig.ts';

const [BLOCK, MIB] = [32 * 1024, 2 ** 20];
const poke = (file: string, ...offsets: number[]) =>
  offsets
    .map((at) => `head -c 8192 /dev/urandom | dd of=${file} bs=8192 seek=${at / 8192} conv=notrunc status=none`)
    .join(';');

describe.concurrent.each(['local', 'ssh'] as const)('block by block, %s', (link) => {
  test('only the blocks that changed are written, in place', async ({ open }) => {
    const rig = open({ link });
    sh(
      rig.source,
      'mkdir base; head -c 9M /dev/urandom >base/table; ln base/table twin; head -c 2M /dev/urandom >still',
    );
    sh(rig.source, 'setfattr -n user.a -v 1 base/table; chmod 640 base/table');
    await age();
    const mover = await rig.prepared();
    expectSameTrees(rig);
    const { ino } = fs.statSync(`${rig.target}/twin`);

    sh(rig.source, `${poke('twin', 0, 8192, 5 * MIB)}; chmod 600 twin`);
    expect((await rig.finish(mover)).writtenBytes).toBe(2 * BLOCK);
    expectSameTrees(rig);
    expect(fs.statSync(`${rig.target}/twin`).ino).toBe(ino);
  });

  test('holes are not sent, and zeros that take up space keep it', async ({ open }) => {
    const rig = open({ link });
    sh(rig.source, `truncate -s 64M holey; ${poke('holey', 32 * MIB)}; head -c 2M /dev/zero >reserved`);
    rig.signal('final the-hold changed');
    expect((await rig.finish(await rig.start())).writtenBytes).toBe(BLOCK + 2 * MIB);
    expectSameTrees(rig);
    expect(fs.statSync(`${rig.target}/holey`).blocks * 512).toBeLessThanOrEqual(16_384);
    expect(fs.statSync(`${rig.target}/reserved`).blocks * 512).toBeGreaterThanOrEqual(2 * MIB);
  });

  test('a sparse file that grows before rsync comes to its attributes keeps its contents', async ({ open }) => {
    const rig = open({ link });
    sh(rig.source, 'head -c 2M /dev/urandom >log; truncate -s 8M log');
    const growth = during(rig, 'before-copy', () => sh(rig.source, 'echo more >>log'));
    const [mover] = await Promise.all([rig.prepared(), growth]);
    await rig.finish(mover);
    expectSameTrees(rig);
  });

  test('a block device is copied ahead', async ({ open }) => {
    const rig = open({ link, env: { BLOCK: 'yes', SOURCE: '/source/disk', TARGET: '/target/disk' } });
    sh(rig.dir, 'head -c 8M /dev/urandom >source/disk; truncate -s 8M target/disk');
    const mover = await rig.prepared();
    sh(rig.source, poke('disk', 3 * MIB));
    expect(await rig.finish(mover)).toMatchObject({ verifiedBytes: 8 * MIB, writtenBytes: BLOCK });
    sh(rig.dir, 'cmp source/disk target/disk');
  });

  // The source goes back to what the digest of that block was of, while the target has half of the other bytes.
  test('a helper that is killed in a write leaves no digest that it can be wrong about', async ({ open }) => {
    const rig = open({ link });
    sh(rig.source, 'head -c 2M /dev/urandom >table; cp table ../original');
    await age();
    const mover = await rig.prepared();
    const helper = killHelperAtWrite(rig, 1);
    sh(rig.source, poke('table', 0));
    rig.ask();
    await expect.poll(helper.hasDied, { timeout: 30_000 }).toBe(true);
    sh(rig.source, 'cat ../original 1<>table');
    await rig.finish(mover);
    expectSameTrees(rig);
  });
});

describe.concurrent('the helper', () => {
  test.for(['changed', 'full'] as const)(
    'mends a large file that was changed on the target (%s)',
    async (verify, { open }) => {
      const rig = open();
      sh(rig.source, 'head -c 2M /dev/urandom >table');
      await age();
      const mover = await rig.prepared();
      sh(rig.target, `${poke('table', MIB)}; touch -r ../source/table table`);
      if (verify === 'changed') sh(rig.source, poke('table', 0));
      await rig.finish(mover, verify);
      expectSameTrees(rig);
    },
  );

  test('follows no link that has taken the place of a directory, on either side', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'mkdir real; head -c 2M /dev/urandom >real/table; ln -s real later');
    await age();
    const mover = await rig.prepared();
    sh(rig.source, 'rm later; mkdir later; head -c 2M /dev/urandom >later/table');
    await rig.finish(mover);
    expectSameTrees(rig);
  });

  test('counts a file as busy from the pass in which it changed', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'echo a >small; echo b >other');
    await age();
    const mover = await rig.prepared();
    sh(rig.source, 'echo more >>small');
    await age();
    await rig.catchUp(mover);
    expect((await rig.catchUp(mover)).backlog).toMatchObject({ behind: { files: 0 }, busy: { files: 1, bytes: 7 } });
  });

  test('stops making passes once they gain nothing', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'head -c 64M /dev/urandom >table; : >log');
    const mover = await rig.prepared();
    const change = during(rig, 'before-copy', () => sh(rig.source, poke('table', MIB)));
    sh(rig.source, `${poke('table', 0)}; echo >>log`);
    const earlier = mover.reports.length;
    const [{ backlog }] = await Promise.all([rig.catchUp(mover), change]);
    expect(backlog.behind.large).toBe(64 * MIB);
    expect(
      new Set(mover.reports.slice(earlier).filter(({ phase, phaseSeconds }) => phase === 'listing' && !phaseSeconds))
        .size,
    ).toBe(1);
  });

  test('that fails stops the warm pass, with the cause', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'head -c 2M /dev/urandom >table');
    const shim = '#!/bin/sh\n[ "$3" != files ] || { trap "" XFSZ; ulimit -f 1024; }\nexec /usr/local/bin/node "$@"';
    fs.writeFileSync(`${rig.hooks}/node`, shim, { mode: 0o755 });
    const mover = await rig.start();
    expect((await mover.result())?.failure).toEqual({ cause: 'unsupported', message: './table: file too large' });
    expect(mover.reports.some(({ lastPassAt }) => lastPassAt)).toBe(false);
  });

  test.skipIf(!hasRealUsers)(
    'copies a large file that is all there is, in a root that is not its own',
    async ({ open }) => {
      const rig = open({ uid: 999 });
      sh(
        rig.dir,
        'head -c 2M /dev/urandom >source/dump; chown 999:999 source/dump; chgrp 999 source target; chmod 2775 source target',
      );
      await rig.finish(await rig.prepared());
      sh(rig.dir, 'cmp source/dump target/dump');
    },
  );

  test.skipIf(!hasRealUsers)('that is not root rewrites a file that is read-only', async ({ open }) => {
    const rig = open({ uid: 999 });
    sh(
      rig.dir,
      'mkdir source/d; head -c 2M /dev/urandom >source/d/table; chown -R 999:999 source target; chmod -R a-w source/d',
    );
    const mover = await rig.prepared();
    sh(rig.source, `${poke('d/table', 0)}; cp -p d/table d/second`);
    await rig.finish(mover);
    expectSameTrees(rig);
  });
});

test.for([
  [2 ** 26, 2 ** 15],
  [2 ** 38, 2 ** 15],
  [2 ** 40, 2 ** 17],
  [2 ** 50, 2 ** 21],
])('a volume of %d bytes has blocks of %d', ([volume, block]) => expect(blockBytesFor(volume)).toBe(block));
