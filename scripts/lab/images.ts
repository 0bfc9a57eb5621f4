import { ensureMoverNode } from '../sandbox/mover-image.ts';

/** An image with the listed programs, and busybox unless it `lacksShell`. */
export interface Image {
  /** Debian packages. */
  packages: string[];
  /** Names in those packages, or absolute paths on this machine. Their libraries come along. */
  programs: string[];
  command: string[];
  lacksShell?: true;
}

/** Every node has each of these, as `lab.test/NAME:1`. */
export const IMAGES: Record<string, Image> = {
  pause: { packages: [], programs: [], command: ['sh', '-c', 'trap exit TERM; sleep 2147483647 & wait'] },
  tools: {
    packages: ['rsync', 'attr', 'acl'],
    programs: ['rsync', 'getfattr', 'setfattr', 'getfacl', 'setfacl'],
    command: ['sh'],
  },
  node: {
    packages: ['libstdc++6', 'libatomic1'],
    programs: [(await ensureMoverNode()).file],
    command: ['node'],
    lacksShell: true,
  },
};
