// Reads the cluster when a command ends, so that its summary says what is there and not what was planned.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Operation } from '../../journal/record.ts';
import { CLAIMS, VOLUMES } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { named } from '../../model/cluster-state.ts';
import { kubectlCommand, pluginCommand } from '../../model/command-line.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { Claim, Pod, StatefulSet } from '../../model/objects.ts';
import {
  downIn,
  type KeptVolume,
  type ObservedClaim,
  type ReplicaResult,
  type SetResult,
} from '../../model/outcome.ts';
import { hasWork, needsTurn, volumesOf, type VolumePlan } from '../../model/plan.ts';
import { isReady } from '../../model/pods.ts';
import { isTimeout } from '../../model/problem.ts';
import { bytesOf } from '../../model/quantity.ts';
import { classOf, classOfVolume, templatesOf } from '../../model/replicas.ts';
import { nameOfTemplate, removedTemplates } from '../../model/set-fields.ts';
import { listOf } from '../../model/wording.ts';
import { podOfReplica } from '../../model/workload.ts';
import { requestedShapeOf } from '../../planning/plan/volumes.ts';
import { addressOf } from '../../planning/session.ts';
import { askLeaders } from '../context/members.ts';
import { downReplicas, readSetAndPods } from './replicas-down.ts';
import { withRecoveryAdvice, operationProgressOf } from './report.ts';
import type { RunContext } from './with-run.ts';

type Context = Pick<RunContext, 'session' | 'settings' | 'result'>;

/** Short after a failure: the user is waiting for the error, and the API server may be unreachable. */
const TIMEOUT_MS = { succeeded: 30_000, failed: 3000 };
const LEADER_TIMEOUT_MS = 10_000;

export function observedClaim(name: string, claim: Claim | undefined): ObservedClaim {
  if (!claim) return { name, phase: 'Missing' };
  return {
    name,
    phase: claim.metadata.deletionTimestamp ? 'Terminating' : (claim.status?.phase ?? 'Pending'),
    size: claim.status?.capacity?.storage,
    requested: claim.spec.resources?.requests?.storage,
    storageClass: classOf(claim),
    attributesClass: claim.status?.currentVolumeAttributesClassName,
    volume: claim.spec.volumeName,
  };
}

async function keptThatExist({ session, result }: Context): Promise<KeptVolume[]> {
  const found = await unlessForbidden(
    inParallel(result.kept, REQUESTS_AT_ONCE, async (kept) => {
      const volume = await session.cluster.get(VOLUMES, { name: kept.volume });
      if (!volume || volume.metadata.deletionTimestamp) return [];
      return { ...kept, size: volume.spec.capacity?.storage ?? kept.size, storageClass: classOfVolume(volume) };
    }),
  );
  return found?.flat() ?? result.kept;
}

async function leadersIn(
  { session, settings }: Context,
  operation: Operation,
  set: StatefulSet,
  own: Pod[],
): Promise<string[] | undefined> {
  const signal = AbortSignal.any([session.signal, AbortSignal.timeout(LEADER_TIMEOUT_MS)]);
  const { namespace, name } = operation.plan;
  const context = { cluster: session.cluster, namespace, name, operation, settings, signal };
  const leaders = await askLeaders(context, set, own).catch(() => undefined);
  return signal.aborted ? undefined : leaders;
}

/** A change in place has no turn in the journal, so after a failure only the PVCs tell whether it was made. */
function withInPlaceChanges(
  { plan, state }: Operation,
  replica: ReplicaResult,
  claims: ObservedClaim[],
): ReplicaResult {
  const planned = plan.replicas.find(({ name }) => name === replica.name);
  const isApplied = ({ action, claim, to }: VolumePlan): boolean => {
    const { size, attributesClass } = claims.find(({ name }) => name === claim) ?? {};
    return action === 'keep' || (bytesOf(size) >= bytesOf(to.size) && attributesClass === to.attributesClass);
  };
  const isDone =
    state === 'failed' && planned && hasWork(planned) && !needsTurn(planned) && planned.volumes.every(isApplied);
  return isDone ? { ...replica, state: 'done' } : replica;
}

async function read(context: Context, operation: Operation, asksLeader: boolean): Promise<Partial<SetResult>> {
  const { cluster } = context.session;
  const { plan } = operation;
  const [{ set, pods }, found, kept] = await Promise.all([
    readSetAndPods({ cluster, namespace: plan.namespace, name: plan.name }),
    cluster.list(CLAIMS, { namespace: plan.namespace }),
    keptThatExist(context),
  ]);
  if (!set) return { kept };
  const remaining = plan.replicas.filter(({ name }) => operation.replicas[name]?.phase !== 'skipped');
  const claims = volumesOf({ ...plan, replicas: remaining }).map(({ claim }) =>
    observedClaim(claim, named(found, claim)),
  );
  const hasRestarted = context.result.replicas.some(({ downtimeSeconds }) => downtimeSeconds > 0);
  const replicas = context.result.replicas.map((replica) => {
    const node = podOfReplica(pods, replica.name)?.spec.nodeName ?? replica.node;
    return withInPlaceChanges(
      operation,
      node === replica.node ? replica : { ...replica, node, zone: undefined },
      claims,
    );
  });
  const observed = {
    desired: set.desiredPods ?? set.spec.replicas ?? 1,
    ready: set.desiredPods && pods.filter(isReady).length,
    down: downReplicas(operation, set, pods),
    claims,
    templates: templatesOf(set).map((template) => {
      const { size, storageClass } = requestedShapeOf(template);
      return { name: template.metadata?.name ?? '', size, storageClass };
    }),
    leaders: asksLeader && hasRestarted && plan.leaders ? await leadersIn(context, operation, set, pods) : undefined,
  };
  return { kept, replicas, observed };
}

/** Updates the result from the cluster's state. Never throws: if the cluster can't be read, the result says so. */
export async function observeOutcome(
  context: Context,
  operation: Operation,
  ending: keyof typeof TIMEOUT_MS,
): Promise<void> {
  const unreadable = { observed: 'unreadable' } as const;
  const seen = await Promise.race([
    read(context, operation, ending === 'succeeded').catch(() => unreadable),
    sleep(TIMEOUT_MS[ending], unreadable, { ref: false }),
  ]);
  Object.assign(context.result, seen);
}

/** A replica that was already down doesn't fail the run, but the user is told how to start it. */
function adviseOnDown({ session, result }: Pick<RunContext, 'session' | 'result'>): void {
  const address = addressOf(session, result.namespace);
  const down = downIn(result);
  const crashing = down.filter(({ isCrashing }) => isCrashing).map(({ name }) => name);
  const others = down.filter(({ isCrashing }) => !isCrashing).map(({ name }) => name);
  if (crashing.length > 0) {
    result.next.push({
      why: `Kubernetes waits up to 5 minutes between restarts of ${listOf(crashing)}. If the cause is fixed, to start it now`,
      command: kubectlCommand(address, 'delete', 'pod', ...crashing),
    });
  }
  if (others.length > 0)
    result.next.push({
      why: `To see why ${listOf(others)} is down`,
      command: pluginCommand(address, 'status', result.name),
    });
}

/** Runs `work`, then records the operation's progress and the cluster's state in the result, even if `work` fails. */
export async function reporting(context: RunContext, operation: Operation, work: () => Promise<void>): Promise<void> {
  const { session, result } = context;
  const sumUp = (ending: 'succeeded' | 'failed'): Promise<void> => {
    Object.assign(result, operationProgressOf(operation));
    return observeOutcome(context, operation, ending);
  };
  try {
    await work();
  } catch (error) {
    // The advice to update Helm values or a custom resource applies only once the StatefulSet has been changed.
    if (operation.template?.stage !== 'done' && operation.pin?.stage !== 'done') result.next = [];
    await sumUp('failed');
    throw withRecoveryAdvice(error, session, operation, isTimeout(error) ? downIn(result).map(({ name }) => name) : []);
  }
  await sumUp('succeeded');
  adviseOnDown(context);
}

export function adviseCleanup({ session, result }: Pick<RunContext, 'session' | 'result'>): void {
  const change = result.plan?.template?.set;
  const removed = (change ? removedTemplates(change) : []).map((template) => `PVCs of ${nameOfTemplate(template)}`);
  const kept = [result.kept.length > 0 && 'old PVs', ...removed, result.snapshots && 'snapshots']
    .filter(Boolean)
    .join(' and the ');
  if (result.outcome !== 'done' || !kept || downIn(result).length > 0) return;
  const command = pluginCommand(addressOf(session, result.namespace), 'cleanup', result.name);
  result.next.push({
    why: `The ${kept} are kept, and still cost money. To delete them once you have checked the ${result.kept.length > 0 ? 'new ones' : 'result'}`,
    command,
  });
}
