import { posix } from 'node:path';
import type { Node, NodeSelectorTerm, StorageClass, Volume } from './objects.ts';
import { listOf } from './wording.ts';

/** Where a volume's bytes are: a whole disk, or a folder of a server or a node. */
interface Storage {
  system: string;
  folder?: string;
}

const NODE = 'node';
/** The `volumeAttributes` by which other CSI drivers let a StorageClass choose a folder, share or bucket. */
const NAMES_PLACE = /^(sub(dir|path)|(share|folder|container|bucket)name)$/i;

const folderOf = (...parts: string[]): string => posix.join('/', ...parts, '/');

const onServer = (server: string, ...folder: string[]): Storage => ({
  system: `nfs ${server.toLowerCase()}`,
  folder: folderOf(...folder),
});

function storagesOf({ spec }: Volume): Storage[] {
  const { csi, nfs, iscsi, rbd } = spec;
  const path = (spec.local ?? spec.hostPath)?.path;
  // The NFS and SMB drivers give every PV a unique volumeHandle, even if two PVs point to the same folder.
  const { server, share, source, subdir, subDir } = csi?.volumeAttributes ?? {};
  const disks = [
    csi && `csi ${csi.driver} ${csi.volumeHandle}`,
    iscsi && `iscsi ${iscsi.iqn} ${iscsi.lun}`,
    rbd && `rbd ${rbd.pool} ${rbd.image}`,
    (spec.awsElasticBlockStore ?? spec.cinder)?.volumeID,
    spec.gcePersistentDisk?.pdName,
    spec.azureDisk?.diskURI,
  ];
  return [
    ...disks.flatMap((system) => (system ? [{ system }] : [])),
    ...(nfs ? [onServer(nfs.server, nfs.path)] : []),
    ...(server && share ? [onServer(server, share, subdir ?? subDir ?? '')] : []),
    ...(source?.startsWith('//') ? [onServer('smb', source, subdir ?? subDir ?? '')] : []),
    ...(path ? [{ system: NODE, folder: folderOf(path) }] : []),
  ];
}

const excludes = (one: NodeSelectorTerm, other: NodeSelectorTerm): boolean =>
  (one.matchExpressions ?? []).some(({ key, operator, values = [] }) =>
    other.matchExpressions?.some(
      (each) =>
        each.key === key &&
        operator === 'In' &&
        each.operator === 'In' &&
        !each.values?.some((value) => values.includes(value)),
    ),
  );

function mayShareNode(...volumes: [Volume, Volume]): boolean {
  const [one = [], other = []] = volumes.map(({ spec }) => spec.nodeAffinity?.required?.nodeSelectorTerms ?? [{}]);
  return one.some((term) => other.some((each) => !excludes(term, each)));
}

const isNested = ({ folder: one = '' }: Storage, { folder: other = '' }: Storage): boolean =>
  one.startsWith(other) || other.startsWith(one);

/** The other PVs that point to the same disk, or to a folder inside or above this one's (safety rule 8). */
export function overlapping(volume: Volume, all: Volume[]): Volume[] {
  const own = storagesOf(volume);
  return all.filter(
    (other) =>
      other.metadata.name !== volume.metadata.name &&
      storagesOf(other).some((theirs) =>
        own.some(
          (ours) =>
            ours.system === theirs.system &&
            isNested(ours, theirs) &&
            (ours.system !== NODE || mayShareNode(volume, other)),
        ),
      ),
  );
}

export const mayHoldOthers = (volume: Volume): boolean => storagesOf(volume).some(({ folder }) => folder);

/** Such as `pv-1 (of prod/data-db-0, at /export/db/)`. */
export function describeStorage(volume: Volume): string {
  const { claimRef } = volume.spec;
  const folder = storagesOf(volume).find((storage) => storage.folder)?.folder;
  const details = [claimRef && `of ${claimRef.namespace}/${claimRef.name}`, folder && `at ${folder}`].filter(Boolean);
  return details.length > 0 ? `${volume.metadata.name} (${details.join(', ')})` : volume.metadata.name;
}

/** Undefined if no other PV points to the same storage. */
export function describeOverlap(volume: Volume, all: Volume[]): string | undefined {
  const others = overlapping(volume, all).map(describeStorage);
  return others.length > 0 ? `${describeStorage(volume)} shares its storage with ${listOf(others)}` : undefined;
}

/** Whether a PV was dynamically provisioned. Only then is there a provisioner that deletes its disk. */
export const isProvisioned = ({ metadata }: Volume): boolean =>
  metadata.annotations?.['pv.kubernetes.io/provisioned-by'] !== undefined;

/** Whether a PV's storage is named after the PVC that it is bound to, and so can't be older than that PVC. */
export function isMadeForItsClaim(volume: Volume): boolean {
  const { uid, name } = volume.spec.claimRef ?? {};
  if (!uid || !name || !isProvisioned(volume) || !volume.metadata.name.includes(uid)) return false;
  const places = [
    ...storagesOf(volume).flatMap(({ folder }) => folder ?? []),
    ...Object.entries(volume.spec.csi?.volumeAttributes ?? {}).flatMap(([key, value]) =>
      NAMES_PLACE.test(key) ? value : [],
    ),
  ];
  return places.every((place) => place.includes(uid) || place.includes(name));
}

/**
 * A kubelet lists an attachable volume in `volumesInUse` from before the mount until after the unmount, which flushes
 * it.
 */
export function isInUseOn(node: Node | undefined, volume: Volume | undefined): boolean {
  const { driver, volumeHandle } = volume?.spec.csi ?? {};
  return node?.status?.volumesInUse?.includes(`kubernetes.io/csi/${driver}^${volumeHandle}`) ?? false;
}

export const filesystemOf = ({ parameters = {} }: StorageClass): string | undefined =>
  Object.entries(parameters).find(([key]) => /(^|\/)fstype$/i.test(key))?.[1];
