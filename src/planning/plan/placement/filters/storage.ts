import { freeVolumesFor, hasProvisioner } from '../../../../model/hand-made.ts';
import type { StorageClass, Volume } from '../../../../model/objects.ts';
import { claimNamesOf } from '../../../../model/pods.ts';
import { formatSize } from '../../../../model/quantity.ts';
import { allOf, type Board, type Disk, type Filter, type Occupant, type Site } from '../board.ts';
import { allowsTopology, reaches, reachKeyOf, whereIs } from '../volumes.ts';

export function reachFilter(board: Board, volume: Volume): Filter {
  let reason: string | undefined;
  return board.fixed(`reach ${reachKeyOf(volume)}`, ({ node }) =>
    reaches(node, volume)
      ? undefined
      : (reason ??= `out of reach of a volume ${whereIs(volume, board.topology.nodes)}`),
  );
}

/** The class of a claim that names none. Of several defaults, Kubernetes takes the newest. */
const defaultClassOf = (board: Board): StorageClass | undefined =>
  board.topology.classes
    .filter(({ metadata }) => metadata.annotations?.['storageclass.kubernetes.io/is-default-class'] === 'true')
    .sort((a, b) => (a.metadata.creationTimestamp ?? '').localeCompare(b.metadata.creationTimestamp ?? ''))
    .at(-1);

const storageClassOf = (board: Board, { className }: Disk): StorageClass | undefined =>
  className === undefined ? defaultClassOf(board) : board.classes.get(className);

const classNameOf = (board: Board, disk: Disk): string =>
  storageClassOf(board, disk)?.metadata.name ?? disk.className ?? '';

const needKeyOf = ({ className, bytes, demands }: Disk): string => JSON.stringify([className, String(bytes), demands]);

export const needsHandMade = (board: Board, disk: Disk): boolean => !hasProvisioner(storageClassOf(board, disk));

/** The hand-made volumes that a new claim like this one could take on a node. */
export function freeVolumesAt(board: Board, disk: Disk, { name, node }: Site): Volume[] {
  const key = needKeyOf(disk);
  const everywhere = board.memo(`free ${key}`, () =>
    freeVolumesFor({ ...disk.demands, className: classNameOf(board, disk), bytes: disk.bytes }, board.topology.volumes),
  );
  return everywhere.length === 0
    ? everywhere
    : board.memo(`free ${key} ${name}`, () => everywhere.filter((volume) => reaches(node, volume)));
}

export const NO_FREE_VOLUME = 'no free volume';

export const noFreeVolume = (board: Board, disk: Disk): string =>
  `${NO_FREE_VOLUME} of class ${classNameOf(board, disk)}${disk.bytes > 0n ? ` for a claim of ${formatSize(disk.bytes)}` : ''}`;

/** Where a new volume for this claim can be had: from its class, or from volumes that were made by hand. */
export function provisionFilter(board: Board, disk: Disk): Filter {
  const [storageClass, name] = [storageClassOf(board, disk), classNameOf(board, disk)];
  return board.fixed(`provision ${needKeyOf(disk)}`, (site) => {
    const provisions = storageClass && hasProvisioner(storageClass);
    if ((provisions && allowsTopology(storageClass, site.node)) || freeVolumesAt(board, disk, site).length > 0)
      return undefined;
    if (provisions) return `outside the allowedTopologies of class ${name}`;
    if (storageClass) return noFreeVolume(board, disk);
    return name ? `class ${name} doesn't exist` : 'no class to make a volume from';
  });
}

export const diskFilter = (board: Board, disk: Disk): Filter =>
  disk.kind === 'bound' ? reachFilter(board, disk.volume) : provisionFilter(board, disk);

/** The scheduler doesn't look, but a pod would hang on a node that lacks a driver which other nodes have. */
export function driverFilter(board: Board, disk: Disk): Filter | undefined {
  const driver = board.driverOf(disk) ?? '';
  const isKnown = board.memo(`driver ${driver}`, () => board.sites.some(({ drivers }) => drivers.has(driver)));
  if (!isKnown) return undefined;
  return board.fixed(`driver sites ${driver}`, ({ drivers }) =>
    drivers.has(driver) ? undefined : `no CSI driver ${driver}`,
  );
}

/** The other pods that use one of this pod's claims, where that claim has the given access mode alone. */
export function rivalsOf(board: Board, { pod }: Occupant, claimName: string, mode: string): Occupant[] {
  const { namespace } = pod.metadata;
  if (board.claim(namespace, claimName)?.spec.accessModes?.join() !== mode) return [];
  const key = `users ${namespace}/${claimName}`;
  return [
    ...board.matching(
      key,
      (other) => other.metadata.namespace === namespace && claimNamesOf(other).includes(claimName),
    ),
  ];
}

export const exclusiveFilter = (board: Board, occupant: Occupant): Filter =>
  allOf(
    board.disksOf(occupant).flatMap(({ claim }) =>
      rivalsOf(board, occupant, claim, 'ReadWriteOncePod').map(
        ({ pod }) =>
          () =>
            `${pod.metadata.name} uses the ReadWriteOncePod claim ${claim}`,
      ),
    ),
  );
