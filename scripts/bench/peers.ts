// The commands that other tools run while the pod is down, as their sources spell them.
import { shellWord } from '../../src/model/command-line.ts';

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

/** The peers that compress take minutes. */
export const QUICK_PEERS = PEERS.filter(({ flags }) => !flags.some((flag) => /^-a?z$/.test(flag)));

/** The absolute paths of the programs, and a folder for the SSH key. */
export type PeerTools = Record<'rsync' | 'ssh' | 'sshd' | 'keygen' | 'folder', string>;

/** ssh starts its own sshd on a pipe, so no port is opened. */
export function sshSetUp({ sshd, keygen, folder }: PeerTools): string {
  const key = `${folder}/key`;
  const server = `${sshd} -i -f /dev/null -h ${key} -o AuthorizedKeysFile=${key}.pub -o StrictModes=no`;
  const options = [
    `ProxyCommand ${server}`,
    `IdentityFile ${key}`,
    'StrictHostKeyChecking no',
    'UserKnownHostsFile /dev/null',
    'LogLevel ERROR',
  ];
  return `[ -e ${key} ] || ${keygen} -q -t ed25519 -N '' -f ${key}; printf '%s\\n' ${options.map(shellWord).join(' ')} >${folder}/ssh_config`;
}

/** The peer's copy, and the flush that unmounting the new volume would wait for. */
export function peerScript(peer: Peer, source: string, target: string, { rsync, ssh, folder }: PeerTools): string {
  const link = peer.usesSsh ? [`--rsh=${ssh} -F ${folder}/ssh_config`, `--rsync-path=${rsync}`] : [];
  const copy = [rsync, ...peer.flags, ...link, `${source}/`, `${peer.usesSsh ? 'receiver:' : ''}${target}`];
  return `${copy.map(shellWord).join(' ')}; sync -f ${shellWord(target)}`;
}
