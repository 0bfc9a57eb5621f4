import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { expect } from 'vitest';
import { hasRealUsers } from '../../scripts/bench/copy-rig.ts';

/** Paths are latin1 strings here, so that any byte can be in a name. */
export const raw = (...parts: string[]) => Buffer.from(parts.join('/'), 'latin1');

export const sh = (cwd: string, script: string) => execFileSync('sh', ['-ec', script], { cwd, encoding: 'latin1' });

/** Everything that a copy must keep, found without rsync. */
export function describeTree(root: string) {
  const entries: Record<string, string> = {};
  const firstNames = new Map<bigint, string>();
  const visit = (name: string) => {
    const file = raw(root, name);
    const stat = fs.lstatSync(file, { bigint: true });
    if (!firstNames.has(stat.ino)) firstNames.set(stat.ino, name);
    const facts = [stat.mode.toString(8), stat.uid, stat.gid, stat.mtimeMs / 1000n, firstNames.get(stat.ino)];
    if (stat.isFile()) facts.push(stat.mtimeNs, createHash('md5').update(fs.readFileSync(file)).digest('hex'));
    if (stat.isSymbolicLink()) facts.push(fs.readlinkSync(file, 'latin1'));
    entries[name] = facts.join(' ');
    if (stat.isDirectory()) for (const child of fs.readdirSync(file, 'latin1').sort()) visit(`${name}/${child}`);
  };
  visit('.');
  const attributes = sh(root, 'getfattr -R -P -h -d -e hex -m "^(user|system)" .');
  return { entries, attributes: attributes.split('\n\n').sort() };
}

const JUDGE = ['-aHAXni', '--checksum', '--delete', '--numeric-ids', '--modify-window=-1'];

/** rsync is the independent judge. Our own description shows what differs more exactly. */
export function expectSameTrees({ source, target }: { source: string; target: string }) {
  expect(describeTree(target)).toEqual(describeTree(source));
  expect(execFileSync('rsync', [...JUDGE, `${source}/`, `${target}/`], { encoding: 'latin1' })).toBe('');
}

/** Holes are holes, and reserved space is reserved. A fragmented file may take a block or two more for its extents. */
export function expectSameSpace({ source, target }: { source: string; target: string }, ...names: string[]) {
  for (const name of names) {
    const [before, after] = [source, target].map((root) => fs.statSync(raw(root, name)).blocks * 512);
    expect(Math.abs(after - before), `${name} took ${before} bytes, and takes ${after}`).toBeLessThanOrEqual(8192);
  }
}

const ODD_NAMES = ['#innodb_redo', ';x', 'new\nline', 'end\n', '\n', '\xff\xfe', 'back\\slash', '\\#012', '\\0012'];
const MORE_NAMES = ['-rf', ' a . b ', '*', '$(x)', "it's", 'tab\there', 'cr\r', '%s', 'a => b', 'x'.repeat(255)];

/** Every kind of entry, name and attribute that a copy could lose. */
export function plantEverything(root: string) {
  for (const name of [...ODD_NAMES, ...MORE_NAMES]) {
    fs.mkdirSync(raw(root, name));
    fs.writeFileSync(raw(root, name, name), name);
  }
  sh(
    root,
    `mkdir -m 700 private; mkdir -m 2775 shared; mkdir empty sealed; echo secret >private/key; chmod 400 private/key
     echo one >linked; ln linked private/linked; ln -s nowhere dangling; ln -s /etc absolute; mkfifo pipe
     truncate -s 64M sparse; echo tail >>sparse; echo x >sealed/file; chmod 555 sealed; chmod 750 .`,
  );
  if (hasRealUsers)
    sh(root, 'chown -R 999:998 private . ; chmod 2775 shared; echo >setuid; chown 7 setuid; chmod 4755 setuid');
  sh(
    root,
    'setfattr -n user.a -v 1 . linked shared; setfacl -m u:$(id -u):r linked; setfacl -d -m u:$(id -u):rx shared',
  );
}
