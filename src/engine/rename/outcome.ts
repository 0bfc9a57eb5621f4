// Reads the cluster when a rename ends, so that its summary says what is there and not what was planned.
import { hasArrived } from '../../journal/rename-mark.ts';
import { CLAIMS, PODS } from '../../kube/kinds.ts';
import { named } from '../../model/cluster-state.ts';
import { kubectlCommand, pluginCommand } from '../../model/command-line.ts';
import type { DownReplica, SetResult } from '../../model/outcome.ts';
import { isCrashing, isReady, whyNotReady } from '../../model/pods.ts';
import { describeTarget, transferOf, type RenamePlan, type Transfer } from '../../model/rename.ts';
import { isStatefulSet } from '../../model/workload.ts';
import { readPodOwner } from '../../planning/inventory/rename.ts';
import { ownPodsOf } from '../../planning/plan/rename/sides.ts';
import { addressOf, type Session } from '../../planning/session.ts';
import type { Run } from '../context/run.ts';
import { observedClaim } from '../operation/observe-outcome.ts';

export async function describeWhereDataIs({ cluster, operation }: Run, rename: RenamePlan): Promise<string> {
  const down = operation.isRebinding ? ' Its pods may still be stopped.' : '';
  for (const transfer of [transferOf(rename, false), transferOf(rename, true)]) {
    if (await hasArrived(cluster, transfer)) return `Every PV belongs to ${describeTarget(transfer.target)}.${down}`;
  }
  return 'The pods are stopped, and the PVs are between the two names. They are set to Retain, and none has been deleted.';
}

async function read(
  session: Session,
  rename: RenamePlan,
  { source, target, moves }: Transfer,
  isBack: boolean,
): Promise<Partial<SetResult>> {
  const { cluster } = session;
  const [left, workload, all, claims] = await Promise.all([
    readPodOwner(cluster, source),
    readPodOwner(cluster, target),
    cluster.list(PODS, { namespace: target.namespace }),
    cluster.list(CLAIMS, { namespace: target.namespace }),
  ]);
  const pods = ownPodsOf({ name: target.name, pods: all });
  const desired = workload?.spec.replicas ?? 0;
  const unready = pods.filter((pod) => !isReady(pod));
  const down = Array.from({ length: Math.max(0, desired - pods.filter(isReady).length) }, (_, index): DownReplica => {
    const pod = unready[index];
    const wasReady = desired - index <= rename.ready;
    return { name: pod?.metadata.name ?? target.name, why: whyNotReady(pod), wasReady, isCrashing: isCrashing(pod) };
  });
  const kept = isBack
    ? []
    : rename.moves.flatMap(({ replaced, to }) =>
        replaced ? { volume: replaced.volume, size: replaced.size, claim: to.metadata.name } : [],
      );

  const [here, there] = [addressOf(session, source.namespace), addressOf(session, target.namespace)];
  const next: SetResult['next'] = [];
  if (left && isBack && rename.moves.some(({ replaced }) => replaced)) {
    const object = isStatefulSet(source.name) ? `statefulset/${source.name}` : source.name;
    next.push({
      why: `${describeTarget(source)} has its own PVs again, and stays scaled to zero so that no client writes to them by mistake. To start it`,
      command: kubectlCommand(here, 'scale', object, `--replicas=${source.replicas}`),
    });
  } else if (left) {
    next.push({
      why: `${describeTarget(source)} stays scaled to zero, and its PVCs have no PV. Once nothing deploys it any more, to delete them`,
      command: pluginCommand(here, 'cleanup', source.name),
    });
  }
  if (kept.length > 0) {
    next.push({
      why: 'The PVs that the new PVCs had before are kept, and still cost money. To delete them',
      command: pluginCommand(there, 'cleanup', target.name, '--accept', 'last-copy'),
    });
  }
  const observed = moves.map(({ target: { metadata } }) => observedClaim(metadata.name, named(claims, metadata.name)));
  return { kept, next, observed: { desired, down, claims: observed, templates: [] } };
}

/** Never throws: if the cluster can't be read, the result says so. */
export const describeOutcome = (...given: Parameters<typeof read>): Promise<Partial<SetResult>> =>
  read(...given).catch(() => ({ observed: 'unreadable' }));
