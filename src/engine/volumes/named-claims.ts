import { pendingIn } from '../../journal/progress.ts';
import { PODS } from '../../kube/kinds.ts';
import { namesOf } from '../../model/cluster-state.ts';
import { pluginCommand, type Address } from '../../model/command-line.ts';
import { isTemporary } from '../../model/marks.ts';
import type { ReplicaPlan } from '../../model/plan.ts';
import { claimNamesOf, isFinished } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import { isPodOf } from '../../model/workload.ts';
import { namedClaimsChangedIn, readNamedClaims } from '../../planning/commands/verify-journal.ts';
import type { Run } from '../context/run.ts';

// The name of a volumeClaimTemplate's PVC shows which replica it belongs to. A PVC that is mounted by name could belong
// to anything, and the journal can be edited. So we check in the cluster that the StatefulSet really mounts it.

type Scope = Pick<Run, 'cluster' | 'namespace' | 'name' | 'operation'>;

const addressOf = ({ namespace, cluster }: Scope): Address => ({ namespace, connectionFlags: cluster.connectionFlags });

/**
 * Call before any work on these replicas. Throws if the pod template doesn't mount a PVC that the plan would change.
 */
export async function requireStillNamed(run: Scope, replicas = pendingIn(run.operation)): Promise<void> {
  const claims = replicas.flatMap((replica) => namedClaimsChangedIn(run, replica));
  const mounted = claims.length > 0 ? await readNamedClaims(run) : undefined;
  const unmounted = mounted && claims.find((claim) => !mounted.includes(claim));
  if (!unmounted) return;
  throw new Problem(
    'failed',
    `The pod template of ${run.name} no longer mounts ${unmounted}, so that PVC is left unchanged.`,
    {
      id: 'claim-changed',
      fix: `Abandon this operation:\n${pluginCommand(addressOf(run), 'abandon', run.name)}`,
    },
  );
}

/** The pods that would keep a named PVC mounted while this replica restarts. */
export async function otherUsersOf(run: Scope, replica: ReplicaPlan, claim: string): Promise<string[]> {
  if (!run.operation.plan.namedClaims?.includes(claim)) return [];
  const pods = await run.cluster.list(PODS, { namespace: run.namespace });
  const users = pods.filter((pod) => claimNamesOf(pod).includes(claim) && !isFinished(pod) && !isTemporary(pod));
  return namesOf(users.filter((pod) => !isPodOf(replica.name, pod)));
}
