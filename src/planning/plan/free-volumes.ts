import { named, type ClusterState, type Topology } from '../../model/cluster-state.ts';
import type { Claim, Volume } from '../../model/objects.ts';
import {
  getsFreshVolume,
  replacesVolume,
  type Plan,
  type ReplicaPlan,
  type VolumePlan,
  type VolumeShape,
} from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { classOf, replicasOf, templatesOf } from '../../model/replicas.ts';
import {
  assignVolume,
  freeVolumesFor,
  hasProvisioner,
  type VolumeRequest,
  type VolumeCandidates,
} from '../../model/static-volumes.ts';
import { lostVolumesOf } from './lost-disks.ts';
import { isLost, canMount } from './placement/volumes.ts';
import { sameShape } from './volumes.ts';

// A StorageClass with no provisioner has only statically provisioned PVs, and each can be bound to only one PVC.

export const pvRequirementsOf = (claim: Claim | undefined, shape: VolumeShape): VolumeRequest => ({
  className: shape.storageClass ?? '',
  bytes: bytesOf(shape.size),
  accessModes: shape.accessMode?.split(',') ?? claim?.spec.accessModes,
  volumeMode: claim?.spec.volumeMode,
  attributesClass: shape.attributesClass,
  selector: shape.binding?.selector,
});

/** Keeps the volumeClaimTemplate's selector on a PVC that stays in the same StorageClass of statically provisioned PVs. */
export function withSelector<T extends VolumePlan>(
  volume: T,
  { set, classes }: Pick<ClusterState, 'set' | 'classes'>,
): T {
  const template = templatesOf(set).find(({ metadata }) => metadata?.name === volume.template) ?? {};
  const { selector } = template.spec ?? {};
  const { storageClass } = volume.to;
  if (
    !selector ||
    storageClass !== (classOf(template) ?? volume.from.storageClass) ||
    hasProvisioner(named(classes, storageClass))
  )
    return volume;
  return { ...volume, from: { ...volume.from, binding: { selector } }, to: { ...volume.to, binding: { selector } } };
}

export interface StaticPvRequest extends VolumeCandidates {
  claim: string;
  need: VolumeRequest;
}

const claimIn = ({ claims }: Topology, { namespace }: Pick<Plan, 'namespace'>, name: string): Claim | undefined =>
  claims.find(({ metadata }) => metadata.name === name && metadata.namespace === namespace);

/** The plan's new PVCs that need a statically provisioned PV. If `nodeOf` gives a node, only PVs that it can mount count. */
export function staticPvRequestsOf(
  plan: Pick<Plan, 'namespace' | 'replicas'>,
  topology: Topology,
  nodeOf: (replica: ReplicaPlan) => string | undefined = () => undefined,
): StaticPvRequest[] {
  return plan.replicas.flatMap((replica) =>
    replica.volumes
      .filter((volume) => getsFreshVolume(volume) && !hasProvisioner(named(topology.classes, volume.to.storageClass)))
      .map(({ claim, to }) => {
        const need = pvRequirementsOf(claimIn(topology, plan, claim), to);
        const node = named(topology.nodes, nodeOf(replica));
        const choices = freeVolumesFor(need, topology.volumes).filter((volume) =>
          node ? canMount(node, volume) : !isLost(volume, topology.nodes),
        );
        return { claim, need, choices };
      }),
  );
}

/** The PVCs that get no PV, even with the best assignment of the free PVs. */
export function unserved(wanted: StaticPvRequest[], taken = new Map<Volume, VolumeCandidates>()): StaticPvRequest[] {
  return wanted.filter((each) => !assignVolume(each, taken));
}

/** The cluster without the free PVs that a plan will use. */
export function withoutTaken<T extends Topology>(topology: T, plan: Plan): T {
  const taken = new Map<Volume, VolumeCandidates>();
  unserved(
    staticPvRequestsOf(plan, topology, ({ from, to }) => (to ?? from).node),
    taken,
  );
  return taken.size > 0 ? { ...topology, volumes: topology.volumes.filter((volume) => !taken.has(volume)) } : topology;
}

/** The PVCs for which `rollback` would find no PV to copy the data back to. It never writes to the old PV itself. */
export function withNoWayBack(plan: Plan, snapshot: ClusterState): StaticPvRequest[] {
  const replicas = plan.replicas.map((replica) => ({
    ...replica,
    volumes: replica.volumes
      .filter(replacesVolume)
      .map(({ template, claim, from, to }) =>
        withSelector({ action: 'copy' as const, warm: true, template, claim, from: to, to: from }, snapshot),
      ),
  }));
  const wanted = staticPvRequestsOf({ ...plan, replicas }, withoutTaken(snapshot, plan), ({ from }) => from.node);
  const isClassless = ({ need }: StaticPvRequest): boolean => !named(snapshot.classes, need.className);
  return [...wanted.filter(isClassless), ...unserved(wanted.filter((each) => !isClassless(each)))];
}

export function undoOf(plan: Plan, snapshot: ClusterState): Plan['undo'] {
  const replaced = plan.replicas.flatMap(({ volumes }) => volumes.filter(replacesVolume));
  const gone = replicasOf(snapshot.set, snapshot).flatMap((replica) => lostVolumesOf(replica, snapshot.nodes));
  const lost = replaced.filter(({ claim }) => gone.some(({ claimName }) => claimName === claim));
  const changesNothingElse = lost.length === replaced.length && lost.every(({ from, to }) => sameShape(from, to));
  const canCopyBack = withNoWayBack(plan, snapshot).length === 0;
  if (lost.length > 0) return canCopyBack && !changesNothingElse ? undefined : 'none';
  return canCopyBack ? undefined : 'discard-writes';
}
