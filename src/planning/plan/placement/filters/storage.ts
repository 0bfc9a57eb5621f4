import type { StorageClass, Volume } from '../../../../model/objects.ts';
import { claimNamesOf } from '../../../../model/pods.ts';
import { formatSize } from '../../../../model/quantity.ts';
import { freeVolumesFor, hasProvisioner } from '../../../../model/static-volumes.ts';
import {
  allOf,
  type SchedulerCache,
  type PodVolumeInfo,
  type Filter,
  type NodeRejection,
  type PodInfo,
  type NodeInfo,
} from '../scheduler-cache.ts';
import { allowsTopology, canMount, reachKeyOf, whereIs } from '../volumes.ts';

export function volumeNodeAffinityFilter(cache: SchedulerCache, volume: Volume): Filter {
  let reason: NodeRejection | undefined;
  return cache.memoFilter(`reach ${reachKeyOf(volume)}`, ({ node }) =>
    canMount(node, volume)
      ? undefined
      : (reason ??= {
          kind: 'VolumeBinding',
          text: `can't mount a PV ${whereIs(volume, cache.topology.nodes)}`,
        }),
  );
}

/** The default StorageClass. If there are several, Kubernetes uses the newest. */
const defaultClassOf = (cache: SchedulerCache): StorageClass | undefined =>
  cache.topology.classes
    .filter(({ metadata }) => metadata.annotations?.['storageclass.kubernetes.io/is-default-class'] === 'true')
    .sort((a, b) => (a.metadata.creationTimestamp ?? '').localeCompare(b.metadata.creationTimestamp ?? ''))
    .at(-1);

const storageClassOf = (cache: SchedulerCache, { className }: PodVolumeInfo): StorageClass | undefined =>
  className === undefined ? defaultClassOf(cache) : cache.classes.get(className);

const classNameOf = (cache: SchedulerCache, podVolume: PodVolumeInfo): string =>
  storageClassOf(cache, podVolume)?.metadata.name ?? podVolume.className ?? '';

const needKeyOf = ({ className, bytes, demands }: PodVolumeInfo): string =>
  JSON.stringify([className, String(bytes), demands]);

export const needsStaticVolume = (cache: SchedulerCache, podVolume: PodVolumeInfo): boolean =>
  !hasProvisioner(storageClassOf(cache, podVolume));

/** The Available, statically provisioned PVs that a new PVC like this one could bind to on a node. */
export function freeVolumesAt(cache: SchedulerCache, podVolume: PodVolumeInfo, { name, node }: NodeInfo): Volume[] {
  const key = needKeyOf(podVolume);
  const everywhere = cache.memo(`free ${key}`, () =>
    freeVolumesFor(
      { ...podVolume.demands, className: classNameOf(cache, podVolume), bytes: podVolume.bytes },
      cache.topology.volumes,
    ),
  );
  return everywhere.length === 0
    ? everywhere
    : cache.memo(`free ${key} ${name}`, () => everywhere.filter((volume) => canMount(node, volume)));
}

export const noFreeVolume = (cache: SchedulerCache, podVolume: PodVolumeInfo): NodeRejection => ({
  kind: 'NoAvailableVolume',
  text: `no Available PV of StorageClass ${classNameOf(cache, podVolume)}${podVolume.bytes > 0n ? ` for a PVC of ${formatSize(podVolume.bytes)}` : ''}`,
});

/** Accepts the nodes where this PVC can get a new PV, either dynamically or statically provisioned. */
export function provisionFilter(cache: SchedulerCache, podVolume: PodVolumeInfo): Filter {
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

export const volumeBindingFilter = (cache: SchedulerCache, podVolume: PodVolumeInfo): Filter =>
  podVolume.kind === 'bound' ? volumeNodeAffinityFilter(cache, podVolume.volume) : provisionFilter(cache, podVolume);

/**
 * Rejects a node that lacks a CSI driver which other nodes have. The scheduler doesn't check this, but the pod would
 * never start there.
 */
export function driverFilter(cache: SchedulerCache, podVolume: PodVolumeInfo): Filter | undefined {
  const driver = cache.driverOf(podVolume) ?? '';
  const isKnown = cache.memo(`driver ${driver}`, () => cache.nodeInfos.some(({ drivers }) => drivers.has(driver)));
  if (!isKnown) return undefined;
  return cache.memoFilter(`driver sites ${driver}`, ({ drivers }) =>
    drivers.has(driver) ? undefined : { kind: 'MissingDriver', text: `no CSI driver ${driver}` },
  );
}

/** The pods that use this PVC, if `mode` is its only access mode. */
export function otherPodsUsing(cache: SchedulerCache, { pod }: PodInfo, claimName: string, mode: string): PodInfo[] {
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

export const volumeRestrictionsFilter = (cache: SchedulerCache, podInfo: PodInfo): Filter =>
  allOf(
    cache.podVolumesOf(podInfo).flatMap(({ claim }) =>
      otherPodsUsing(cache, podInfo, claim, 'ReadWriteOncePod').map(({ pod }): Filter => () => ({
        kind: 'VolumeRestrictions',
        text: `${pod.metadata.name} uses the ReadWriteOncePod PVC ${claim}`,
      })),
    ),
  );
