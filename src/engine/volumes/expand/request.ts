import { CLAIMS, EVENTS } from '../../../kube/kinds.ts';
import { refOf } from '../../../kube/read.ts';
import { named } from '../../../model/cluster-state.ts';
import { pluginCommand } from '../../../model/command-line.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import { expansionOf, SMALLER_SIZE_NOTE, type Expansion } from '../../../model/expansion.ts';
import { savingManagers } from '../../../model/field-managers.ts';
import type { Claim, ClusterEvent } from '../../../model/objects.ts';
import type { ReplicaPlan, VolumePlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { capacityOf, requestOf } from '../../../model/replicas.ts';
import { PermanentFailure } from '../../context/errors.ts';
import type { Run } from '../../context/run.ts';
import { wakeResizer, withoutWakeMark } from './wake.ts';

/** The resizer and the kubelet react, and a provider's throttling ends, within seconds or not at all. */
const PATIENCE_MS = 30_000;
/** The states in which the resizer may be backing off. */
const RETRIED: Expansion['state'][] = ['controller', 'needs-detach', 'exhausted'];

export const patienceOf = (run: Run): number => Math.min(PATIENCE_MS, run.settings.timeoutSeconds * 500);

export interface Growing {
  replica: ReplicaPlan;
  volume: VolumePlan;
}

export type ObservedGrowth = Growing & Expansion & { claim: Claim };

export const growingOf = (replica: ReplicaPlan): Growing[] =>
  replica.volumes.filter(({ action }) => action === 'expand').map((volume) => ({ replica, volume }));

export const growthModeOf = (run: Run, { from }: VolumePlan): 'restart' | 'detached' | undefined =>
  run.operation.growth?.[from.storageClass ?? ''];

const readEvents = (run: Run): Promise<ClusterEvent[]> =>
  run.cluster.list(EVENTS, { namespace: run.namespace, fieldSelector: 'involvedObject.kind=PersistentVolumeClaim' });

function outOfRoom(
  { address, name }: Run,
  { claim, template, to }: VolumePlan,
  clusterSaid?: string,
): PermanentFailure {
  return new PermanentFailure(`The provider has no quota or space to grow ${claim} to ${to.size}.`, {
    id: 'expansion-exhausted',
    clusterSaid,
    fix: [
      `Make room at the provider, and run the same command again. ${SMALLER_SIZE_NOTE} Or copy to another StorageClass:`,
      pluginCommand(address, 'migrate', name, '--to-class', 'CLASS', '--size', to.size, '--volume', template),
    ].join('\n'),
  });
}

/**
 * Requests the new sizes, and makes the resizer retry where it failed before. Returns a function that reads each PVC's
 * progress.
 */
export async function requestGrowth(run: Run, batch: Growing[]): Promise<() => Promise<ObservedGrowth[]>> {
  const earlier = await readEvents(run);
  // Events from before we changed the PVC are about another size.
  const outdated = new Set<string | undefined>();
  await inParallel(batch, REQUESTS_AT_ONCE, async ({ volume }) => {
    let mayBackOff = false as boolean;
    await run.update(CLAIMS, refOf(run, volume.claim), (claim) => {
      const size = bytesOf(volume.to.size);
      const { state } = expansionOf(claim, earlier);
      if (requestOf(claim) === size || (requestOf(claim) > size && state !== 'rejected')) {
        mayBackOff = RETRIED.includes(state);
        return withoutWakeMark(claim);
      }
      for (const { involvedObject, metadata } of earlier) {
        if (involvedObject.uid === claim.metadata.uid) outdated.add(metadata.resourceVersion);
      }
      const annotations = { ...withoutWakeMark(claim)?.metadata.annotations, ...savingManagers(claim) };
      return { metadata: { annotations }, spec: { resources: { requests: { storage: volume.to.size } } } };
    });
    if (mayBackOff) await wakeResizer(run, volume.claim);
  });

  const exhaustedSince = new Map<string, number>();
  return async () => {
    const [claims, events] = await Promise.all([
      run.cluster.list(CLAIMS, { namespace: run.namespace }),
      readEvents(run),
    ]);
    const current = events.filter(({ metadata }) => !outdated.has(metadata.resourceVersion));
    return batch.map((growing) => {
      const { claim: name, to } = growing.volume;
      const claim = named(claims, name);
      if (!claim) throw new Problem('failed', `Someone has deleted the PVC ${name}.`, { id: 'claim-changed' });
      const expansion =
        capacityOf(claim) >= bytesOf(to.size) ? { state: 'done' as const } : expansionOf(claim, current);
      if (expansion.state === 'rejected') {
        throw new PermanentFailure(`${name} can't grow to ${to.size}.`, {
          id: 'expansion-rejected',
          clusterSaid: expansion.message,
          fix: `Resize again, to a smaller size above ${claim.status?.capacity?.storage}. Before Kubernetes 1.32 a PVC's request can't be lowered: migrate to another StorageClass instead.`,
        });
      }
      if (expansion.state === 'exhausted') {
        const since = exhaustedSince.get(name) ?? performance.now();
        exhaustedSince.set(name, since);
        if (performance.now() - since > patienceOf(run)) throw outOfRoom(run, growing.volume, expansion.message);
      }
      return { ...growing, ...expansion, claim };
    });
  };
}
