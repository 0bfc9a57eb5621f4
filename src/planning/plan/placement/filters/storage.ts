import { freeVolumesFor, hasProvisioner } from '../../../../model/hand-made.ts';
import type { StorageClass, Volume } from '../../../../model/objects.ts';
import { claimNamesOf } from '../../../../model/pods.ts';
import { formatSize } from '../../../../model/quantity.ts';
import { allOf, type Board, type Disk, type Filter, type NodeRejection, type PodInfo, type Site } from '../board.ts';
import { allowsTopology, reaches, reachKeyOf, whereIs } from '../volumes.ts';

export function volumeNodeAffinityFilter(cache: Board, volume: Volume): Filter {
  let reason: NodeRejection | undefined;
  return cache.memoFilter(`reach ${reachKeyOf(volume)}`, ({ node }) =>
    reaches(node, volume)
      ? undefined
      : (reason ??= {
          kind: 'VolumeBinding',
          text: `can't mount a PV ${whereIs(volume, cache.topology.nodes)}`,
        }),
  );
}

/** The default StorageClass. If there are several, Kubernetes uses the newest. */
const defaultClassOf = (cache: Board): StorageClass | undefined =>
  cache.topology.classes
    .filter(({ metadata }) => metadata.annotations?.['storageclass.kubernetes.io/is-default-class'] === 'true')
    .sort((a, b) => (a.metadata.creationTimestamp ?? '').localeCompare(b.metadata.creationTimestamp ?? ''))
    .at(-1);

const storageClassOf = (cache: Board, { className }: Disk): StorageClass | undefined =>
  className === undefined ? defaultClassOf(cache) : cache.classes.get(className);

const classNameOf = (cache: Board, podVolume: Disk): string =>
  storageClassOf(cache, podVolume)?.metadata.name ?? podVolume.className ?? '';

const needKeyOf = ({ className, bytes, demands }: Disk): string => JSON.stringify([className, String(bytes), demands]);

export const needsStaticVolume = (cache: Board, podVolume: Disk): boolean =>
  !hasProvisioner(storageClassOf(cache, podVolume));

/** The Available, statically provisioned PVs that a new PVC like this one could bind to on a node. */
export function freeVolumesAt(cache: Board, podVolume: Disk, { name, node }: Site): Volume[] {
  const key = needKeyOf(podVolume);
  const everywhere = cache.memo(`free ${key}`, () =>
    freeVolumesFor(
      { ...podVolume.demands, className: classNameOf(cache, podVolume), bytes: podVolume.bytes },
      cache.topology.volumes,
    ),
  );
  return everywhere.length === 0
    ? everywhere
    : cache.memo(`free ${key} ${name}`, () => everywhere.filter((volume) => reaches(node, volume)));
}

export const noFreeVolume = (cache: Board, podVolume: Disk): NodeRejection => ({
  kind: 'NoAvailableVolume',
  text: `no Available PV of StorageClass ${classNameOf(cache, podVolume)}${podVolume.bytes > 0n ? ` for a PVC of ${formatSize(podVolume.bytes)}` : ''}`,
});

/** Accepts the nodes where this PVC can get a new PV, either dynamically or statically provisioned. */
export function provisionFilter(cache: Board, podVolume: Disk): Filter {
  const [storageClass, name] = [storageClassOf(cache, podVolume), classNameOf(cache, podVolume)];
  return cache.memoFilter(`provision ${needKeyOf(podVolume)}`, (nodeInfo) => {
    const provisions = storageClass && hasProvisioner(storageClass);
    if (
      (provisions && allowsTopology(storageClass, nodeInfo.node)) ||
      freeVolumesAt(cache, podVolume, nodeInfo).length > 0
    )
      return undefined;
    if (provisions) return { kind: 'VolumeBinding', text: `outside the allowedTopologies of StorageClass ${name}` };
    if (storageClass) return noFreeVolume(cache, podVolume);
    return {
      kind: 'VolumeBinding',
      text: name ? `StorageClass ${name} doesn't exist` : 'no StorageClass to provision a PV from',
    };
  });
}

export const volumeBindingFilter = (cache: Board, podVolume: Disk): Filter =>
  podVolume.kind === 'bound' ? volumeNodeAffinityFilter(cache, podVolume.volume) : provisionFilter(cache, podVolume);

/**
 * Rejects a node that lacks a CSI driver which other nodes have. The scheduler doesn't check this, but the pod would
 * never start there.
 */
export function driverFilter(cache: Board, podVolume: Disk): Filter | undefined {
  const driver = cache.driverOf(podVolume) ?? '';
  const isKnown = cache.memo(`driver ${driver}`, () => cache.nodeInfos.some(({ drivers }) => drivers.has(driver)));
  if (!isKnown) return undefined;
  return cache.memoFilter(`driver sites ${driver}`, ({ drivers }) =>
    drivers.has(driver) ? undefined : { kind: 'MissingDriver', text: `no CSI driver ${driver}` },
  );
}

/** The pods that use this PVC, if `mode` is its only access mode. */
export function otherPodsUsing(cache: Board, { pod }: PodInfo, claimName: string, mode: string): PodInfo[] {
  const { namespace } = pod.metadata;
  if (cache.claim(namespace, claimName)?.spec.accessModes?.join() !== mode) return [];
  const key = `users ${namespace}/${claimName}`;
  return [
    ...cache.matching(
      key,
      (other) => other.metadata.namespace === namespace && claimNamesOf(other).includes(claimName),
    ),
  ];
}

export const volumeRestrictionsFilter = (cache: Board, podInfo: PodInfo): Filter =>
  allOf(
    cache.podVolumesOf(podInfo).flatMap(({ claim }) =>
      otherPodsUsing(cache, podInfo, claim, 'ReadWriteOncePod').map(({ pod }): Filter => () => ({
        kind: 'VolumeRestrictions',
        text: `${pod.metadata.name} uses the ReadWriteOncePod PVC ${claim}`,
      })),
    ),
  );
