/** An image with busybox and the listed programs. */
export interface Image {
  /** Debian packages. */
  packages: string[];
  /** Names in those packages, or absolute paths on this machine. Their libraries come along. */
  programs: string[];
  command: string[];
}

/** Every node has each of these, as `lab.test/NAME:1`. */
export const IMAGES: Record<string, Image> = {
  pause: { packages: [], programs: [], command: ['sh', '-c', 'trap exit TERM; sleep 2147483647 & wait'] },
  tools: {
    packages: ['rsync', 'openssh-server', 'openssh-client', 'attr', 'acl'],
    programs: ['rsync', 'ssh', 'sshd', 'ssh-keygen', 'getfattr', 'setfattr', 'getfacl', 'setfacl'],
    command: ['sh'],
  },
  node: { packages: ['libstdc++6'], programs: [process.execPath], command: ['node'] },
};
