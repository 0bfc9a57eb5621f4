import { execFileSync } from 'node:child_process';
import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import tls from 'node:tls';
import { describe, expect } from 'vitest';
import { hasRealUsers } from '../../../scripts/bench/copy-rig.ts';
import { pullImage } from '../../../scripts/sandbox/images.ts';
import { ensureTool } from '../../../scripts/sandbox/tools.ts';
import { receiveFrames, sendFrame } from '../../../src/mover/agent/link/frames.ts';
import { TLS_OPTIONS } from '../../../src/mover/agent/link/tls.ts';
import { lastingProblem } from '../../../src/mover/spec/failure.ts';
import { describeTree, expectSameTrees, plantEverything, raw, sh } from '../../support/file-tree.ts';
import { age, during, hook, test } from './rig.ts';

const checkedInFinal = (mover) => mover.reports.find(({ holdId, phase }) => holdId && phase === 'copying');
// The agent may have opened the file only for reading, so this opens it again.
const CORRUPT = 'fs.writeFileSync(`/proc/self/fd/${args[0]}`, "x", { flag: "r+" })';
const accepting = (what) => ({ accepts: { root: false, owners: false, attributes: false, [what]: true } });

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { port: server.address().port, [Symbol.dispose]: () => void server.close() };
}

describe.concurrent.each(['local', 'tls'] as const)('a %s copy', (link) => {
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
    const sizes = sh(rig.source, 'find . -type f -exec stat -c "%s %b %h" {} +').trim().split('\n');
    const dataOf = ([size, blocks, links]) => Math.min(size, blocks * 512) / links;
    expect(verifiedBytes).toBe(sizes.reduce((sum, line) => sum + dataOf(line.split(' ')), 0));
    expect(await mover.result()).toMatchObject({ phase: 'done', holdId: 'the-hold', verifiedBytes });
  });

  test('shares a large tree between threads', async ({ open }) => {
    const rig = open({ link });
    sh(rig.source, 'mkdir a b; for n in 1 2 3 4; do head -c 9M /dev/urandom >a/$n; done; ln a/1 b/1; ln a/4 b/4');
    for (let index = 0; index < 600; index++) fs.writeFileSync(`${rig.source}/b/small-${index}`, String(index));
    rig.signal('final the-hold changed');
    await rig.finish(await rig.start());
    expectSameTrees(rig);
  });

  test('cuts a slow warm pass short for the final one, which is not limited', async ({ open }) => {
    const rig = open({ link, config: { bytesPerSecond: 65_536 } });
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

  test('copies a block device and verifies it', async ({ open }) => {
    const rig = open({ link, config: { isBlock: true } });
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

  test.for([
    ['4', './a'],
    ['2M', 'offset 0 of ./a'],
  ])('fails when a file of %s bytes keeps reading back differently', async ([size, message], { open }) => {
    const rig = open();
    sh(rig.source, `head -c ${size} /dev/zero >a; cp -p a ../target/a`);
    hook(rig, 'read-target', CORRUPT);
    rig.signal('final the-hold changed');
    const result = await (await rig.start()).result();
    expect(result).toMatchObject({ phase: 'failed', holdId: 'the-hold', failure: { cause: 'mismatch', message } });
  });

  test('says so before the stop when a file never verifies', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'echo aaa >a');
    hook(rig, 'read-target', CORRUPT);
    const mover = await rig.start();
    expect((await mover.result())?.failure).toEqual({ cause: 'mismatch', message: './a' });
    expect(mover.reports.some(({ caughtUp }) => caughtUp)).toBe(false);
  });

  test('fails when a file keeps changing during the final pass', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'echo aaa >a');
    rig.signal('final the-hold changed');
    const change = () => during(rig, 'read-source', () => sh(rig.source, 'chmod -v a+r a; sleep 0.02; touch a'));
    const changes = change().then(() => during(rig, 'syncfs-target', () => void change()));
    const [mover] = await Promise.all([rig.start(), changes]);
    expect((await mover.result())?.failure).toEqual({ cause: 'mismatch', message: './a' });
  });

  test.for(['local', 'tls'])('fails when the new volume cannot be flushed (%s)', async (link, { open }) => {
    const rig = open({ link });
    hook(rig, 'syncfs-target', 'fs.unlinkSync("/hooks/syncfs-target"); return fail("EIO")');
    rig.signal('final the-hold changed');
    const mover = await rig.start();
    expect((await mover.result())?.phase).toBe('failed');
    expect((await rig.movers[0].result())?.failure).toEqual({ cause: 'io', message: 'i/o error' });
  });

  test('notices in a warm pass that something else has changed the new volume, even during a pass', async ({
    open,
  }) => {
    const rig = open();
    sh(rig.source, 'mkdir d e; echo aaa >d/a; echo bbb >d/b; ln d/b twin');
    await age();
    const mover = await rig.prepared();
    sh(rig.source, 'echo new >new');
    const tamper = () => sh(rig.target, 'rm d/a; echo xxx >twin; touch -r ../source/twin twin; : >e/extra');
    await Promise.all([during(rig, 'write-target', tamper), rig.catchUp(mover)]);
    await rig.catchUp(mover);
    await rig.finish(mover);
    expectSameTrees(rig);
  });

  test('stops at two names that the new volume would take for one', async ({ open }) => {
    const rig = open();
    sh(rig.source, 'mkdir d; echo a >d/README; echo b >d/readme');
    hook(
      rig,
      'statx',
      `const name = ffi.toString(args[1]); if (name.startsWith('.STS')) ffi.toBuffer(args[1], 99, false).write(name.toLowerCase())`,
    );
    const { failure } = await (await rig.start()).result();
    expect(failure).toEqual({
      cause: 'unsupported',
      message: 'It would treat ./d/README and ./d/readme as the same name.',
    });
  });

  test('copies paths that are longer than Linux resolves', async ({ open }) => {
    const rig = open({ env: { NODE_OPTIONS: '' } });
    const descend = (action) => `python3 -c "import os\nfor _ in range(30): ${action}\nprint(os.listdir())"`;
    sh(rig.source, descend("os.mkdir('x' * 200); os.chdir('x' * 200); os.mkfifo('last')"));
    rig.signal('final the-hold changed');
    await rig.finish(await rig.start());
    expect(sh(rig.target, descend("os.chdir('x' * 200)"))).toBe("['last']\n");
  });

  test('measures real bytes against a smaller volume, with headroom, on every pass', async ({ open }) => {
    const rig = open({ config: { shrinksTo: 10 * 2 ** 20 } });
    sh(rig.source, 'truncate -s 30M sparse; head -c 5M /dev/urandom >a; ln a b');
    const mover = await rig.prepared();
    sh(rig.source, 'head -c 4500K /dev/urandom >c');
    rig.ask();
    expect((await mover.result())?.failure).toMatchObject({
      cause: 'bytes',
      amounts: { needed: expect.closeTo(9_855_000, -4), room: 9_437_184 },
    });
    expect(fs.existsSync(`${rig.target}/c`)).toBe(false);
  });

  test('refuses a block device that is too small, and writes nothing', async ({ open }) => {
    const rig = open({ config: { isBlock: true } });
    sh(rig.dir, 'head -c 8192 /dev/urandom >source/disk; truncate -s 4096 target/disk');
    rig.signal('final the-hold changed');
    expect((await (await rig.start()).result())?.failure).toMatchObject({
      cause: 'bytes',
      amounts: { needed: 8192, room: 4096 },
    });
    expect(fs.readFileSync(`${rig.target}/disk`)).toEqual(Buffer.alloc(4096));
  });

  test.for([
    [{ MEMORY_LIMIT: String(64 * 2 ** 20) }, /needs \d+ MiB of memory for 2 files, and has 64/],
    [{ STORAGE_LIMIT: '4096' }, /needs .* of scratch space for 2 files, and has 2.0 KiB/],
  ])('stops before it copies if it would exceed %j', async ([env, message], { open }) => {
    const rig = open({ env });
    sh(rig.source, 'head -c 2M /dev/zero >a');
    const failure = (await (await rig.start()).result())?.failure;
    expect(lastingProblem('data', failure).message).toMatch(message);
    expect(fs.readdirSync(rig.target)).toEqual([]);
  });

  test('names a Node.js that is too old', async ({ open }) => {
    const rig = open({ image: await pullImage('lab.test/old-node:1'), env: { NODE_OPTIONS: '' } });
    expect((await rig.inspect())?.failure).toEqual({
      cause: 'tools',
      message: `It has Node.js ${process.versions.node}, and needs 26.15 or later. It has no node:ffi.`,
    });
  });

  test.for([
    ['system_u:system_r:container_t:s0:c12,c345', 'relabels'],
    ['system_u:system_r:unconfined_service_t:s0', undefined],
    ['cri-containerd.apparmor.d (enforce)', undefined],
  ])('with the label %s fails its label check with %s', async ([label, cause], { open }) => {
    const rig = open();
    hook(rig, 'read-file', `if (args[0] === '/proc/self/attr/current') return '${label}\\0'`);
    const result = await (await rig.run('label-check', {})).result();
    expect([result.phase, result.failure?.cause]).toEqual([cause ? 'failed' : 'done', cause]);
  });
});

describe.concurrent('between nodes', () => {
  test('a source with another key gets nowhere', async ({ open }) => {
    const rig = open({ link: 'tls' });
    sh(rig.source, 'echo aaa >a');
    await rig.startReceiver();
    rig.replaceKey();
    const result = await (await rig.start()).result();
    expect(result?.failure).toEqual({ cause: 'unreachable', message: expect.stringContaining('handshake') });
    expect(fs.readdirSync(rig.target)).toEqual([]);
  });

  test.for([
    ['absent', '../hooks/hooks.cjs'],
    ['absent', '/hooks/hooks.cjs'],
    ['a', 'link/a'],
  ])('a receiver refuses to rename %s to %s', async (rename, { open }) => {
    const rig = open({ link: 'tls' });
    sh(rig.target, 'echo aaa >a; mkdir d; ln -s d link');
    await rig.startReceiver();
    const psk = createHmac('sha256', fs.readFileSync(`${rig.dir}/mover/key`))
      .update('tls')
      .digest();
    const pskCallback = () => ({ identity: 'source', psk });
    const socket = tls.connect({ ...TLS_OPTIONS, host: '127.0.0.1', port: rig.port, pskCallback });
    receiveFrames(socket, (answer) => socket.emit('answer', answer));
    const ask = async (request) => {
      sendFrame(socket, request);
      return (await once(socket, 'answer'))[0];
    };

    const { value: session } = await ask({ session: 0, method: 'begin' });
    const argument = [{ path: '', names: 'd/link', renames: [rename] }];
    const { failure } = await ask({ session, method: 'makeDirectories', argument });
    socket.destroy();

    expect(failure?.message).toContain('is not in its directory');
    expect([fs.readdirSync(rig.hooks), fs.readdirSync(`${rig.target}/d`)]).toEqual([['hooks.cjs'], []]);
  });

  test('a source sends nothing to a server that has a certificate in place of the key', async ({ open }) => {
    const rig = open({ link: 'tls' });
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1 -keyout -';
    const pem = execFileSync(await ensureTool('openssl'), request.split(' '), { stdio: 'pipe' });
    const received = [];
    const record = (socket) => socket.on('data', (data) => received.push(data)).on('error', () => undefined);
    using server = await listen(tls.createServer({ key: pem, cert: pem }, record));
    rig.port = server.port;
    const result = await (await rig.start()).result();
    expect([result?.failure?.cause, received]).toEqual(['unreachable', []]);
  });

  test('a pass is made again after its connection broke, and a late write of the first is refused', async ({
    open,
  }) => {
    const rig = open({ link: 'tls' });
    sh(rig.source, 'echo OLD-CONTENT >a; head -c 200K /dev/zero >>a');
    await rig.startReceiver();
    const { port } = rig;
    const [held, seen] = [Promise.withResolvers(), []];
    let isBroken = false;
    // It holds back the end of the first large request, and cuts the source off.
    using relay = await listen(
      net.createServer((near) => {
        const far = net.connect(port, '127.0.0.1').on('error', () => undefined);
        const late = [];
        let bytes = 0;
        far.on('data', (data) => near.destroyed || near.write(data));
        near
          .on('error', () => undefined)
          .on('data', (data) => {
            seen.push(data);
            bytes += data.length;
            if (isBroken || bytes < 100_000) return void far.write(data);
            late.push(data);
            if (bytes < 200 * 1024) return;
            isBroken = true;
            setTimeout(() => near.destroy(), 0);
          });
        near.on('close', () => late.length > 0 && held.resolve(() => far.write(Buffer.concat(late))));
      }),
    );
    rig.port = relay.port;
    const token = rig.ask();
    const mover = await rig.start();
    const deliver = await held.promise;
    sh(rig.source, 'echo NEW-CONTENT 1<>a');
    await age();
    await mover.reported(({ answered }) => answered === token);
    await rig.catchUp(mover);
    deliver();
    await age();
    await rig.finish(mover);
    expectSameTrees(rig);
    expect(Buffer.concat(seen).includes('CONTENT')).toBe(false);
  });
});

describe.concurrent('what a copy would drop', () => {
  /** An NFSv4 ACL with one entry. */
  const nfs4Acl = (who) =>
    Buffer.concat([Buffer.from([0, 0, 0, 1, ...Array(15).fill(0), who.length]), Buffer.from(who.padEnd(8, '\0'))]);

  /** The filesystem here has no NFSv4 ACLs, so a user attribute of the same length stands in for them. */
  function showAsNfs4(rig, volumes) {
    const names = ['user.nfs4_acl_x', 'system.nfs4_acl'];
    const rename = `const path = fs.readlinkSync(ffi.toString(args[0]));
      if (/^.(${volumes.join('|')})/.test(path) && ffi.toString(args[1]) === '${names[1]}') ffi.toBuffer(args[1], 15, false).write('${names[0]}')`;
    for (const call of ['getxattr', 'setxattr']) hook(rig, call, rename);
    for (const volume of volumes)
      hook(
        rig,
        `flistxattr-${volume}`,
        `if (fs.fstatSync(args[0]).isFile()) return ffi.toBuffer(args[1], 16, false).write('${names[1]}\\0')`,
      );
  }

  test.for([
    ['alice@x', ['source', 'target'], undefined],
    ['alice@x', ['source'], 'attributes'],
    ['OWNER@', ['source'], undefined],
  ])('an NFSv4 ACL for %s, which %j take, gives %s', async ([who, volumes, cause], { open }) => {
    const rig = open();
    sh(rig.source, `echo >a; setfattr -n user.nfs4_acl_x -v 0x${nfs4Acl(who).toString('hex')} a`);
    showAsNfs4(rig, volumes);
    const report = await (await rig.start()).reported(({ caughtUp, failure }) => caughtUp || failure);
    expect(report.failure).toEqual(cause && { cause, message: './a has the extended attribute system.nfs4_acl.' });
    if (volumes.includes('target')) expectSameTrees(rig);
  });

  test('an NFSv4 ACL that is revoked after the warm copy is revoked on the new volume', async ({ open }) => {
    const rig = open();
    const grant = (who) => sh(rig.source, `setfattr -n user.nfs4_acl_x -v 0x${nfs4Acl(who).toString('hex')} a`);
    sh(rig.source, 'head -c 2M /dev/zero >a');
    grant('alice@x');
    showAsNfs4(rig, ['source', 'target']);
    const mover = await rig.prepared();
    grant('OWNER@');
    await rig.finish(mover);
    expectSameTrees(rig);
  });

  const LOSSES = [
    ['an attribute that the new volume refuses', 'setfattr -n user.a -v 1 a', 'setxattr', 'extended attribute user.a'],
    ['preallocated space', 'fallocate --keep-size -l 1M a', 'fallocate', 'preallocated space'],
    ...(hasRealUsers ? [['a trusted attribute', 'setfattr -n trusted.a -v 1 a', 'none', 'trusted.*']] : []),
    ...(hasRealUsers ? [['the append-only flag', 'chattr +a a', 'none', 'append-only']] : []),
  ];

  test.for(LOSSES)('%s stops a warm pass, unless that is accepted', async ([, script, refusedCall, said], { open }) => {
    const [strict, lenient] = [open(), open({ config: accepting('attributes') })];
    for (const rig of [strict, lenient]) hook(rig, refusedCall, 'return fail("ENOTSUP")');
    for (const rig of [strict, lenient]) sh(rig.source, `echo aaa >a; ${script}`);
    try {
      expect((await (await strict.start()).result())?.failure).toEqual({
        cause: 'attributes',
        message: expect.stringContaining(said),
      });
      await lenient.finish(await lenient.prepared());
      expect(sh(lenient.target, 'cat a')).toBe('aaa\n');
    } finally {
      if (script.startsWith('chattr')) for (const rig of [strict, lenient]) sh(rig.source, 'chattr -a a');
    }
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

  test.for(['local', 'tls'])('copies what its user owns, read-only or not (%s)', async (link, { open }) => {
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
    ['a directory that it cannot read', 'mkdir -m 700 shut; echo >shut/x', 'unreadable', 'permission denied'],
    ['a root that it cannot make alike', 'chown 999 .; chmod 0700 .; chmod g-s .', 'root', '999:999 700'],
  ])('stops at %s', async ([, script, cause, said], { open }) => {
    const rig = openAs999(open);
    sh(rig.source, script);
    expect((await (await rig.start()).result())?.failure).toEqual({ cause, message: expect.stringContaining(said) });
  });

  test('leaves a root that differs when the user has accepted that', async ({ open }) => {
    const rig = openAs999(open, { config: accepting('root') });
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
