import type { SetRef } from '../../journal/lock.ts';
import { midTurn, swapsOf } from '../../journal/progress.ts';
import type { Operation } from '../../journal/record.ts';
import { VOLUMES } from '../../kube/kinds.ts';
import { readPod, readSet, type SetInCluster } from '../../kube/read.ts';
import { pluginCommand } from '../../model/command-line.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import { isMarkedFor, KEPT_CLAIM } from '../../model/marks.ts';
import type { Volume } from '../../model/objects.ts';
import type { ReplicaPlan } from '../../model/plan.ts';
import { claimNamesOf } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import { namedClaimsOf } from '../../model/replicas.ts';
import { describeWorkload } from '../../model/workload.ts';
import { stagingClaimName } from '../../mover/spec/staging-claim.ts';

// Anyone who can edit the journal's ConfigMap can put any PV or PVC in it, so the cluster must confirm who owns each.

type Scope = SetInCluster & { operation: Operation };

/**
 * Whether the PV's annotations say that it belongs to this PVC. This stops an edited journal from giving it to another
 * replica.
 */
export const servesClaim = (run: SetRef, volume: Volume, claimName: string): boolean =>
  isMarkedFor(volume, run.namespace, run.name) && volume.metadata.annotations?.[KEPT_CLAIM] === claimName;

export const foreignVolumeError = (name: string, claimName: string): Problem =>
  new Problem(
    'refused',
    `PV ${name} is neither bound to PVC ${claimName} nor annotated as belonging to it, so it was not changed.`,
    {
      id: 'journal-corrupt',
      fix: 'The journal may have been edited. Follow "Recovering by hand" in docs/safety.md.',
    },
  );

export const namedClaimsChangedIn = ({ operation }: Scope, { volumes }: ReplicaPlan): string[] =>
  volumes.flatMap(({ action, claim }) =>
    action !== 'keep' && operation.plan.namedClaims?.includes(claim) ? claim : [],
  );

/** The PVCs that the pod template mounts by name. Undefined if the StatefulSet is missing. */
export async function readNamedClaims(run: Scope): Promise<string[] | undefined> {
  const set = await readSet(run);
  return set && namedClaimsOf(set).map(({ claimName }) => claimName);
}

/**
 * Throws unless the PVCs that an open turn changes by name belong to this StatefulSet. The pod template may have been
 * edited since the turn began, so the pod or the old PV's annotations also count as proof.
 */
async function verifyNamedClaims(run: Scope): Promise<void> {
  for (const replica of midTurn(run.operation)) {
    const claims = namedClaimsChangedIn(run, replica);
    if (claims.length === 0) continue;
    const [inTemplate = [], pod] = await Promise.all([readNamedClaims(run), readPod(run, replica.name)]);
    const mounted = [...inTemplate, ...(pod ? claimNamesOf(pod) : [])];
    for (const claim of claims.filter((each) => !mounted.includes(each))) {
      const name = swapsOf(run.operation, replica).find(({ plan }) => plan.claim === claim)?.record.oldVolume;
      const volume = name && (await run.cluster.get(VOLUMES, { name }));
      if (volume && servesClaim(run, volume, claim)) continue;
      throw new Problem(
        'refused',
        `The journal lists PVC ${claim}, but nothing in the cluster shows that it belongs to ${describeWorkload(run.name)}.`,
        {
          id: 'journal-corrupt',
          fix: `Nothing was changed. Abandon the operation:\n${pluginCommand({ namespace: run.namespace, connectionFlags: run.cluster.connectionFlags }, 'abandon', run.name)}`,
        },
      );
    }
  }
}

/**
 * The PVs that the journal lists. Throws if a PV's own claimRef or annotations don't show that it belongs to its
 * replica.
 */
export async function verifyJournalVolumes(run: Scope): Promise<Volume[]> {
  await verifyNamedClaims(run);
  const named = run.operation.plan.replicas
    .flatMap((replica) => swapsOf(run.operation, replica))
    .flatMap(({ plan, record }) =>
      [record.oldVolume, record.newVolume].flatMap((name) => (name ? [{ name, claim: plan.claim }] : [])),
    );
  const volumes = await inParallel(named, REQUESTS_AT_ONCE, async ({ name, claim }) => {
    const volume = await run.cluster.get(VOLUMES, { name });
    if (!volume || servesClaim(run, volume, claim)) return volume;
    const { namespace, name: boundTo } = volume.spec.claimRef ?? {};
    if (namespace === run.namespace && [claim, stagingClaimName(run.operation.id, claim)].includes(boundTo ?? '')) {
      return volume;
    }
    throw foreignVolumeError(name, claim);
  });
  return volumes.filter((volume) => volume !== undefined);
}
