import { recordOf, reroute } from '../../../journal/progress.ts';
import { CSI_NODES, NAMESPACES, NODES, PODS } from '../../../kube/kinds.ts';
import { readNode, readPodsOfReplica, readVolumesOf, requireSet, unlessForbidden } from '../../../kube/read.ts';
import { namesOf } from '../../../model/cluster-state.ts';
import type { Node, Pod, Volume } from '../../../model/objects.ts';
import { isStaged, type ReplicaPlan } from '../../../model/plan.ts';
import { claimNamesOf, isNodeReady } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import { healthFilter, nodeFilter } from '../../../planning/plan/placement/filters/node.ts';
import { otherPodsFilter, reasonsOf } from '../../../planning/plan/placement/fit.ts';
import { replacementOf } from '../../../planning/plan/placement/replacement.ts';
import { allOf, SchedulerCache, type Filter } from '../../../planning/plan/placement/scheduler-cache.ts';
import { canMount, whereIs } from '../../../planning/plan/placement/volumes.ts';
import { destinationTest } from '../../../planning/plan/placement/where.ts';
import { zoneOf } from '../../../planning/plan/placement/zones.ts';
import type { Run } from '../../context/run.ts';

/** The nodes where a replica's old and new volumes get mounted. */
export interface Route {
  /** The replica's pod, if it has one. */
  pod?: Pod;
  source: string;
  target: string;
}

/**
 * For a replica that isn't scheduled: picks a Ready node that can mount its volumes, preferably one where the replica
 * may run.
 */
async function chooseSource(run: Run, replica: ReplicaPlan, pod: Pod | undefined): Promise<string> {
  const claims = replica.volumes.filter(isStaged).map(({ claim }) => claim);
  const [nodes, volumes, set] = await Promise.all([
    run.cluster.list(NODES),
    readVolumesOf(run, claims),
    requireSet(run),
  ]);
  const cache = new SchedulerCache({ nodes, csiNodes: [], namespaces: [], classes: [], pods: [], claims: [], volumes });
  const unfit = nodeFilter(cache, replacementOf(set, replica.ordinal, pod).spec);
  const near = cache.nodeInfos.filter(
    ({ node }) => isNodeReady(node) && volumes.every((volume) => canMount(node, volume)),
  );
  const chosen =
    near.find(({ name }) => name === replica.to?.node) ??
    near.find(({ name }) => name === replica.from.node) ??
    near.find((nodeInfo) => unfit(nodeInfo) === undefined) ??
    near[0];
  if (chosen) return chosen.name;
  throw new Problem('failed', `No Ready node can mount ${claims.join(' and ')}, so there is nowhere to copy from.`, {
    id: 'volume-unreachable',
    clusterSaid: volumes.map((volume) => `${volume.metadata.name} is ${whereIs(volume, nodes)}`).join('; '),
    fix: 'Add a node that can mount it, or bring the lost node back.',
  });
}

/**
 * Returns a function that finds the route from the node of the replica's pod. If it has to pick a node, it keeps that
 * choice.
 */
export function routeFinder(run: Run, replica: ReplicaPlan): () => Promise<Route> {
  let chosen: string | undefined;
  return async () => {
    const pods = await readPodsOfReplica(run, replica.name);
    const { phase, holdId } = recordOf(run.operation, replica);
    // Stopping a Deployment's pods may change their order. The movers were made for the one that was first until then.
    const pod = pods.find(({ metadata }) => phase !== 'pending' && metadata.uid === holdId) ?? pods[0];
    const source = pod?.spec.nodeName ?? (chosen ??= await chooseSource(run, replica, pod));
    return { pod, source, target: replica.to?.node ?? source };
  };
}

export async function requireNode(run: Run, name: string): Promise<Node> {
  const node = await readNode(run, name);
  if (node) return node;
  throw new Problem('failed', `The node ${name}, which the copy needs, is gone.`, {
    id: 'node-gone',
    fix: 'Roll back, and run the command again so that it picks another.',
  });
}

async function wholeClusterCache(run: Run, volumes: Volume[]): Promise<SchedulerCache> {
  const { cluster, namespace } = run;
  const slim = ({ metadata, spec, status }: Pod): Pod => ({
    metadata: { name: metadata.name, namespace: metadata.namespace, labels: metadata.labels },
    spec,
    status: { phase: status?.phase },
  });
  const [nodes, csiNodes = [], namespaces = [], everyPod] = await Promise.all([
    cluster.list(NODES),
    unlessForbidden(cluster.list(CSI_NODES)),
    unlessForbidden(cluster.list(NAMESPACES)),
    unlessForbidden(cluster.list(PODS, {}, slim)),
  ]);
  const pods = everyPod ?? (await cluster.list(PODS, { namespace }, slim));
  return new SchedulerCache({ nodes, csiNodes, namespaces, pods, volumes, classes: [], claims: [] });
}

/**
 * A StorageClass with Immediate binding may create a PV in any zone. If the replica's node can't attach one, the
 * replica is sent to a node that can. Throws if there is none.
 */
export async function ensureReachable(run: Run, replica: ReplicaPlan, route: Route, fresh: Volume[]): Promise<void> {
  const intended = await requireNode(run, route.target);
  const astray = fresh.find((volume) => !canMount(intended, volume));
  if (!astray) return;

  const { goal, plan } = run.operation;
  const pod = replacementOf(await requireSet(run), replica.ordinal, route.pod, plan.pin);
  const copied = replica.volumes.filter(isStaged).map(({ claim }) => claim);
  const kept = claimNamesOf(pod).filter((claim) => !copied.includes(claim));
  const volumes = [...fresh, ...(await readVolumesOf(run, kept))];
  const cache = await wholeClusterCache(run, volumes);
  const present = cache.podInfoOf(route.pod);
  if (present) cache.put(present, undefined);
  const isWanted = destinationTest(goal.where ?? {});
  const suits: Filter = ({ node }) => {
    if (!volumes.every((volume) => canMount(node, volume)))
      return { kind: 'VolumeBinding', text: "can't reach all its volumes" };
    return isWanted(node) ? undefined : { kind: 'OutsideDestination', text: 'not among the nodes asked for' };
  };
  const filter = allOf([suits, healthFilter(cache), nodeFilter(cache, pod.spec), otherPodsFilter(cache, { pod })]);
  const able = cache.nodeInfos.filter((nodeInfo) => filter(nodeInfo) === undefined);
  const [node] = able.toSorted((a, b) => a.podInfos.size - b.podInfos.size).map((nodeInfo) => nodeInfo.node);
  if (!node) {
    const place = whereIs(astray, cache.topology.nodes);
    throw new Problem('failed', `The new volume for ${replica.name} is ${place}, where that replica can't run.`, {
      id: 'volume-unreachable',
      clusterSaid: reasonsOf(cache.nodeInfos, filter),
      fix: 'Roll back, and use a StorageClass with volumeBindingMode: WaitForFirstConsumer.',
    });
  }
  const { name } = node.metadata;
  const to = { node: name, zone: zoneOf(node), allowed: namesOf(able.map((nodeInfo) => nodeInfo.node)) };
  reroute(run.operation, replica, to);
  await run.save();
  run.emit({ type: 'note', message: `${replica.name} will move to ${name}, where its new volume was provisioned` });
}
