import fs from 'node:fs';
import { describe, expect } from 'vitest';
import { hasRealUsers } from '../../../scripts/bench/copy-rig.ts';
import { lastingProblem } from '../../../src/mover/spec/failure.ts';
import { makeKeys } from '../../../src/mover/spec/keys.ts';
import { describeTree, expectSameTrees, plantEverything, raw, sh } from '../../support/file-tree.ts';
import { age, hook, test } from './rig.ts';

const checkedInFinal = (mover) => mover.reports.find(({ holdId, phase }) => holdId && phase === 'verifying');

describe.concurrent.each(['local', 'ssh'] as const)('a %s copy', (link) => {
  test('keeps every kind of entry and name, and then checks only what changed', async ({ open }) => {
    const rig = open({ link });
    plantEverything(rig.source);
    fs.mkdirSync(`${rig.target}/lost+found`);
    await age();
    const mover = await rig.prepared();
    expect(mover.reports.at(-1)).toMatchObject({ phase: 'resting', backlog: { behind: { files: 0, bytes: 0 } } });
    expectSameTrees(rig);
    expect(fs.statSync(`${rig.target}/sparse`).blocks).toBeLessThan(100);

    fs.appendFileSync(raw(rig.source, 'new\nline/new\nline'), 'more');
    fs.rmSync(raw(rig.source, '\\0012/\\0012'));
    const { verifiedBytes } = await rig.finish(mover);
    expectSameTrees(rig);
    // The file, the two directories, and the root above them.
    expect(checkedInFinal(mover).filesTotal).toBe(4);
    const sizes = sh(rig.source, 'find . -type f -exec stat -c %s {} +').trim().split('\n');
    expect(verifiedBytes).toBe(sizes.reduce((sum, size) => sum + Number(size), 0));
    expect(await mover.result()).toMatchObject({ phase: 'done', holdId: 'the-hold', verifiedBytes });
  });

  test('shares a large tree between streams, in an image without Node', async ({ open }) => {
    const rig = open({ link, lacksNode: true });
    sh(rig.source, 'mkdir a b; for n in 1 2 3 4; do head -c 9M /dev/urandom >a/$n; done; ln a/1 b/1; ln a/4 b/4');
    for (let index = 0; index < 600; index++) fs.writeFileSync(`${rig.source}/b/small-${index}`, String(index));
    rig.signal('final the-hold changed');
    await rig.finish(await rig.start());
    expectSameTrees(rig);
  });

  test('cuts a slow warm pass short for the final one, which is not limited', async ({ open }) => {
    const rig = open({ link, env: { BYTES_PER_SECOND: '65536' } });
    sh(rig.source, 'head -c 30M /dev/urandom >large; echo >doomed');
    const mover = await rig.start();
    const { bytesTotal, bytesDone } = await mover.reported(
      (report) => report.phase === 'copying' && report.bytesDone > 0,
    );
    expect(bytesTotal).toBe(30 * 2 ** 20 + 1);
    expect(bytesDone).toBeLessThan(bytesTotal! / 2);
    sh(rig.source, 'rm doomed');
    await rig.finish(mover);
    expectSameTrees(rig);
  });

  test.for([false, true])('copies a block device and verifies it (no Node: %s)', async (lacksNode, { open }) => {
    const rig = open({ link, lacksNode, env: { BLOCK: 'yes', SOURCE: '/source/disk', TARGET: '/target/disk' } });
    sh(rig.source, 'head -c 5M /dev/urandom >disk; truncate -s 16M disk; head -c 512 /dev/urandom >>disk');
    sh(rig.target, 'truncate -s 20M disk; echo stale | dd of=disk bs=1M seek=9 conv=notrunc status=none');
    rig.signal('final the-hold changed');
    const old = fs.readFileSync(`${rig.source}/disk`);
    expect((await rig.finish(await rig.start())).verifiedBytes).toBe(old.length);
    expect(fs.readFileSync(`${rig.target}/disk`).subarray(0, old.length).equals(old)).toBe(true);
    expect(fs.statSync(`${rig.target}/disk`).size).toBe(20 * 2 ** 20);
  });
});

describe.concurrent('a mover', () => {
  test('that is started anew trusts nothing on the target', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'mkdir d; echo aaa >d/a; echo bbb >b; echo bbb >c; touch -r b c');
    await age();
    await (await rig.prepared()).kill();
    sh(rig.target, 'echo xxx >d/a; touch -r ../source/d/a d/a; ln -f b c; mkdir -p extra/deep; ln -s d link');
    rig.signal('final the-hold changed');
    await rig.finish(await rig.start());
    expectSameTrees(rig);
  });

  test('checksums everything when told to verify in full', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'echo aaa >a; echo bbb >b');
    await age();
    const mover = await rig.prepared();
    sh(rig.target, 'echo xxx >a; touch -r ../source/a a');
    await rig.finish(mover, 'full');
    expectSameTrees(rig);
  });

  test.skipIf(!fs.existsSync('/dev/shm'))('does not trust ctime on other filesystems', async ({ open }) => {
    const rig = open({ parent: '/dev/shm' });
    sh(rig.source, 'echo aaa >a; echo bbb >b');
    await age();
    const mover = await rig.prepared();
    expect((await rig.catchUp(mover)).backlog?.trustsCtime).toBe(false);
    await rig.finish(mover);
    expect(checkedInFinal(mover).filesTotal).toBe(3);
    expectSameTrees(rig);
  });

  test('fails when the copy keeps differing, although rsync exits 0', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'echo aaa >a');
    hook(rig, 'before-check', 'echo xxx >/target/a; touch -r /source/a /target/a');
    rig.signal('final the-hold changed');
    const result = await (await rig.start()).result();
    expect(result).toMatchObject({
      phase: 'failed',
      holdId: 'the-hold',
      failure: { cause: 'mismatch', message: './a' },
    });
  });

  test('says so before the stop when a still file never verifies', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'echo aaa >a');
    hook(rig, 'before-check', 'echo xxx >/target/a; touch -r /source/a /target/a');
    await age();
    const mover = await rig.start();
    expect((await mover.result())?.failure).toEqual({ cause: 'mismatch', message: './a' });
    expect(mover.reports.some(({ caughtUp }) => caughtUp)).toBe(false);
  });

  test('fails when a comparison says nothing at all', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'echo aaa >a');
    hook(rig, 'before-check', 'exit 0');
    rig.signal('final the-hold changed');
    expect((await (await rig.start()).result())?.failure?.cause).toBe('mismatch');
  });

  test('measures real bytes against a smaller volume, with headroom, on every pass', async ({ open }) => {
    const rig = open({ env: { SHRINK_TO: String(10 * 2 ** 20) } });
    sh(rig.source, 'truncate -s 30M sparse; head -c 5M /dev/urandom >a; ln a b');
    const mover = await rig.prepared();
    sh(rig.source, 'head -c 4500K /dev/urandom >c');
    rig.ask();
    expect((await mover.result())?.failure).toEqual({
      cause: 'bytes',
      message: expect.stringMatching(/^98\d{5} 9437184$/),
    });
    expect(fs.existsSync(`${rig.target}/c`)).toBe(false);
  });

  test('refuses a block device that is too small, and writes nothing', async ({ open }) => {
    const rig = open({ env: { BLOCK: 'yes', SOURCE: '/source/disk', TARGET: '/target/disk' } });
    sh(rig.dir, 'head -c 8192 /dev/urandom >source/disk; truncate -s 4096 target/disk');
    rig.signal('final the-hold changed');
    expect((await (await rig.start()).result())?.failure).toEqual({ cause: 'bytes', message: '8192 4096' });
    expect(fs.readFileSync(`${rig.target}/disk`)).toEqual(Buffer.alloc(4096));
  });

  test('stops before it copies if it would run out of memory', async ({ open }) => {
    const rig = open({ env: { MEMORY_LIMIT: String(64 * 2 ** 20) } });
    sh(rig.source, 'echo aaa >a');
    const failure = (await (await rig.start()).result())?.failure;
    expect(lastingProblem('data', failure).message).toMatch(/needs \d+ MiB of memory for 2 files, and has 64/);
    expect(fs.readdirSync(rig.target)).toEqual([]);
  });

  test('names a tool that the image lacks', async ({ open }) => {
    const result = await (await open({ env: { PATH: '/bin:/usr/libexec' } }).start()).result();
    expect(result?.failure).toEqual({ cause: 'tools', message: 'The image has no rsync.' });
  });

  test.for([
    ['client-key', 'Permission denied'],
    ['host-key.pub', 'Host key'],
  ])('gets nowhere with another %s', async ([file, said], { open }) => {
    const rig = open({ link: 'ssh' });
    sh(rig.source, 'echo aaa >a');
    await rig.startReceiver();
    rig.replaceKeys({ [file]: makeKeys()[file] });
    const result = await (await rig.start()).result();
    expect(result?.failure).toEqual({ cause: 'unreachable', message: expect.stringContaining(said) });
    expect(fs.readdirSync(rig.target)).toEqual([]);
  });

  test('tries a pass again after its transfer broke', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'echo aaa >a');
    hook(rig, 'before-copy', 'rm /hooks/before-copy; exit 12');
    await rig.prepared();
    expect(fs.existsSync(`${rig.hooks}/before-copy`)).toBe(false);
    expectSameTrees(rig);
  });
});

describe.concurrent.skipIf(!hasRealUsers)('a mover that is not root', () => {
  /** Volumes as a kubelet leaves them for fsGroup 999. */
  function openAs999(open, options = {}) {
    const rig = open({ uid: 999, ...options });
    for (const root of [rig.source, rig.target])
      sh(root, 'mkdir -m 2770 lost+found; chown 0:999 . lost+found; chmod 2775 .');
    sh(
      rig.source,
      'mkdir -p sealed/gone; echo a >sealed/a; echo b >sealed/gone/b; chown -R 999:999 sealed; chmod -R a-w sealed',
    );
    return rig;
  }

  test.for(['local', 'ssh'])('copies what its user owns, read-only or not (%s)', async (link, { open }) => {
    const rig = openAs999(open, { link });
    const mover = await rig.prepared();
    sh(rig.source, 'echo longer >sealed/a; rm -r sealed/gone');
    await rig.finish(mover);
    expectSameTrees({ source: `${rig.source}/sealed`, target: `${rig.target}/sealed` });
    expect(describeTree(rig.target).entries['.']).toMatch(/^42775 0 999 /);
  });

  test.for([
    ['a file of another user', 'echo x >theirs; chown 5:999 theirs', 'unreadable', './theirs belongs to 5:999'],
    ['a group that it is not in', 'echo x >odd; chown 999:5 odd', 'unreadable', './odd belongs to 999:5'],
    ['a directory that it cannot read', 'mkdir -m 700 shut; echo >shut/x', 'unreadable', 'Permission denied'],
    ['a root that it cannot make alike', 'chown 999 .; chmod 0700 .; chmod g-s .', 'root', '999:999 700'],
  ])('stops at %s', async ([, script, cause, said], { open }) => {
    const rig = openAs999(open);
    sh(rig.source, script);
    expect((await (await rig.start()).result())?.failure).toEqual({ cause, message: expect.stringContaining(said) });
  });

  test('leaves a root that differs when the user has accepted that', async ({ open }) => {
    const rig = openAs999(open, { env: { ROOT_MAY_DIFFER: 'yes' } });
    sh(rig.source, 'chown 999 .');
    await rig.finish(await rig.prepared());
    expectSameTrees({ source: `${rig.source}/sealed`, target: `${rig.target}/sealed` });
  });

  test('stops in the final pass too', async ({ open }) => {
    const rig = openAs999(open);
    const mover = await rig.prepared();
    sh(rig.source, 'mkdir -m 700 shut; echo >shut/x');
    rig.signal('final the-hold changed');
    expect(await mover.result()).toMatchObject({ holdId: 'the-hold', failure: { cause: 'unreadable' } });
  });
});
