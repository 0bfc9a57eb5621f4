import type { Cluster } from '../../../kube/cluster.ts';
import { hasErrors, refusal, warning, type Finding } from '../../../model/finding.ts';
import type { AcceptableId } from '../../../model/checks.ts';
import type { Forecast } from '../../../model/outcome.ts';
import { renamePermissionGroups } from '../../../model/permissions.ts';
import { isReady } from '../../../model/pods.ts';
import { describeTarget, transferOf, type RenamePlan, type RenameTarget } from '../../../model/rename.ts';
import { longestOf, NO_TIME, sumOf } from '../../../model/time-estimate.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import { readDeployer } from '../../inventory/owners.ts';
import { withOverrides } from '../../plan/checks/all.ts';
import { outageOf, restartGuess } from '../../plan/outage.ts';
import { describeSource } from '../../plan/owners/detect.ts';
import { stopHealingCommand, syncModeOf } from '../../plan/owners/gitops.ts';
import { transferFindings } from '../../plan/rename/checks.ts';
import { consequencesOf } from '../../plan/rename/consequences.ts';
import { asSet, ownPodsOf, type RenameSide, type RenameSides } from '../../plan/rename/sides.ts';
import { accessFindings } from '../../preflight/permissions.ts';
import { podsFor, rehearseRename } from '../../preflight/rehearsal/rename.ts';
import type { Session } from '../../session.ts';

/** The permissions that the user lacks, in either namespace. */
export async function renameAccessFindings(session: Session, ends: RenameTarget[]): Promise<Finding[]> {
  const groups = [...renamePermissionGroups(ends), 'place' as const];
  const namespaces = [...new Set(ends.map(({ namespace }) => namespace))];
  const findings = await Promise.all(namespaces.map((namespace) => accessFindings(session, namespace, groups)));
  return withOverrides(findings.flat(), session.given.accept ?? []);
}

/** A tool that deploys either workload may scale it up again while the PVs are rebound, or afterwards. */
async function deployerFindings(cluster: Cluster, side: RenameSide, isSource: boolean): Promise<Finding[]> {
  const { workload, namespace } = side;
  const deployer = workload && (await readDeployer(cluster, workload));
  if (!workload || !deployer) return [];
  const { source, syncer, unreadable } = deployer;
  const [tool, what] = [describeSource(source), describeTarget(side)];
  if (syncer && syncModeOf(syncer, workload) === 'self-heal') {
    const fix = `Pause it for the run:\n${stopHealingCommand({ namespace, connectionFlags: cluster.connectionFlags }, syncer)}`;
    return [refusal('gitops-self-heal', `${tool} would scale ${what} up again during the run.`, fix)];
  }
  if (unreadable) {
    const message = `${tool} may scale ${what} up again during the run. That can't be checked: ${unreadable}`;
    return [warning('gitops-unverified', message, 'Pause it for the run.')];
  }
  const message = `${tool} deploys ${what}. Its next deploy would scale that up again, and its pods would stay Pending.`;
  return isSource
    ? [
        warning(
          'source-outdated',
          message,
          'Afterwards, give it the new name there, or remove it. Removing it also deletes its Services and Secrets, which the new pods may use.',
        ),
      ]
    : [];
}

function forecastOf({ source, target }: RenameSides, rename: RenamePlan, isBack: boolean): Forecast | undefined {
  const restarts = ownPodsOf(source).filter(isReady).map(restartGuess);
  const next = target.workload ?? transferOf(rename, isBack).target.manifest;
  if (restarts.length === 0 || !next) return undefined;
  const starts = restarts.map(({ start }) => start);
  const isOrdered = isStatefulSet(target.name) && asSet(next).spec.podManagementPolicy !== 'Parallel';
  const downtime = outageOf({
    stop: longestOf(restarts.map(({ stop }) => stop)),
    start: isOrdered ? sumOf(...starts) : longestOf(starts),
    work: { low: 0, high: 3 },
    attach: NO_TIME,
    roundTripSeconds: 0,
  });
  return { downtime, unknown: ['attach'] };
}

interface ReviewRequest {
  rename: RenamePlan;
  isBack: boolean;
  accept: AcceptableId[];
  /** The rename has begun, so the user has agreed to replace the PVs that its plan lists. */
  hasBegun: boolean;
}

/** The checks and dry runs that must pass before the pods are stopped. */
export async function refusalsOfRename(
  cluster: Cluster,
  sides: RenameSides,
  request: ReviewRequest,
): Promise<Finding[]> {
  const { rename, isBack, accept, hasBegun } = request;
  const transfer = transferOf(rename, isBack);
  const agreed = hasBegun ? rename.moves.flatMap(({ replaced }) => replaced?.volume ?? []) : [];
  const checked = withOverrides(transferFindings(sides, transfer, agreed), accept);
  // So that the user sees all refusals at once, a missing --accept doesn't prevent the dry runs.
  if (hasErrors(checked.filter(({ id }) => id !== 'replaces-data'))) return checked;
  return [...checked, ...withOverrides(await rehearseRename(cluster, sides, transfer, rename), accept)];
}

/** Everything that the user should know before agreeing to a rename or its rollback. Stores nothing. */
export async function reviewRename(
  { cluster }: Session,
  sides: RenameSides,
  request: ReviewRequest,
): Promise<{ findings: Finding[]; forecast?: Forecast }> {
  const { rename, isBack, accept } = request;
  const transfer = transferOf(rename, isBack);
  const next = sides.target.workload ?? transfer.target.manifest;
  const [refusals, ...ofDeployers] = await Promise.all([
    refusalsOfRename(cluster, sides, request),
    deployerFindings(cluster, sides.source, true),
    deployerFindings(cluster, sides.target, false),
  ]);
  const pods = next ? podsFor(next, transfer.target.replicas) : [];
  const consequences = consequencesOf(sides, transfer, next, pods, !isBack && rename.to.manifest !== undefined);
  return {
    findings: [...refusals, ...withOverrides([...consequences, ...ofDeployers.flat()], accept)],
    forecast: forecastOf(sides, rename, isBack),
  };
}
