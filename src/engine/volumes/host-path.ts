import { VOLUMES } from '../../kube/kinds.ts';
import { readNode, readPod, readVolumesOf } from '../../kube/read.ts';
import type { Volume } from '../../model/objects.ts';
import { replacesVolume, type ReplicaPlan } from '../../model/plan.ts';
import { claimNamesOf } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import { affinityTo, HOST_PATH, isUntied } from '../../planning/plan/placement/host-paths.ts';
import type { Run } from '../context/run.ts';

/**
 * Gives a hostPath volume that has none the node affinity of a local one. It can't be taken back, but a cordon would
 * not outlast our death, and any pod that started on another node would find an empty folder.
 */
export async function ensureTiedTo(run: Run, volume: Volume, nodeName: string | undefined): Promise<void> {
  if (!isUntied(volume)) return;
  const { name } = volume.metadata;
  const node = await readNode(run, nodeName);
  if (!node) {
    throw new Problem('failed', `No pod shows which node has the files of the hostPath volume ${name}.`, {
      id: HOST_PATH,
      fix: 'Give that volume a nodeAffinity for the node that has them.',
    });
  }
  await run.update(VOLUMES, { name }, (found) =>
    isUntied(found) ? { spec: { nodeAffinity: affinityTo(node) } } : undefined,
  );
  run.emit({ type: 'note', message: `the hostPath volume ${name} is now tied to ${nodeName}, which has its files` });
}

/** Does that for every volume of a replica, before it is copied or stopped. */
export async function ensureTiedToPod(run: Run, replica: ReplicaPlan): Promise<void> {
  if (run.settings.accept.includes(HOST_PATH)) return;
  const pod = await readPod(run, replica.name);
  const claims = pod ? claimNamesOf(pod) : replica.volumes.filter(replacesVolume).map(({ claim }) => claim);
  for (const volume of await readVolumesOf(run, claims)) await ensureTiedTo(run, volume, pod?.spec.nodeName);
}
