import { pathOf, pathTo, tolerate } from '../../scripts/sandbox/api.ts';
import { until } from '../../scripts/sandbox/until.ts';
import type { KubeObject } from '../../src/model/objects.ts';
import { runnerRoles } from './leftovers.ts';
import type { World } from './world.ts';

/** Clears a world away, whatever state a test left it in. The namespace's own removal is not waited for. */
export async function demolish(world: World): Promise<void> {
  const { api, watcher, namespace, sandbox } = world;
  const release = async (resource: string, object: KubeObject): Promise<void> => {
    const finalizers = object.metadata.finalizers?.filter((each) => each.startsWith('kubernetes.io/'));
    if (finalizers?.length === object.metadata.finalizers?.length) return;
    await api.patch(pathTo(resource, object), { metadata: { finalizers } }).catch(tolerate(404, 422));
  };
  await watcher.catchUp();
  for (const { metadata } of await runnerRoles(world))
    await api.delete(pathOf('clusterroles', undefined, metadata.name));
  await api.delete(pathOf('namespaces', undefined, namespace));
  await Promise.all(['statefulsets', 'deployments', 'replicasets'].map((each) => api.delete(pathOf(each, namespace))));
  await api.delete(pathOf('pods', namespace), { gracePeriodSeconds: sandbox ? 0 : 1 });
  await Promise.all([
    ...watcher.pods.all().map((pod) => release('pods', pod)),
    ...watcher.claims.all().map((claim) => release('persistentvolumeclaims', claim)),
    ...watcher.sets.all().map((set) => release('statefulsets', set)),
    ...watcher.ownVolumes().map((volume) => {
      const spec = { persistentVolumeReclaimPolicy: 'Delete' };
      return api.patch(pathTo('persistentvolumes', volume), { spec }).catch(tolerate(404, 422));
    }),
  ]);
  await api.delete(pathOf('persistentvolumeclaims', namespace));
  if (sandbox) {
    await Promise.all(world.ownNodes.map((node) => api.delete(pathOf('nodes', undefined, node))));
    return;
  }
  for (const node of world.ownNodes) await world.uncordon(node);
  await until('the pods to go', () => watcher.pods.all().length === 0);
}
