// What the final pass is compared with, on a stopped replica's volume and the copy as it was before that pass.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { ensureTool, execute } from '../sandbox/tools.ts';
import { secondsOf } from './figure.ts';
import { peerScript, sshSetUp, type Peer } from './peers.ts';

const [LARGE, BLOCK] = [2 ** 20, 32 * 1024];

export type Cache = 'cache' | 'disk';

/** A shell command that leaves all of a tree's files in the page cache, or none. */
export const cacheCommand = (cache: Cache): string =>
  cache === 'cache'
    ? 'sync; find "$@" -type f -exec cat {} + >/dev/null 2>&1 || :'
    : `sync; find "$@" -type f -size +63k -exec dd if={} iflag=nocache count=0 status=none ';' 2>/dev/null || :`;

const shell = (script: string, ...args: string[]): Promise<unknown> => execute('sh', ['-ec', script, 'sh', ...args]);

function changedFiles(source: string, stale: string): string[] {
  const look = (root: string, name: string): string => {
    const stat = fs.statSync(path.join(root, name), { bigint: true, throwIfNoEntry: false });
    return stat?.isFile() ? `${stat.size} ${stat.mtimeNs}` : '';
  };
  return fs
    .readdirSync(source, { recursive: true, encoding: 'utf8' })
    .filter((name) => look(source, name) !== '' && look(source, name) !== look(stale, name));
}

/** Counts only large files. */
function bytesInChangedBlocks(source: string, stale: string, names: string[]): number {
  let bytes = 0;
  for (const name of names.filter((each) => fs.statSync(path.join(source, each)).size >= LARGE)) {
    const now = fs.readFileSync(path.join(source, name));
    const then = fs.existsSync(path.join(stale, name)) ? fs.readFileSync(path.join(stale, name)) : Buffer.alloc(0);
    for (let at = 0; at < now.length; at += BLOCK) {
      const block = now.subarray(at, at + BLOCK);
      if (!block.equals(then.subarray(at, at + BLOCK))) bytes += block.length;
    }
  }
  return bytes;
}

/** As root, sshd wants a user and an empty directory of its own, so it gets a private view of those. */
async function sshdCommand(folder: string): Promise<string> {
  const [passwd, { username, uid, gid }] = [path.join(folder, 'passwd'), os.userInfo()];
  fs.writeFileSync(passwd, `${username}:*:${uid}:${gid}::/:/bin/sh\nsshd:*:22:22::/:/bin/false\n`);
  const view = `--dev-bind / / --ro-bind ${passwd} /etc/passwd --tmpfs /var --dir /var/empty --tmpfs /run --dir /run/sshd`;
  return `${await ensureTool('bwrap')} ${view} ${await ensureTool('sshd')}`;
}

export interface Baselines extends Record<'read' | 'changedBytes' | 'changedFileBytes', number> {
  peers: { name: string; seconds: number }[];
}

export async function measureBaselines(source: string, stale: string, cache: Cache, peers: Peer[]): Promise<Baselines> {
  const names = changedFiles(source, stale);
  const files = names.map((name) => path.join(source, name));
  const copy = `${stale}-peer`;
  const timed = async (script: string, ...args: string[]): Promise<number> => {
    await shell(cacheCommand(cache), source, copy);
    return secondsOf(() => shell(script, ...args));
  };
  const changedBytes = bytesInChangedBlocks(source, stale, names);
  const read = await timed(
    `printf '%s\\0' "$@" | xargs -0 -n 1 -P 8 cat >/dev/null`,
    ...files.filter((file) => fs.statSync(file).size >= LARGE),
  );
  const tools = {
    ...{ rsync: await ensureTool('rsync'), ssh: await ensureTool('ssh'), sshd: await sshdCommand(path.dirname(stale)) },
    ...{ keygen: await ensureTool('ssh-keygen'), folder: path.dirname(stale) },
  };
  await shell(sshSetUp(tools));
  const times: Baselines['peers'] = [];
  for (const peer of peers) {
    if (peer.isWarm) await execute('cp', ['-a', stale, copy]);
    times.push({ name: peer.name, seconds: await timed(peerScript(peer, source, copy, tools)) });
    await execute('rm', ['-rf', copy]);
  }
  return {
    peers: times,
    read,
    changedBytes,
    changedFileBytes: files.reduce((sum, file) => sum + fs.statSync(file).size, 0),
  };
}
