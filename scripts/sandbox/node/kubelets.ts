import type { Pod } from '../../../src/model/objects.ts';
import type { NodeContext } from '../context.ts';
import type { ControlPlane } from '../control-plane.ts';
import { keyOf } from '../informer.ts';
import { NODE_STATE } from '../layout.ts';
import { Kubelet } from './kubelet.ts';
import { serveKubeletApi } from './kubelet-server.ts';
import { PodWorker } from './pod-worker.ts';

/** Gives each annotated Node a kubelet, and each pod on such a node a worker. */
export async function runKubelets(context: NodeContext, plane: ControlPlane): Promise<void> {
  const kubelets = new Map<string | undefined, Kubelet>();
  const workers = new Map<string, PodWorker>();
  const port = await serveKubeletApi(plane, (key) => workers.get(key));

  const assign = (pod: Pod): void => {
    const [worker, kubelet] = [workers.get(keyOf(pod)), kubelets.get(pod.spec.nodeName)];
    if (worker) worker.update(pod);
    else if (kubelet) workers.set(keyOf(pod), new PodWorker(kubelet, pod));
  };
  context.nodes.onChange((now, before) => {
    const name = (now ?? before)?.metadata.name;
    const kubelet = kubelets.get(name);
    kubelet?.update(now);
    if (!now) kubelets.delete(name);
    else if (!kubelet && now.metadata.annotations?.[NODE_STATE]) {
      kubelets.set(name, new Kubelet(context, now, port));
      context.pods.all().forEach(assign);
    }
  });
  context.pods.onChange((now, before) => {
    if (now) return assign(now);
    if (!before) return;
    workers.get(keyOf(before))?.update(undefined);
    workers.delete(keyOf(before));
  });
}
