// The commands that other tools run while the pod is down, as their sources spell them.
import fs from 'node:fs';
import path from 'node:path';
import { shellWord } from '../../src/model/command-line.ts';
import { ensureTool, execute } from '../sandbox/tools.ts';

export interface Peer {
  name: string;
  flags: string[];
  /** It has made a pass while the pod ran. */
  isWarm?: true;
  usesSsh?: true;
}

const LABRING = ['-a', '--delete', '-HAXS', '--numeric-ids'];

export const PEERS: Peer[] = [
  { name: 'pvmigrate', flags: ['-a', '--delete'] },
  { name: 'pv-migrate', flags: ['-az'] },
  { name: 'labring 0.2.6', flags: [...LABRING, '-z', '--checksum'], isWarm: true, usesSsh: true },
  { name: 'labring, later', flags: LABRING, isWarm: true, usesSsh: true },
];

/** rsync's `--rsh`. ssh starts its own sshd on a pipe, so no port is opened. */
async function sshCommand(folder: string): Promise<string> {
  const [key, config] = [path.join(folder, 'key'), path.join(folder, 'ssh_config')];
  const [ssh, sshd] = [await ensureTool('ssh'), await ensureTool('sshd')];
  if (!fs.existsSync(key)) await execute(await ensureTool('ssh-keygen'), ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
  const server = `${sshd} -i -f /dev/null -h ${key} -o AuthorizedKeysFile=${key}.pub -o StrictModes=no`;
  const options = [
    `ProxyCommand ${server}`,
    `IdentityFile ${key}`,
    'StrictHostKeyChecking no',
    'UserKnownHostsFile /dev/null',
  ];
  fs.writeFileSync(config, [...options, 'LogLevel ERROR', ''].join('\n'));
  return `${ssh} -F ${config}`;
}

/** The peer's copy, and the flush that unmounting the new volume would wait for. `folder` holds the SSH key. */
export async function peerScript(peer: Peer, source: string, target: string, folder: string): Promise<string> {
  const rsync = await ensureTool('rsync');
  const link = peer.usesSsh ? [`--rsh=${await sshCommand(folder)}`, `--rsync-path=${rsync}`] : [];
  const copy = [rsync, ...peer.flags, ...link, `${source}/`, `${peer.usesSsh ? 'receiver:' : ''}${target}`];
  return `${copy.map(shellWord).join(' ')}; sync -f ${shellWord(target)}`;
}
