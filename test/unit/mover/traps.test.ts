// Changes that a copy by size and mtime, or a careless list of changed files, gets wrong.
import fs from 'node:fs';
import { describe, expect } from 'vitest';
import { expectSameSpace, expectSameTrees, sh } from '../../support/file-tree.ts';
import { AFTER_COPY, AFTER_LISTING, age, during, mappedWriter, test } from './rig.ts';

/** Every file has the same size and mtime. */
const TREE = `mkdir -p left/deep right/deep '#innodb_redo'
  for file in left/f left/deep/f right/f right/deep/f '#innodb_redo/#ib' ';semi' one lone; do
    echo "$file" | md5sum >"./$file"; touch -d @1000000000 "./$file"
  done
  ln one two; ln one left/three; ln -s left link; truncate -s 512K holey`;
const rewrite = (file: string) => `echo changed | md5sum 1<>"./${file}"; touch -d @1000000000 "./${file}"`;
const SWAP = 'mv left middle; mv right left; mv middle right';

async function openAged(open) {
  const rig = open();
  sh(rig.source, TREE);
  await age();
  return rig;
}

describe.concurrent('after the warm copy', { timeout: 120_000 }, () => {
  test.for([
    ['a file changes but keeps its size and mtime', rewrite('left/deep/f')],
    ['names that start with # or ; change', `${rewrite('#innodb_redo/#ib')}; ${rewrite(';semi')}`],
    ['files and directories are deleted', 'rm lone; rm -r right'],
    ['two directories swap names', SWAP],
    ['a hard link is broken, with the same content', 'cp -p two copy; mv copy two'],
    ['a hard link is broken, and one side changes', `cp -p two copy; mv copy two; ${rewrite('two')}`],
    ['one name of a link group moves with its directory', 'mv left moved; cp -a moved left'],
    ['a sparse file is replaced by its dense copy', 'cp -p --sparse=never holey dense; mv dense holey'],
    ['two equal files become one', 'cp -p lone twin; rm two; ln -f lone twin'],
    [
      'a directory becomes a link to another',
      'rm -r right; ln -s left right; rm link; mkdir link; rm lone; mkfifo lone',
    ],
    ["only the root's mode changes", 'chmod 711 .'],
    ['only attributes change', 'setfattr -n user.a -v 1 lone .; setfacl -m u:$(id -u):r left'],
  ])('%s', async ([, change], { open }) => {
    const rig = await openAged(open);
    const mover = await rig.prepared();
    expect(mover.reports.at(-1).backlog.behind.files).toBe(0);
    sh(rig.source, change);
    await rig.finish(mover);
    expectSameSpace(rig, 'holey');
    expectSameTrees(rig);
  });
});

describe.concurrent('during a warm pass', { timeout: 120_000 }, () => {
  test('two directories are swapped, and swapped back once it has verified', async ({ open }) => {
    const rig = await openAged(open);
    const swapped = during(rig, AFTER_LISTING, () => sh(rig.source, SWAP));
    const back = during(rig, AFTER_COPY, () => sh(rig.source, SWAP));
    const [mover] = await Promise.all([rig.prepared(), swapped, back]);
    await rig.finish(mover);
    expectSameTrees(rig);
  });

  test('a directory that is merely busy leaves its files clean', async ({ open }) => {
    const rig = await openAged(open);
    const busy = during(rig, 'write-target', () => sh(rig.source, 'echo >right/deep/new'));
    const [mover] = await Promise.all([rig.prepared(), busy]);
    // Only the new file's one byte.
    expect(mover.reports.at(-1).backlog.behind.bytes).toBe(1);
  });

  test('entries vanish, or turn into something else', async ({ open }) => {
    const rig = await openAged(open);
    const change = during(rig, AFTER_LISTING, () => sh(rig.source, 'rm lone; rm -r right; ln -s left right'));
    const [mover] = await Promise.all([rig.prepared(), change]);
    sh(rig.source, 'rm right');
    await rig.finish(mover);
    expectSameTrees(rig);
  });

  // Each `skips` is a different point between the listing of the entries and the reading of them.
  test.for([0, 1, 2, 3, 5, 8])(
    'the tree is swapped for symlinks out of the volume, after %d opens',
    async (skips, { open }) => {
      const rig = await openAged(open);
      sh(rig.source, 'head -c 2M /dev/urandom >right/large');
      sh(rig.hooks, 'mkdir -p outside/deep; cd outside; for file in f deep/f large; do echo SECRET >$file; done');
      const swap = `for name in left right; do rm -r $name; ln -s /hooks/outside $name; done; ln -sf /hooks/outside/f lone`;
      const swapped = during(rig, 'openat-source', () => sh(rig.source, swap), { skips });
      const [mover] = await Promise.all([rig.prepared(), swapped]);
      expect(sh(rig.target, 'grep -r SECRET . || :')).toBe('');
      await rig.finish(mover);
      expectSameTrees(rig);
    },
  );

  test('a directory on the new volume is swapped for a symlink out of it', async ({ open }) => {
    const rig = await openAged(open);
    sh(rig.hooks, 'mkdir -p outside/deep');
    const swap = 'rm -r right; ln -s /hooks/outside right';
    const [mover] = await Promise.all([rig.prepared(), during(rig, 'write-target', () => sh(rig.target, swap))]);
    await rig.finish(mover);
    expect(sh(rig.hooks, 'find outside ! -type d')).toBe('');
    expectSameTrees(rig);
  });

  // The second write is to a page that the first left dirty, unless the mover flushed it after listing the file.
  test.for(['4096', '2M'])('a file of %s bytes is written through mmap', async (size, { open }) => {
    const rig = open();
    sh(rig.source, `head -c ${size} /dev/zero >mapped`);
    using writer = mappedWriter();
    await writer.write(`${rig.source}/mapped`, 0, 1);
    await age();
    const mover = await rig.prepared();
    await writer.write(`${rig.source}/mapped`, 0, 2);
    await rig.finish(mover);
    expect(fs.readFileSync(`${rig.target}/mapped`)[0]).toBe(2);
  });
});
