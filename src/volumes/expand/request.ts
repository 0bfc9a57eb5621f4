import { CLAIMS, EVENTS } from '../../cluster/kinds.ts';
import { refOf } from '../../inventory/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import { expansionOf, type Expansion } from '../../model/expansion.ts';
import type { Claim, ClusterEvent } from '../../model/objects.ts';
import { Problem } from '../../model/problem.ts';
import { bytesOf } from '../../model/quantity.ts';
import { capacityOf, requestOf } from '../../model/replicas.ts';
import { named } from '../../model/snapshot.ts';
import type { ReplicaPlan, VolumePlan } from '../../plan/plan.ts';
import type { Run } from '../../run/run.ts';
import { DeadEnd } from '../../run/setbacks.ts';

export interface Growing {
  replica: ReplicaPlan;
  volume: VolumePlan;
}

export type Observed = Growing & Expansion & { claim: Claim };

export const growingOf = (replica: ReplicaPlan): Growing[] =>
  replica.volumes.filter(({ action }) => action === 'expand').map((volume) => ({ replica, volume }));

export const growthOf = (run: Run, { from }: VolumePlan): 'restart' | 'detached' | undefined =>
  run.operation.growth?.[from.storageClass ?? ''];

const readEvents = (run: Run): Promise<ClusterEvent[]> =>
  run.cluster.list(EVENTS, { namespace: run.namespace, fieldSelector: 'involvedObject.kind=PersistentVolumeClaim' });

/** Asks for the new sizes, and returns the function that tells how far each has come. */
export async function requestGrowth(run: Run, batch: Growing[]): Promise<() => Promise<Observed[]>> {
  const earlier = await readEvents(run);
  // What was said of a claim before we changed it is about another size.
  const outdated = new Set<string | undefined>();
  await inParallel(batch, REQUESTS_AT_ONCE, ({ volume }) =>
    run.update(CLAIMS, refOf(run, volume.claim), (claim) => {
      const size = bytesOf(volume.to.size);
      const isLowering = requestOf(claim) > size;
      if (requestOf(claim) === size || (isLowering && expansionOf(claim, earlier).state !== 'rejected'))
        return undefined;
      for (const { involvedObject, metadata } of earlier) {
        if (involvedObject.uid === claim.metadata.uid) outdated.add(metadata.resourceVersion);
      }
      return { spec: { resources: { requests: { storage: volume.to.size } } } };
    }),
  );

  return async () => {
    const [claims, events] = await Promise.all([
      run.cluster.list(CLAIMS, { namespace: run.namespace }),
      readEvents(run),
    ]);
    const current = events.filter(({ metadata }) => !outdated.has(metadata.resourceVersion));
    return batch.map((growing) => {
      const { claim: name, to } = growing.volume;
      const claim = named(claims, name);
      if (!claim) throw new Problem('failed', `Someone has deleted the claim ${name}.`, { id: 'claim-changed' });
      const expansion =
        capacityOf(claim) >= bytesOf(to.size) ? { state: 'done' as const } : expansionOf(claim, current);
      if (expansion.state === 'rejected') {
        throw new DeadEnd(`${name} can't grow to ${to.size}.`, {
          id: 'expansion-rejected',
          clusterSaid: expansion.message,
          fix: `Resize again, to a smaller size above ${claim.status?.capacity?.storage}. Before Kubernetes 1.32 a request can't be lowered: migrate to another class instead.`,
        });
      }
      return { ...growing, ...expansion, claim };
    });
  };
}
