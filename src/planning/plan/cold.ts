import { named, type ClusterState } from '../../model/cluster-state.ts';
import { mountsOnce } from '../../model/drivers.ts';
import type { Settings } from '../../model/goal.ts';
import type { Pod } from '../../model/objects.ts';
import type { ColdReason, ReplicaPlan, VolumePlan } from '../../model/plan.ts';
import type { Replica } from '../../model/replicas.ts';
import { wouldBeRelabelled } from '../../model/selinux.ts';
import { kindOf } from '../../model/workload.ts';
import { moverResources } from '../../mover/spec/resources.ts';
import { nodeResourcesFitFilter } from './placement/filters/node-resources.ts';
import { SchedulerCache } from './placement/scheduler-cache.ts';

export const COLD_REASONS: Record<ColdReason, string> = {
  asked: '--cold was given',
  exclusive: 'a ReadWriteOncePod volume can be mounted by only one pod',
  selinux: 'the node enforces SELinux and the application sets no seLinuxOptions.level',
  'one-mount': 'the driver refuses a second mount',
  unused: 'no pod uses it, and none may start on it during the copy',
  'no-room': 'the node has no room for a mover pod beside the replica',
};

export type ColdTest = (replica: Replica, volume: VolumePlan, copies: number) => ColdReason | undefined;

/** `copies` is how many of the replica's volumes get a mover. */
export function coldTest(cluster: ClusterState, settings: Settings): ColdTest {
  const resources = moverResources({ ...cluster, template: settings.moverTemplate }, 'copying');
  let cache: SchedulerCache | undefined;

  function lacksRoom(pod: Pod, copies: number): boolean {
    cache ??= new SchedulerCache(cluster);
    const nodeInfo = cache.nodeInfo(pod.spec.nodeName);
    const containers = Array.from({ length: copies }, () => ({ name: 'mover', resources }));
    return (
      !!nodeInfo &&
      nodeResourcesFitFilter(cache, { pod: { metadata: pod.metadata, spec: { containers } } })(nodeInfo) !== undefined
    );
  }

  return ({ pod, volumes }, { claim: name, template, from }, copies) => {
    const { claim, volume } = volumes.find(({ claimName }) => claimName === name) ?? {};
    if (claim?.spec.accessModes?.includes('ReadWriteOncePod')) return 'exclusive';
    if (settings.cold) return 'asked';
    // During a warm copy, other pods could mount the PVC until the last seconds, so an unused PVC gets a cold one. But
    // only a warm copy can be prepared, or kept within --bwlimit.
    const isNow = !settings.prepare && (settings.startAt ?? settings.bytesPerSecond) === undefined;
    if (!pod) return kindOf(cluster.set.metadata.name) === 'pvc' && isNow ? 'unused' : undefined;
    if (mountsOnce(volume, named(cluster.classes, from.storageClass))) return 'one-mount';
    if (wouldBeRelabelled(pod.spec, template, named(cluster.nodes, pod.spec.nodeName))) return 'selinux';
    return lacksRoom(pod, copies) ? 'no-room' : undefined;
  };
}

/** Turns the warm copies into cold ones, when `--cold` is given for an operation that began without it. */
export function makeCold(replicas: ReplicaPlan[]): void {
  for (const volume of replicas.flatMap(({ volumes }) => volumes)) {
    if (volume.action === 'copy' && volume.warm) Object.assign(volume, { warm: false, why: 'asked' });
  }
}
