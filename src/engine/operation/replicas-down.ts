// A run fails if a replica that was Ready before it is down at its end.

import { originalsAdvice, readyBefore } from '../../journal/original-volumes.ts';
import type { Operation } from '../../journal/record.ts';
import { readPods, readSet, type SetInCluster } from '../../kube/read.ts';
import { pluginCommand, type Address } from '../../model/command-line.ts';
import type { Pod, StatefulSet } from '../../model/objects.ts';
import type { DownReplica } from '../../model/outcome.ts';
import { isCrashing, isReady, whyNotReady } from '../../model/pods.ts';
import { ordinalsOf, podNameOf } from '../../model/replicas.ts';
import { listOf } from '../../model/wording.ts';
import { podOfReplica, type Workload } from '../../model/workload.ts';
import { PermanentFailure } from '../context/errors.ts';
import { DONE, waitFor, type Run } from '../context/run.ts';
import { unlessItTimesOut } from '../context/waiting.ts';
import { noteBackUp } from '../replica/steps/start.ts';

/**
 * How long to wait for a pod that crashes, or that became unready without a restart. A starting pod gets the full
 * --timeout.
 */
const TIMEOUT_MS = 30_000;

export function downReplicas(operation: Operation, set: StatefulSet, pods: Pod[]): DownReplica[] {
  const wereReady = readyBefore(operation);
  return ordinalsOf(set).flatMap((ordinal) => {
    const name = podNameOf(set.metadata.name, ordinal);
    const pod = podOfReplica(pods, name);
    if (isReady(pod)) return [];
    return { name, why: whyNotReady(pod), wasReady: wereReady.includes(name), isCrashing: isCrashing(pod) };
  });
}

export async function readSetAndPods(place: SetInCluster): Promise<{ set?: Workload; pods: Pod[] }> {
  const set = await readSet(place);
  return set && !set.metadata.deletionTimestamp ? { set, pods: await readPods(place, set) } : { pods: [] };
}

export function replicasDownError(address: Address, operation: Operation, down: DownReplica[]): PermanentFailure {
  const names = down.map(({ name }) => name);
  const what = operation.abandoning
    ? `${operation.goal.command} is abandoned`
    : `${operation.goal.command} has finished`;
  const state = names.length === 1 ? 'was Ready before and is down now' : 'were Ready before and are down now';
  return new PermanentFailure(`The ${what}, but ${listOf(names)} ${state}.`, {
    id: 'replica-down',
    clusterSaid: down.map(({ name, why }) => `${name}: ${why}`).join('; '),
    fix: [
      'To see why:',
      pluginCommand(address, 'status', operation.plan.name),
      ...originalsAdvice(address, operation, names),
    ].join('\n'),
  });
}

export async function requireReplicasUp(run: Run): Promise<void> {
  const { operation } = run;
  const began = performance.now();
  let down: DownReplica[] = [];
  const isStarting = (pod: Pod | undefined): boolean =>
    !pod ||
    !!pod.metadata.deletionTimestamp ||
    (!isCrashing(pod) &&
      (operation.replicas[pod.metadata.name]?.stoppedAt !== undefined ||
        Date.parse(pod.metadata.creationTimestamp ?? '') > Date.parse(operation.startedAt)));
  await unlessItTimesOut(
    run.until(undefined, async () => {
      const { set, pods } = await readSetAndPods(run);
      for (const replica of operation.plan.replicas) {
        if (isReady(podOfReplica(pods, replica.name))) noteBackUp(run, replica, podOfReplica(pods, replica.name));
      }
      down = set ? downReplicas(operation, set, pods).filter(({ wasReady }) => wasReady) : [];
      const [first] = down;
      const isWorthWaiting =
        performance.now() - began < TIMEOUT_MS || down.some(({ name }) => isStarting(podOfReplica(pods, name)));
      return first && isWorthWaiting ? waitFor(`${listOf(down.map(({ name }) => name))} to be Ready`, first.why) : DONE;
    }),
  );
  if (down.length > 0) throw replicasDownError(run.address, operation, down);
}
