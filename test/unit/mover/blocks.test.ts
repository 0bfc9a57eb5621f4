import fs from 'node:fs';
import { describe, expect } from 'vitest';
import { hasRealUsers } from '../../../scripts/bench/copy-rig.ts';
import { blockBytesFor } from '../../../src/mover/spec/block-size.ts';
import { expectSameSpace, expectSameTrees, sh } from '../../support/file-tree.ts';
import { AFTER_COPY, AFTER_LISTING, age, during, hook, restart, test } from './rig.ts';

const [BLOCK, MIB] = [32 * 1024, 2 ** 20];
const poke = (file: string, ...offsets: number[]) =>
  offsets
    .map((at) => `head -c 8192 /dev/urandom | dd of=${file} bs=8192 seek=${at / 8192} conv=notrunc status=none`)
    .join(';');

describe.concurrent.each(['local', 'tls'] as const)('block by block, %s', (link) => {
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

  test('a large file that is renamed in its directory is not written again', async ({ open }) => {
    const rig = open({ link });
    sh(rig.source, 'mkdir wal; for name in 1 2 3 4; do head -c 2M /dev/urandom >wal/$name; done');
    await age();
    // The listing that ends the warm pass sees the first rename, and the final pass sees the others.
    const renaming = during(rig, AFTER_COPY, () => sh(rig.source, 'mv wal/1 wal/5'));
    const [mover] = await Promise.all([rig.prepared(), renaming]);

    sh(rig.source, `cd wal; mv 5 6; mv 2 7; ${poke('7', MIB)}; mv 3 0`);
    sh(rig.target, poke('wal/3', 0));
    expect((await rig.finish(mover)).writtenBytes).toBe(2 * BLOCK);
    expectSameTrees(rig);
  });

  test('holes are not sent, and zeros that take up space keep it', async ({ open }) => {
    const rig = open({ link });
    sh(rig.source, `truncate -s 64M holey; ${poke('holey', 32 * MIB)}; head -c 2M /dev/zero >reserved`);
    rig.signal('final the-hold changed');
    expect((await rig.finish(await rig.start())).writtenBytes).toBe(8192 + 2 * MIB);
    expectSameTrees(rig);
    expect(fs.statSync(`${rig.target}/holey`).blocks * 512).toBeLessThanOrEqual(16_384);
    expect(fs.statSync(`${rig.target}/reserved`).blocks * 512).toBeGreaterThanOrEqual(2 * MIB);
  });

  test('a sparse file that grows during the pass keeps its contents', async ({ open }) => {
    const rig = open({ link });
    sh(rig.source, 'head -c 2M /dev/urandom >log; truncate -s 8M log');
    const growth = during(rig, AFTER_LISTING, () => sh(rig.source, 'echo more >>log'));
    const [mover] = await Promise.all([rig.prepared(), growth]);
    await rig.finish(mover);
    expectSameTrees(rig);
  });

  test('a block device is copied ahead', async ({ open }) => {
    const rig = open({ link, config: { isBlock: true } });
    sh(rig.dir, 'head -c 8M /dev/urandom >source/disk; truncate -s 8M target/disk');
    const mover = await rig.prepared();
    sh(rig.source, poke('disk', 3 * MIB));
    expect(await rig.finish(mover)).toMatchObject({ verifiedBytes: 8 * MIB, writtenBytes: BLOCK });
    sh(rig.dir, 'cmp source/disk target/disk');
  });

  // The source goes back to what the digest of that block was of, while the target has half of the other bytes.
  test.for(['fails', 'is killed'])(
    'a write that %s halfway leaves no digest that is wrong',
    async (ending, { open }) => {
      const rig = open({ link });
      sh(rig.source, 'head -c 2M /dev/urandom >table; cp table ../original');
      await age();
      let mover = await rig.prepared();
      sh(rig.source, poke('table', 0));
      const half = `const [fd, data, from, , at] = args; fs.writeSync(fd, data, from, 4096, at); fs.unlinkSync('/hooks/write-target');`;
      hook(rig, 'write-target', `${half} throw Object.assign(new Error(), { errno: -28 });`);
      const undo = async () => {
        sh(rig.source, 'cat ../original 1<>table');
        if (ending === 'is killed') mover = await restart(rig);
      };
      await Promise.all([during(rig, 'syncfs-target', undo), rig.ask()]);
      await rig.finish(mover);
      expectSameTrees(rig);
    },
  );

  test('holes that are punched after the first pass are holes, and preallocated space stays', async ({ open }) => {
    const rig = open({ link });
    sh(
      rig.source,
      'head -c 20M /dev/urandom >log; head -c 64K /dev/urandom >small; fallocate -l 12M wal; fallocate -l 8M spare',
    );
    sh(rig.source, 'echo x >past-end; fallocate --keep-size -l 3M past-end; fallocate -l 200K little');
    await age();
    const mover = await rig.prepared();
    const names = ['log', 'small', 'wal', 'spare', 'past-end', 'little'];
    expectSameSpace(rig, ...names);
    const punch = (name, at, length) => `fallocate --punch-hole -o ${at} -l ${length} ${name}`;
    sh(
      rig.source,
      [punch('log', 4096, '17M'), punch('small', '8K', '40K'), punch('spare', '1M', '6M'), poke('wal', MIB)].join(';'),
    );
    await rig.finish(mover);
    expectSameSpace(rig, ...names);
    expectSameTrees(rig);
  });
});

describe.concurrent('a large file', () => {
  test('has its holes skipped, not read', async ({ open }) => {
    const rig = open();
    sh(rig.source, `truncate -s 500G map; ${poke('map', 0, 400 * 2 ** 30)}`);
    rig.signal('final the-hold changed');
    expect(await rig.finish(await rig.start())).toMatchObject({ readBytes: 16_384, writtenBytes: 16_384 });
    expectSameSpace(rig, 'map');
    sh(rig.dir, 'cmp -i 400G -n 1M source/map target/map');
  });

  test("keeps its holes where the filesystem can't report or punch them", async ({ open }) => {
    const rig = open();
    const asNfs3 =
      'const size = BigInt(fs.fstatSync(args[0]).size); return args[1] >= size ? BigInt(fail("ENXIO")) : args[2] === 3 ? args[1] : size';
    for (const volume of ['source', 'target']) hook(rig, `lseek-${volume}`, asNfs3);
    hook(rig, 'fallocate', 'return fail("ENOTSUP")');
    sh(
      rig.source,
      `truncate -s 16M large; truncate -s 512K small; ${poke('large', 0, 5 * MIB)}; ${poke('small', 8192)}`,
    );
    const mover = await rig.prepared();
    expectSameSpace(rig, 'large', 'small');
    sh(rig.source, 'fallocate --punch-hole -o 0 -l 8K large');
    await rig.finish(mover);
    expectSameSpace(rig, 'large', 'small');
    expectSameTrees(rig);
  });

  test.for(['read by the application meanwhile', 'on a filesystem without FIEMAP'])(
    'that is preallocated stays so, when %s',
    async (how, { open }) => {
      const rig = open();
      sh(rig.source, 'fallocate -l 16M wal');
      await age();
      if (how.endsWith('FIEMAP')) hook(rig, 'ioctl', 'return fail("ENOTSUP")');
      const read =
        how.endsWith('meanwhile') &&
        during(rig, 'openat-target', () => sh(rig.source, 'cat wal >/dev/null'), { skips: 1 });
      const [mover] = await Promise.all([rig.prepared(), read]);
      await rig.finish(mover);
      expectSameSpace(rig, 'wal');
    },
  );

  test('and a small one are copied ahead without filling the page cache, or emptying it', async ({ open }) => {
    const rig = open();
    sh(
      rig.source,
      'head -c 9M /dev/urandom >cold; head -c 9M /dev/urandom >hot; head -c 500K /dev/urandom >small; sync cold small',
    );
    sh(rig.source, 'for file in cold small; do dd if=$file iflag=nocache count=0 status=none; done');
    await rig.prepared();
    const cached = (root) => sh(root, 'fincore -nb -o RES cold small hot').trim().split(/\s+/).map(Number);
    expect([cached(rig.source), cached(rig.target)]).toEqual([
      [0, 0, 9 * MIB],
      [0, 0, 0],
    ]);
  });

  test.for(['changed', 'full'] as const)('that was changed on the target is mended (%s)', async (verify, { open }) => {
    const rig = open();
    sh(rig.source, 'head -c 2M /dev/urandom >table');
    await age();
    const mover = await rig.prepared();
    sh(rig.target, `${poke('table', MIB)}; touch -r ../source/table table`);
    if (verify === 'changed') sh(rig.source, poke('table', 0));
    await rig.finish(mover, verify);
    expectSameTrees(rig);
  });

  test('is not written through a link that a directory has replaced', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'mkdir real; head -c 2M /dev/urandom >real/table; ln -s real later');
    await age();
    const mover = await rig.prepared();
    sh(rig.source, 'rm later; mkdir later; head -c 2M /dev/urandom >later/table');
    await rig.finish(mover);
    expectSameTrees(rig);
  });

  test('or small counts as busy from the pass in which it changed', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'echo a >small; echo b >other');
    await age();
    const mover = await rig.prepared();
    sh(rig.source, 'echo more >>small');
    await age();
    await rig.catchUp(mover);
    expect((await rig.catchUp(mover)).backlog).toMatchObject({ behind: { files: 0 }, busy: { files: 1, bytes: 7 } });
  });

  test('that keeps changing causes no further passes', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'head -c 64M /dev/urandom >table; : >log');
    const mover = await rig.prepared();
    const change = during(rig, AFTER_LISTING, () => sh(rig.source, poke('table', MIB)));
    sh(rig.source, `${poke('table', 0)}; echo >>log`);
    const earlier = mover.reports.length;
    const [{ backlog }] = await Promise.all([rig.catchUp(mover), change]);
    expect(backlog.behind.large).toBe(64 * MIB);
    const passes = mover.reports
      .slice(earlier)
      .filter(({ phase, phaseSeconds }) => phase === 'copying' && phaseSeconds < 0.5);
    expect(passes).toHaveLength(1);
  });

  test("that can't be written stops the warm pass, with the cause", async ({ open }) => {
    const rig = open();
    sh(rig.source, 'head -c 2M /dev/urandom >table');
    hook(rig, 'write-target', 'throw Object.assign(new Error(), { errno: -27 })');
    const mover = await rig.start();
    expect((await mover.result())?.failure).toEqual({ cause: 'unsupported', message: './table: file too large' });
    expect(mover.reports.some(({ lastPassAt }) => lastPassAt)).toBe(false);
  });

  test.skipIf(!hasRealUsers)(
    "that is all there is gets copied, in a root that is not the mover's",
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

  test.skipIf(!hasRealUsers)('that is read-only is rewritten by a mover that is not root', async ({ open }) => {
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
