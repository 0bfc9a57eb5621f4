import { randomUUID } from 'node:crypto';
import { NODES } from '../../../kube/kinds.ts';
import { readPod } from '../../../kube/read.ts';
import type { Volume } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { isNodeReady } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import { named } from '../../../model/snapshot.ts';
import { reaches } from '../../../planning/plan/placement/volumes.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import type { Ends } from '../staging/ends.ts';
import { logReader } from './logs.ts';
import { readMovers } from './remove.ts';
import { MoverSupervisor } from './supervisor.ts';

/** Removes everything from the staging claim's volume, and sees it empty. The caller answers for what is on it. */
export async function wipe(run: Run, replica: ReplicaPlan, ends: Ends, volume: Volume): Promise<void> {
  const [nodes, found] = await Promise.all([run.cluster.list(NODES), readPod(run, replica.name)]);
  const reaching = nodes.filter((node) => reaches(node, volume));
  const isPath = (volume.spec.local ?? volume.spec.hostPath) !== undefined;
  if (isPath && reaching.some(({ metadata }) => metadata.name !== ends.swap.emptyOn)) {
    throw new Problem('failed', 'Its path is on a node where it was not inspected, and may name other files there.');
  }
  const near = reaching.filter(isNodeReady);
  const node = (named(near, replica.to?.node) ?? named(near, found?.spec.nodeName) ?? near[0])?.metadata.name;
  if (!node) throw new Problem('failed', 'No Ready node can mount it.');
  const route = { pod: found?.metadata.deletionTimestamp ? undefined : found, source: node, target: node };
  const supervisor = new MoverSupervisor(run, replica, { kind: 'wipe', token: randomUUID() });

  await run.until(replica.name, async () => {
    const movers = await readMovers(run, ends.volume.claim);
    const state = await supervisor.advance(ends, route, movers);
    if ('wait' in state) return state;
    const left = 'report' in state ? state.report.found : undefined;
    if (left?.kind === 'nothing') return DONE;
    if (left) throw new Problem('failed', `It still holds ${left.description}.`);
    const log = movers.wiper && (await logReader(run)(movers.wiper));
    return { ...waitFor(`our copy to be wiped off ${volume.metadata.name}`), progress: log?.trim().split('\n').at(-1) };
  });
}
