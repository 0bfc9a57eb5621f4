import path from 'node:path';
import type { Volume } from '../../../src/model/objects.ts';
import { DRIVER } from '../layout.ts';

/** The part of a PersistentVolume, or of a pod's inline volume, that says where its data is. */
export type Backing = Pick<Volume['spec'], 'nfs' | 'hostPath' | 'local' | 'csi'>;

const asName = (text: string): string => text.replace(/^\.|\//g, '_');
const under = (kind: string, owner: string, folder: string): string =>
  path.join(kind, asName(owner), path.resolve('/', folder));

export const isOnNode = ({ local, hostPath }: Backing): boolean => Boolean(local ?? hostPath);

/**
 * Where the data is, relative to the sandbox's folder of disks. A server or a node has one tree of files,
 * so volumes that name equal or nested paths share them. `..` stops at the top of that tree.
 */
export function locationOf({ nfs, hostPath, local, csi }: Backing, node?: string): string {
  if (csi) return path.join('csi', asName(csi.volumeHandle));
  if (nfs) return under('nfs', nfs.server, nfs.path);
  const folder = (local ?? hostPath)?.path;
  if (folder === undefined) throw new Error('the sandbox has only CSI, NFS, local and hostPath volumes');
  if (!node) throw new Error(`${folder} is on a node, and none was named`);
  return under('nodes', node, folder);
}

export const snapshotAt = (volumeHandle: string): Backing => ({ csi: { driver: DRIVER, volumeHandle } });
