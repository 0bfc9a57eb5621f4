// Plans `cleanup` of the name that a rename has left. It has no data: only a stopped workload, and PVCs without a PV.
import { isGivenTo } from '../../../journal/rename-mark.ts';
import type { Cluster } from '../../../kube/cluster.ts';
import { CLAIMS, VOLUMES } from '../../../kube/kinds.ts';
import { readSet } from '../../../kube/read.ts';
import { namesOf } from '../../../model/cluster-state.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import { notice, refusal, type Finding } from '../../../model/finding.ts';
import type { Claim } from '../../../model/objects.ts';
import {
  describeTarget,
  isSameTarget,
  isStoppedForRename,
  type PodOwner,
  type RenamePlan,
  type RenameTarget,
} from '../../../model/rename.ts';
import { listOf } from '../../../model/wording.ts';
import { readDeployer } from '../../inventory/owners.ts';
import { readPodOwner } from '../../inventory/rename.ts';
import { withOverrides } from '../../plan/checks/all.ts';
import type { CleanupOptions } from '../../plan/cleanup.ts';
import { describeSource } from '../../plan/owners/detect.ts';
import { isBound } from '../../plan/renames.ts';
import type { JournalAtPlanning } from '../../read-unlocked.ts';
import { proposedResult, type Session } from '../../session.ts';
import type { PlannedChange } from '../../submission.ts';
import { renameAccessFindings } from './review.ts';

export interface Remains {
  workload?: PodOwner;
  claims: Claim[];
}

/** What is left under one name of a rename. Only the cluster is trusted for that, and the journal only says where to look. */
export async function readRemains(cluster: Cluster, own: RenameTarget, rename: RenamePlan): Promise<Remains> {
  const found = await inParallel(rename.moves, REQUESTS_AT_ONCE, async (move) => {
    const { name } = (isSameTarget(own, rename.from) ? move.from : move.to).metadata;
    const [claim, volume] = await Promise.all([
      cluster.get(CLAIMS, { namespace: own.namespace, name }),
      cluster.get(VOLUMES, { name: move.volume }),
    ]);
    return { claim, isEmpty: claim?.spec.volumeName === move.volume && !isBound(claim) && !isGivenTo(volume, claim) };
  });
  const workload = await readPodOwner(cluster, own);
  const isUnused = workload && isStoppedForRename(workload) && found.every(({ claim, isEmpty }) => !claim || isEmpty);
  return {
    workload: isUnused ? workload : undefined,
    claims: found.flatMap(({ claim, isEmpty }) => (claim && isEmpty ? claim : [])),
  };
}

/** With `whenDeleted: Delete`, the workload's other PVCs would go with it, such as that of a replica that was added since. */
async function ownedDataFindings(cluster: Cluster, { metadata: { namespace, uid } }: PodOwner): Promise<Finding[]> {
  const owned = (await cluster.list(CLAIMS, { namespace })).filter(
    (claim) => isBound(claim) && claim.metadata.ownerReferences?.some((owner) => owner.uid === uid),
  );
  if (owned.length === 0) return [];
  const message = `Kubernetes would also delete ${listOf(namesOf(owned))}, which has a PV and may hold data.`;
  return [refusal('volume-in-use', message, 'Check what it holds, and delete it yourself first.')];
}

/** Undefined if the latest operation was no rename, or left nothing under this name. */
export async function planRenameCleanup(
  session: Session,
  { journal, basis }: JournalAtPlanning,
  { olderThanSeconds = 0 }: CleanupOptions,
): Promise<PlannedChange | undefined> {
  const { cluster, given } = session;
  const { plan, finishedAt = '' } = journal.history.at(-1) ?? {};
  const rename = plan?.rename;
  if (!rename) return undefined;
  const own = { namespace: basis.namespace, name: basis.name };
  const [{ workload, claims }, present] = await Promise.all([
    readRemains(cluster, own, rename),
    readPodOwner(cluster, own),
  ]);
  const unchanged = { result: proposedResult(own, { outcome: 'unchanged' }) };
  if (!workload && claims.length === 0) return (await readSet({ ...own, cluster })) ? undefined : unchanged;
  if (Date.now() - Date.parse(finishedAt) < olderThanSeconds * 1000) return unchanged;

  const deleted = [...(workload ? [describeTarget(own)] : []), ...namesOf(claims).map((name) => `PVC ${name}`)];
  const findings: Finding[] = [
    notice('not-moved', `This deletes what the rename left, which has no data: ${listOf(deleted)}.`, ''),
  ];
  const source = present && (await readDeployer(cluster, present))?.source;
  if (present && (present.spec.replicas !== 0 || (source && source.tool !== 'kubectl'))) {
    const cause = source ? `${describeSource(source)} deploys` : 'Someone has scaled up';
    const message = `${cause} ${describeTarget(own)}, which could start on empty volumes once these PVCs are gone.`;
    findings.push(refusal('source-outdated', message, 'Uninstall it, or remove it from its source, first.'));
  }
  if (workload) findings.push(...(await ownedDataFindings(cluster, workload)));
  const access = await renameAccessFindings(session, [own]);
  const result = proposedResult(own, { findings: [...access, ...withOverrides(findings, given.accept ?? [])] });
  return result.outcome === 'planned'
    ? { result, destructive: true, order: { to: 'remove-old-name', basis, rename } }
    : { result };
}
