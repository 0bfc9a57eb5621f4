import type { StorageClass, Volume } from '../../../model/objects.ts';
import { claimNamesOf } from '../../../model/pods.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { allOf, type Board, type Disk, type Filter, type Occupant } from '../board.ts';
import { allowsTopology, reaches, reachKeyOf, whereIs } from '../volumes.ts';

const NO_PROVISIONER = 'kubernetes.io/no-provisioner';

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

/** Where a new volume for this claim can be had: from its class, or from volumes that were made by hand. */
export function provisionFilter(board: Board, { className, bytes }: Disk): Filter {
  return board.memo(`provision ${className} ${bytes}`, () => {
    const storageClass = className === undefined ? defaultClassOf(board) : board.classes.get(className);
    const name = storageClass?.metadata.name ?? className ?? '';
    const spare = board.topology.volumes.filter(
      ({ spec, status }) =>
        status?.phase === 'Available' &&
        !spec.claimRef &&
        (spec.storageClassName ?? '') === name &&
        bytesOf(spec.capacity?.storage) >= bytes,
    );
    return board.fixed(`provision sites ${className} ${bytes}`, ({ node }) => {
      const provisions = storageClass && storageClass.provisioner !== NO_PROVISIONER;
      if ((provisions && allowsTopology(storageClass, node)) || spare.some((volume) => reaches(node, volume)))
        return undefined;
      if (provisions) return `outside the allowedTopologies of class ${name}`;
      if (storageClass) return `no free volume of class ${name}`;
      return name ? `class ${name} doesn't exist` : 'no class to make a volume from';
    });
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
