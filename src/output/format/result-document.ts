import type { Finding } from '../../model/finding.ts';
import type { MemberRole } from '../../model/members.ts';
import {
  observedIn,
  readyIn,
  type Forecast,
  type KeptSnapshot,
  type KeptVolume,
  type RunResult,
  type SetResult,
} from '../../model/outcome.ts';
import { guardedNodesOf, type ReplicaPlan, type VolumePlan, type VolumeShape } from '../../model/plan.ts';
import { transferIn, type RenameEnd, type Transfer } from '../../model/rename.ts';
import type { TimeEstimate } from '../../model/time-estimate.ts';
import { setChangeTexts } from './changes.ts';
import { identityOf } from './run-findings.ts';
import { allExtraBytes, totalsOf } from './totals.ts';

// Scripts depend on this format (docs/scripting.md), so each field is named here and no type is passed through.

const rounded = (seconds: number): number => Math.round(seconds * 1000) / 1000;

const range = ({ low, high }: TimeEstimate): TimeEstimate => ({ low: rounded(low), high: rounded(high) });

const forecast = ({ data, seconds, downtime, unknown, worstCaseSeconds }: Forecast): object => ({
  dataBytes: data?.bytes,
  dataIsCapacity: data?.isCapacity,
  seconds: seconds && rounded(seconds),
  downtimeSeconds: downtime && range(downtime),
  unknown,
  worstCaseSeconds: worstCaseSeconds && rounded(worstCaseSeconds),
});

const finding = ({ id, severity, message, fix }: Finding): Finding => ({ id, severity, message, fix });

const shape = ({ size, storageClass, attributesClass, accessMode, binding }: VolumeShape): object => ({
  size,
  storageClass,
  attributesClass,
  accessModes: accessMode?.split(','),
  selector: binding?.selector,
  volumeName: binding?.volumeName,
});

const volumePlan = (volume: VolumePlan): object => ({
  template: volume.template,
  claim: volume.claim,
  action: volume.action,
  from: shape(volume.from),
  to: shape(volume.to),
  warm: volume.action === 'copy' ? volume.warm : undefined,
  coldBecause: volume.action === 'copy' ? volume.why : undefined,
  snapshotClass: 'snapshotClass' in volume ? volume.snapshotClass : undefined,
  reason: volume.action === 'keep' ? volume.reason : undefined,
  volume: volume.action === 'revert' ? volume.volume : undefined,
});

const replicaPlan = ({ name, ordinal, state, restart, pods, from, to, volumes }: ReplicaPlan): object => ({
  name,
  ordinal,
  state,
  restart,
  pods,
  from: { node: from.node, zone: from.zone },
  to: to && { node: to.node, zone: to.zone },
  volumes: volumes.map(volumePlan),
});

const roleFields = ({ role, lag }: Partial<MemberRole> = {}): object => ({
  role,
  lag: lag && { amount: lag.amount, unit: lag.unit },
});

function totals(sets: SetResult[]): object {
  // The totals cover the whole plan, however much of it is done.
  const sum = totalsOf(sets.map((set) => ({ ...set, replicas: [] })));
  return { restarts: sum.restarts, extraBytes: Number(allExtraBytes(sum)) };
}

const renameEnd = ({ namespace, name, replicas }: RenameEnd): object => ({ namespace, name, replicas });

const renameOf = ({ source, target, moves }: Transfer): object => ({
  from: renameEnd(source),
  to: renameEnd(target),
  volumes: moves.map(({ volume, size, ...claims }) => ({
    volume,
    size,
    from: claims.source.metadata.name,
    to: claims.target.metadata.name,
  })),
});

function planOf(set: SetResult): object | undefined {
  if (!set.plan) return undefined;
  const { command, replicas, template, pin, undoes } = set.plan;
  const transfer = transferIn(set.plan);
  return {
    command,
    ...totals([set]),
    forecast: set.forecast && forecast(set.forecast),
    snapshotsFirst: set.plan.backups?.map(({ claim, snapshotClass }) => ({ claim, snapshotClass })),
    replicas: replicas.map((replica) => ({ ...replicaPlan(replica), ...roleFields(set.roles?.[replica.name]) })),
    namedClaims: set.plan.namedClaims,
    app: set.plan.app,
    group: set.plan.group,
    rename: transfer && renameOf(transfer),
    templates: (template?.claims ?? []).map((each) => ({
      name: each.template,
      from: shape(each.from),
      to: shape(each.to),
    })),
    otherChanges: template?.set && setChangeTexts(set),
    pin: pin && {
      restores: pin.restore !== undefined,
      requirements: pin.requirements.map(({ key, operator, values }) => ({ key, operator, values })),
      tolerations: pin.tolerations.map(({ key, operator, value, effect }) => ({ key, operator, value, effect })),
    },
    nodes: { cordoned: set.plan.cordons ?? [], annotated: guardedNodesOf(set.plan) },
    undo: set.plan.undo,
    undoes: undoes && { id: undoes.id, command: undoes.command, startedAt: undoes.startedAt },
  };
}

const volumeOf = ({ volume, claim, size, storageClass, keptAt }: KeptVolume): object => ({
  volume,
  claim,
  size,
  storageClass,
  keptAt,
});

const snapshotOf = ({ snapshot, claim, size, keptAt }: KeptSnapshot): object => ({ snapshot, claim, size, keptAt });

const replicasOf = (set: SetResult): object[] =>
  set.replicas.map(
    ({ name, state, downtimeSeconds, node, zone, verifiedBytes, readBytes, writtenBytes, ...times }) => ({
      name,
      namespace: set.namespace,
      statefulSet: set.name,
      state,
      downtimeSeconds: rounded(downtimeSeconds),
      node,
      zone,
      verifiedBytes,
      readBytes,
      writtenBytes,
      expectedDowntimeSeconds: times.expectedDowntime && range(times.expectedDowntime),
      finalCopySeconds: times.finalCopySeconds && rounded(times.finalCopySeconds),
    }),
  );

function observedOf(set: SetResult): object | undefined {
  const observed = observedIn(set);
  if (!observed) return undefined;
  const { desired, down, claims, leaders } = observed;
  return {
    desired,
    ready: readyIn(observed),
    down: down.map(({ name, why, wasReady }) => ({ name, reason: why, wasReady })),
    claims: claims.map(({ name, phase, size, requested, storageClass, attributesClass, volume }) => ({
      name,
      phase,
      size,
      requested,
      storageClass,
      attributesClass,
      volume,
    })),
    leaders: leaders && { before: set.plan?.leaders, after: leaders },
  };
}

const detailsOf = (set?: SetResult): object => ({
  plan: set && planOf(set),
  manifest: set?.manifest && {
    exists: set.manifest.exists,
    differences: set.manifest.differences.map(({ kind, name, field, from, to }) => ({ kind, name, field, from, to })),
    leftToDeploy: set.manifest.leftToDeploy,
  },
  window: set?.terms?.window && { startAt: set.terms.window.startAt, deadline: set.terms.window.deadline },
  openTurn: set?.openTurn && {
    replica: set.openTurn.replica,
    state: set.openTurn.state,
    downSince: set.openTurn.downSince,
    action: set.openTurn.action,
  },
  observed: set && observedOf(set),
  kept: (set?.kept ?? []).map(volumeOf),
  deleted: (set?.deleted ?? []).map(volumeOf),
  snapshots: set?.snapshots?.map(snapshotOf),
  deletedSnapshots: set?.deletedSnapshots?.map(snapshotOf),
  absentSeconds: set?.absentSeconds === undefined ? undefined : rounded(set.absentSeconds),
  next: (set?.next ?? []).map(({ why, command }) => ({ why, command })),
});

/** A failure is listed among the findings too, under its own id. */
type ListedFinding = Omit<Finding, 'id'> & { id: string };

function allFindings({ findings, sets, failure, scope }: RunResult): ListedFinding[] {
  const ofSets = sets.flatMap(({ namespace, name, findings: own }) =>
    own.map((each) => (scope === 'many' ? { ...finding(each), namespace, statefulSet: name } : finding(each))),
  );
  const failed: ListedFinding[] = failure
    ? [{ id: failure.id, severity: 'error', message: failure.message, fix: failure.fix ?? '' }]
    : [];
  const known = new Set(ofSets.map(identityOf));
  const general = new Map([...findings.map(finding), ...failed].map((each) => [identityOf(each), each]));
  return [...ofSets, ...general.values().filter((each) => !known.has(identityOf(each)))];
}

export function resultDocument(result: RunResult): { kind: string; body: object } {
  const { command, context, outcome, seconds, runner, failure, sets } = result;
  const common = {
    outcome,
    seconds: rounded(seconds),
    runner: runner && { id: runner.id, namespace: runner.namespace, job: runner.job },
    failure: failure && {
      id: failure.id,
      message: failure.message,
      clusterSaid: failure.clusterSaid,
      data: failure.data,
      fix: failure.fix,
    },
    findings: allFindings(result),
    replicas: sets.flatMap(replicasOf),
  };
  if (result.scope === 'one') {
    const [set] = sets;
    const body = { command, context, namespace: set?.namespace, name: set?.name, ...common, ...detailsOf(set) };
    return { kind: 'Result', body };
  }
  const statefulSets = sets.map((set) => ({
    namespace: set.namespace,
    name: set.name,
    outcome: set.outcome,
    findings: set.findings.map(finding),
    replicas: replicasOf(set),
    ...detailsOf(set),
  }));
  return { kind: 'FleetResult', body: { command, context, ...common, totals: totals(sets), statefulSets } };
}
