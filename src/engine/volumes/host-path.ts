import { VOLUMES } from '../../kube/kinds.ts';
import { readNode, readPod, readVolumesOf } from '../../kube/read.ts';
import type { Volume } from '../../model/objects.ts';
import { replacesVolume, type ReplicaPlan } from '../../model/plan.ts';
import { claimNamesOf } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import { affinityTo, HOST_PATH, lacksNodeAffinity } from '../../planning/plan/placement/host-paths.ts';
import type { Run } from '../context/run.ts';

/**
 * Adds a nodeAffinity to a hostPath PV that has none, because a pod that started on another node would find an empty
 * directory. This can't be undone, but a cordon would not protect the pod if this process died.
 */
export async function ensureTiedTo(run: Run, volume: Volume, nodeName: string | undefined): Promise<void> {
  if (!lacksNodeAffinity(volume)) return;
  const { name } = volume.metadata;
  const node = await readNode(run, nodeName);
  if (!node) {
    throw new Problem('failed', `No pod shows which node has the files of the hostPath PV ${name}.`, {
      id: HOST_PATH,
      fix: 'Give that PV a nodeAffinity for the node that has the files.',
    });
  }
  await run.update(VOLUMES, { name }, (found) =>
    lacksNodeAffinity(found) ? { spec: { nodeAffinity: affinityTo(node) } } : undefined,
  );
  run.emit({
    type: 'note',
    message: `the hostPath PV ${name} now has a nodeAffinity for ${nodeName}, which has its files`,
  });
}

/** Adds that nodeAffinity to every hostPath PV of a replica, before the replica is copied or stopped. */
export async function ensureTiedToPod(run: Run, replica: ReplicaPlan): Promise<void> {
  if (run.settings.accept.includes(HOST_PATH)) return;
  const pod = await readPod(run, replica.name);
  const claims = pod ? claimNamesOf(pod) : replica.volumes.filter(replacesVolume).map(({ claim }) => claim);
  for (const volume of await readVolumesOf(run, claims)) await ensureTiedTo(run, volume, pod?.spec.nodeName);
}
