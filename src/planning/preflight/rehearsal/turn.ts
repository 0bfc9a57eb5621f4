import { awaitingTurn, swapsOf } from '../../../journal/progress.ts';
import type { Operation } from '../../../journal/record.ts';
import { settingsFrom } from '../../../journal/settings.ts';
import type { Cluster } from '../../../kube/cluster.ts';
import { readSet } from '../../../kube/read.ts';
import { volumeBehind } from '../../../model/cluster-state.ts';
import { inParallel } from '../../../model/concurrency.ts';
import type { Finding } from '../../../model/finding.ts';
import type { Settings } from '../../../model/goal.ts';
import type { Pod, StatefulSet } from '../../../model/objects.ts';
import { willHandOver } from '../../../model/members.ts';
import { needsTurn, replacesVolume, type ReplicaPlan } from '../../../model/plan.ts';
import { replicasOf } from '../../../model/replicas.ts';
import { isStaticVolumeOf } from '../../../model/static-volumes.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import { ClusterStateReader } from '../../inventory/cluster-state.ts';
import { runTurnChecks, withOverrides } from '../../plan/checks/all.ts';
import type { CheckInput } from '../../plan/checks/check.ts';
import { retainUndone } from '../../plan/checks/new-volumes.ts';
import { willBeSkipped } from '../../plan/checks/subject.ts';
import { withHostPathAffinity } from '../../plan/placement/host-paths.ts';
import { rehearseEviction, rehearsePod } from './pod.ts';
import { rehearseSwap, type TurnFinding } from './swap.ts';

// Dry-runs a turn before its pod is stopped (rule 12 in docs/safety.md): for the plan, on `resume`, and before each eviction.

/** Dry-runs the requests of one replica's turn, other than its eviction. Stores nothing. */
async function rehearseTurn(cluster: Cluster, subject: CheckInput, replica: ReplicaPlan): Promise<TurnFinding[]> {
  const pod = podOf(subject, replica);
  const findings = await Promise.all([
    pod ? rehearsePod(cluster, subject, replica, pod) : [],
    ...replica.volumes.filter(replacesVolume).map((volume) => rehearseSwap(cluster, subject, volume)),
  ]);
  return findings.flat();
}

function podOf({ replicas }: CheckInput, { name }: ReplicaPlan): Pod | undefined {
  const pod = replicas.find((replica) => replica.name === name)?.pod;
  return pod?.metadata.deletionTimestamp ? undefined : pod;
}

const TURNS_AT_ONCE = 4;

/** A finding that several replicas share is given once, for the first of them. */
async function eachTurn(
  turns: ReplicaPlan[],
  rehearse: (replica: ReplicaPlan) => Promise<TurnFinding[]>,
): Promise<Finding[]> {
  const all = await inParallel(turns, TURNS_AT_ONCE, rehearse);
  const kindOf = ({ id, severity, cause }: TurnFinding): string => `${id} ${severity} ${cause}`;
  return all.flatMap((findings, index) => {
    const given = new Set(all.slice(0, index).flat().map(kindOf));
    return findings
      .filter((finding) => !given.has(kindOf(finding)))
      .map(({ id, severity, message, fix }) => ({ id, severity, message, fix }));
  });
}

export function rehearsePlan(cluster: Cluster, subject: CheckInput): Promise<Finding[]> {
  const { plan, settings, snapshot } = subject;
  const { leadership } = snapshot.application ?? {};
  // Whether an expansion needs a restart shows only once it has begun.
  const mayRestart = ({ volumes }: ReplicaPlan): boolean =>
    settings.allowRestart && volumes.some(({ action }) => action === 'expand');
  const turns = plan.replicas.filter((replica) => needsTurn(replica) || mayRestart(replica));
  return eachTurn(turns, async (replica) => {
    // A webhook may protect the leader, until the switchover has moved that role.
    const pod = willHandOver(leadership, replica.name) ? undefined : podOf(subject, replica);
    return (
      await Promise.all([rehearseTurn(cluster, subject, replica), pod ? rehearseEviction(cluster, pod) : []])
    ).flat();
  });
}

/** Reads the cluster again, for these replicas of an operation that is under way. Omits those that will be skipped. */
async function readSubject(
  cluster: Cluster,
  operation: Operation,
  settings: Settings,
  set: StatefulSet,
  candidates: ReplicaPlan[],
): Promise<CheckInput> {
  // With allowRestart, this reads all that the scheduler would.
  const surveyor = new ClusterStateReader(
    cluster,
    { command: 'resize', strategy: 'copy' },
    settingsFrom({ allowRestart: true }),
  );
  const [found, current = set] = await Promise.all([surveyor.snapshotOf(set), readSet({ ...operation.plan, cluster })]);
  const snapshot = withHostPathAffinity({ ...found, set: current }, settings.accept);
  const turns = candidates.filter((replica) => !willBeSkipped(snapshot, replica));
  const swaps = turns.flatMap((replica) => swapsOf(operation, replica));
  // A staging PVC takes a statically provisioned PV before the journal records it, and leaves it after the journal has forgotten it.
  const staticPvTakenFor = (claim: string): string | undefined =>
    snapshot.volumes.find((volume) =>
      isStaticVolumeOf(volume, set.metadata.namespace, stagingClaimName(operation.id, claim)),
    )?.metadata.name;
  return {
    snapshot,
    replicas: replicasOf(current, snapshot),
    goal: operation.goal,
    settings,
    plan: { ...operation.plan, replicas: turns.map((replica) => ({ ...replica, restart: true })) },
    newVolumes: new Map(
      swaps.map(({ plan, record }) => [plan.claim, record.newVolume ?? staticPvTakenFor(plan.claim)]),
    ),
  };
}

/** For `resume`: the refusals that the turns which are left would meet. */
export async function recheckPlan(
  cluster: Cluster,
  operation: Operation,
  settings: Settings,
  set: StatefulSet,
): Promise<Finding[]> {
  const subject = await readSubject(cluster, operation, settings, set, awaitingTurn(operation));
  // The leader isn't known here, so each eviction is left to its turn.
  const findings = [
    ...runTurnChecks(subject),
    ...(await eachTurn(subject.plan.replicas, (replica) => rehearseTurn(cluster, subject, replica))),
  ];
  return findings.filter(({ severity }) => severity === 'error');
}

/** For the moment before an eviction. `isRetained`: this process has already set the replica's PVs to Retain. */
export async function recheckTurn(
  { cluster, operation, settings }: { cluster: Cluster; operation: Operation; settings: Settings },
  set: StatefulSet,
  replica: ReplicaPlan,
  isRetained: boolean,
): Promise<Finding[]> {
  const subject = { ...(await readSubject(cluster, operation, settings, set, [replica])), isNext: true };
  if (subject.plan.replicas.length === 0) return [];
  const volumes = isRetained
    ? replica.volumes.filter(replacesVolume).flatMap(({ claim }) => volumeBehind(subject.snapshot, claim) ?? [])
    : [];
  const findings = [
    ...runTurnChecks(subject),
    ...volumes.filter(({ spec }) => spec.persistentVolumeReclaimPolicy !== 'Retain').map(retainUndone),
    ...(await rehearseTurn(cluster, subject, replica)),
  ];
  return withOverrides(findings, settings.accept).filter(({ severity }) => severity === 'error');
}
