import { midTurn, pendingIn, swapsOf } from '../../journal/progress.ts';
import { PODS, VOLUMES } from '../../kube/kinds.ts';
import { readPod, readSet } from '../../kube/read.ts';
import { pluginCommand, type Address } from '../../model/command-line.ts';
import { isTemporary } from '../../model/marks.ts';
import type { ReplicaPlan } from '../../model/plan.ts';
import { claimNamesOf, isFinished } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import { namedClaimsOf } from '../../model/replicas.ts';
import { namesOf } from '../../model/snapshot.ts';
import type { Run } from '../context/run.ts';
import { servesClaim } from './retain.ts';

// A template's claim has its replica's name in its own. One that is mounted by name could be anybody's, and both the
// pod template and the journal can be edited. So the cluster is asked whose it is.

type Scope = Pick<Run, 'cluster' | 'namespace' | 'name' | 'operation'>;

const addressOf = ({ namespace, cluster }: Scope): Address => ({ namespace, connectionFlags: cluster.connectionFlags });

const changedIn = ({ operation }: Scope, { volumes }: ReplicaPlan): string[] =>
  volumes.flatMap(({ action, claim }) =>
    action !== 'keep' && operation.plan.namedClaims?.includes(claim) ? claim : [],
  );

/** Undefined if the StatefulSet is missing. */
async function readNamedClaims(run: Scope): Promise<string[] | undefined> {
  const set = await readSet(run);
  return set && namedClaimsOf(set).map(({ claimName }) => claimName);
}

/** Before any work on these replicas. Throws if the pod template doesn't name a claim that they are to change. */
export async function requireStillNamed(run: Scope, replicas = pendingIn(run.operation)): Promise<void> {
  const claims = replicas.flatMap((replica) => changedIn(run, replica));
  const mounted = claims.length > 0 ? await readNamedClaims(run) : undefined;
  const stray = mounted && claims.find((claim) => !mounted.includes(claim));
  if (!stray) return;
  throw new Problem('failed', `The pod template of ${run.name} no longer mounts ${stray}, so that is left alone.`, {
    id: 'claim-changed',
    fix: `Give this operation up:\n${pluginCommand(addressOf(run), 'abandon', run.name)}`,
  });
}

/** A turn that has begun must be ended whatever the template says by now. Its pod or its old volume vouches then. */
export async function requireVouchedClaims(run: Scope): Promise<void> {
  for (const replica of midTurn(run.operation)) {
    const claims = changedIn(run, replica);
    if (claims.length === 0) continue;
    const [inTemplate = [], pod] = await Promise.all([readNamedClaims(run), readPod(run, replica.name)]);
    const mounted = [...inTemplate, ...(pod ? claimNamesOf(pod) : [])];
    for (const claim of claims.filter((each) => !mounted.includes(each))) {
      const name = swapsOf(run.operation, replica).find(({ plan }) => plan.claim === claim)?.record.oldVolume;
      const volume = name && (await run.cluster.get(VOLUMES, { name }));
      if (volume && servesClaim(run, volume, claim)) continue;
      throw new Problem('refused', `The journal names ${claim}, and nothing shows that it is ${run.name}'s.`, {
        id: 'journal-corrupt',
        fix: `Nothing was touched. Give its operation up:\n${pluginCommand(addressOf(run), 'abandon', run.name)}`,
      });
    }
  }
}

/** The pods that would keep a named claim mounted while this replica restarts. */
export async function otherUsersOf(run: Scope, replica: ReplicaPlan, claim: string): Promise<string[]> {
  if (!run.operation.plan.namedClaims?.includes(claim)) return [];
  const pods = await run.cluster.list(PODS, { namespace: run.namespace });
  const users = pods.filter((pod) => claimNamesOf(pod).includes(claim) && !isFinished(pod) && !isTemporary(pod));
  return namesOf(users).filter((name) => name !== replica.name);
}
