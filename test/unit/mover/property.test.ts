import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { describe } from 'vitest';
import { expectSameTrees, raw } from '../../support/file-tree.ts';
import { AFTER_COPY, AFTER_LISTING, age, during, restart, test } from './rig.ts';

const SEED = Number(process.env.STS_MOVER_SEED ?? 20);
const CASES = Number(process.env.STS_MOVER_CASES ?? 6);
const NAMES = ['a', 'b', 'c', 'd', '#e', ';f', 'g\nh', '\xe9\xff', 'i\\#012', ' . ', 'a b', 'a\x01', 'x'.repeat(255)];
const GROWTH = ['file', 'file', 'file', 'directory', 'directory', 'link', 'symlink'] as const;
const KINDS = [
  ...GROWTH,
  'rewrite',
  'append',
  'remove',
  'rename',
  'swap',
  'swap',
  'unlink',
  'chmod',
  'retype',
  'acl',
  'xattr',
  'escape',
] as const;

const change = (kinds: readonly (typeof KINDS)[number][]) =>
  fc.record({
    kind: fc.constantFrom(...kinds),
    first: fc.noBias(fc.nat()),
    second: fc.noBias(fc.nat()),
    name: fc.constantFrom(...NAMES),
  });
const changes = fc.array(change(KINDS), { minLength: 2, maxLength: 6 });
const story = fc.record({
  tree: fc.array(change(GROWTH), { minLength: 60, maxLength: 60 }),
  rounds: fc.array(
    fc.record({
      afterListing: changes,
      midway: changes,
      afterCopy: changes,
      between: changes,
      calls: fc.noBias(fc.nat(400)),
    }),
    { minLength: 2, maxLength: 2 },
  ),
});

function walk(folder: string): { file: string; stat: fs.Stats }[] {
  return fs
    .readdirSync(raw(folder), 'latin1')
    .sort()
    .flatMap((name) => {
      const file = `${folder}/${name}`;
      const stat = fs.lstatSync(raw(file));
      return [{ file, stat }, ...(stat.isDirectory() ? walk(file) : [])];
    });
}

/** Every file has the same size and mtime, so that only its content tells it apart. */
function write(file: string, content: number) {
  fs.writeFileSync(raw(file), String(content).padStart(12));
  fs.utimesSync(raw(file), 1e9, 1e9);
}

function apply(root: string, { kind, first, second, name }) {
  const entries = walk(root);
  const pick = (from: typeof entries, index: number) => from[index % from.length]?.file;
  const folders = entries.filter(({ stat }) => stat.isDirectory());
  const fresh = `${pick([{ file: root, stat: fs.statSync(root) }, ...folders], second)}/${name}`;
  const isFree = !fs.lstatSync(raw(fresh), { throwIfNoEntry: false });
  const file = pick(
    entries.filter(({ stat }) => stat.isFile()),
    first,
  );
  const any = pick(entries, first);
  const [left, right] = [pick(folders, first), pick(folders, second)];
  const within = (inner: string, outer: string) => `${inner}/`.startsWith(`${outer}/`);
  const move = (from: string, to: string) => fs.renameSync(raw(from), raw(to));

  if (kind === 'file' && isFree) write(fresh, first);
  if (kind === 'directory' && isFree) fs.mkdirSync(raw(fresh));
  if (kind === 'symlink' && isFree) fs.symlinkSync(NAMES[first % 4], raw(fresh));
  if (kind === 'link' && isFree && file) fs.linkSync(raw(file), raw(fresh));
  if (kind === 'rewrite' && file) write(file, second);
  if (kind === 'append' && file) fs.appendFileSync(raw(file), '+');
  if (kind === 'chmod' && file) fs.chmodSync(raw(file), 0o600 | (second & 0o177));
  if ((kind === 'acl' || kind === 'xattr') && (second % 2 ? file : left)) {
    using opened = {
      fd: fs.openSync(raw(second % 2 ? file : left), 'r'),
      [Symbol.dispose]: () => fs.closeSync(opened.fd),
    };
    const acl = ['setfacl', ...(first % 3 ? ['-m', `${second % 2 ? '' : 'd:'}u:${process.getuid()}:r`] : ['-b'])];
    const [program, ...args] = kind === 'acl' ? acl : ['setfattr', '-n', `user.${first % 3}`, '-v', String(second)];
    execFileSync(program, [...args, '/proc/self/fd/3'], { stdio: ['ignore', 'ignore', 'inherit', opened.fd] });
  }
  if (kind === 'rename' && isFree && any && !within(fresh, any)) move(any, fresh);
  if (kind === 'unlink' && file) {
    fs.writeFileSync(raw(root, 'spare'), fs.readFileSync(raw(file)));
    fs.utimesSync(raw(root, 'spare'), 1e9, 1e9);
    move(`${root}/spare`, file);
  }
  if (kind === 'swap' && left && right && !within(left, right) && !within(right, left)) {
    move(left, `${root}/spare`);
    move(right, left);
    move(`${root}/spare`, right);
  }
  if (['remove', 'retype', 'escape'].includes(kind) && any) {
    for (const each of entries.filter((entry) => within(entry.file, any)).reverse()) {
      (each.stat.isDirectory() ? fs.rmdirSync : fs.unlinkSync)(raw(each.file));
    }
    if (kind === 'escape') fs.symlinkSync(['/hooks', '/target', '..'][second % 3], raw(any));
    if (kind === 'retype' && second % 2) fs.mkdirSync(raw(any));
    else if (kind === 'retype') fs.symlinkSync(NAMES[second % 4], raw(any));
  }
}

const stories = await fc.sample(story, { seed: SEED, numRuns: CASES });

describe.concurrent(`a random tree with random changes (seed ${SEED})`, { timeout: 180_000 }, () => {
  const cases = stories.map((each, index) => ({
    ...each,
    index,
    link: index % 2 ? 'tls' : 'local',
    ending: ['rest', 'cut short', 'kill'][index % 3],
  }));
  test.for(cases)('is identical after the final pass: case $index, $link, $ending', async (story, { open }) => {
    const { tree, rounds, ending, link } = story;
    const rig = open({ link });
    const all = (list) => list.forEach((each) => apply(rig.source, each));
    all(tree);
    let mover;
    for (const round of rounds) {
      // So that every pass has something to copy.
      fs.writeFileSync(`${rig.source}/log-${rounds.indexOf(round)}`, '.');
      await age();
      const { promise: unless, resolve: endRound } = Promise.withResolvers();
      const how = round === rounds.at(-1) ? ending : 'rest';
      async function midway() {
        all(round.midway);
        if (how === 'kill') mover = await restart(rig);
        if (how === 'cut short') rig.signal('final the-hold changed');
        if (how !== 'rest') await sleep(100, endRound());
      }
      const moments = [
        how !== 'cut short' && during(rig, AFTER_LISTING, () => all(round.afterListing), { unless }),
        during(rig, 'call', midway, { skips: round.calls, unless }),
        how === 'rest' && during(rig, AFTER_COPY, () => all(round.afterCopy), { unless }),
      ];
      const token = rig.ask();
      mover ??= await rig.start();
      const answer = mover.reported(({ answered }) => answered === token);
      await Promise.race([unless, how === 'rest' ? answer : answer.catch(() => sleep(500))]).finally(endRound);
      await Promise.all(moments);
      if (how !== 'cut short') all(round.between);
    }
    await rig.finish(mover);
    expectSameTrees(rig);
  });
});
