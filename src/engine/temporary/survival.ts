import { STATEFULSETS } from '../../kube/kinds.ts';
import { readPods } from '../../kube/read.ts';
import { named } from '../../model/cluster-state.ts';
import { notice, warning } from '../../model/finding.ts';
import { listAt, valueAt } from '../../model/json.ts';
import type { StatefulSet } from '../../model/objects.ts';
import { ordinalsOf } from '../../model/replicas.ts';
import { listOf } from '../../model/wording.ts';
import { readOwner } from '../../planning/inventory/owners.ts';
import { readDeployment } from '../../planning/inventory/pausable.ts';
import { hasChanges } from '../../planning/plan/owners/change.ts';
import type { Owner } from '../../planning/plan/owners/resource.ts';
import { waitFor, type WaitResult, type Run } from '../context/run.ts';

// After an operator is unpaused, its StatefulSets are watched, since it may act on a difference that our checks missed.

const WATCH_SECONDS = { usual: 10, least: 3 };
/** Time for an operator to start or reconcile, and to recreate a StatefulSet that it has deleted. */
const PATIENCE_SECONDS = 60;

/** `silent` means that the operator doesn't report observedGeneration, so we can't tell when it has reconciled. */
type ReconcileState = 'has-looked' | 'silent' | 'awaited';

function reconcileStateOf(owner: Owner | undefined): ReconcileState {
  const { resource, operator } = owner ?? {};
  const statuses = [resource?.status, ...listAt(resource, ['status', 'conditions'])];
  const seen = statuses
    .map((status) => valueAt(status, ['observedGeneration']))
    .filter((each) => typeof each === 'number');
  // Unpausing changes the resource's generation only if the pause field is in its spec.
  if (seen.length === 0 || operator?.pause?.path[0] !== 'spec') return 'silent';
  return Math.max(...seen) >= (resource?.metadata.generation ?? 0) ? 'has-looked' : 'awaited';
}

async function readReconcileState(run: Run, set: StatefulSet | undefined): Promise<ReconcileState> {
  const deployment = (await readDeployment(run.cluster, run.operation.paused?.deployment))?.object;
  if (deployment) return deployment.status?.readyReplicas ? 'silent' : 'awaited';
  return reconcileStateOf(set && (await readOwner(run.cluster, set)));
}

/** Some operators recreate a StatefulSet for reasons of their own, and leave its pods running. */
async function isHarmlessSuccessor(run: Run, set: StatefulSet | undefined): Promise<boolean> {
  if (!set) return false;
  const { plan, template } = run.operation;
  const changes = set.metadata.name === run.name && template?.stage === 'done' ? plan.template?.claims : undefined;
  const survivors = (await readPods(run, set)).filter(
    ({ metadata }) =>
      !metadata.deletionTimestamp && (metadata.creationTimestamp ?? '') < (set.metadata.creationTimestamp ?? ''),
  );
  return hasChanges(set, changes ?? []) && survivors.length >= ordinalsOf(set).length;
}

export interface Survival {
  /** The UIDs of the StatefulSets that were deleted. */
  goneUids: string[];
  /** The names of the StatefulSets whose pods were restarted or whose change was undone. */
  harmed: string[];
}

function sayUnconfirmed(run: Run, sign: ReconcileState, names: string[], seconds: number): void {
  if (sign === 'has-looked') return;
  const why =
    sign === 'silent' ? "doesn't report when it has reconciled" : `has not reconciled in ${PATIENCE_SECONDS}s`;
  const message = `Nothing happened to ${listOf(names)} for ${seconds}s after the unpause. The operator ${why}, so it may still change the StatefulSet.`;
  const raise = sign === 'silent' ? notice : warning;
  run.emit({ type: 'finding', finding: raise('owner-unconfirmed', message, '') });
}

/** Watches StatefulSets, given as names and UIDs, until their operator has had its chance to delete them. */
export function awaitSurvival(run: Run, uids: Record<string, string>): Promise<Survival> {
  const seconds = Math.max(WATCH_SECONDS.least, run.settings.settleSeconds ?? WATCH_SECONDS.usual);
  const names = Object.keys(uids);
  const began = performance.now();
  let unchangedSince = began;

  return run.until(undefined, async (): Promise<WaitResult<Survival>> => {
    const sets = await run.cluster.list(STATEFULSETS, { namespace: run.namespace });
    const going = names.filter((name) => named(sets, name)?.metadata.deletionTimestamp);
    if (going.length > 0) return waitFor(`${listOf(going)}, which the operator is deleting, to be gone`);

    const progress = Math.floor((performance.now() - began) / 1000);
    const missing = names.filter((name) => !named(sets, name));
    const isPatient = progress < PATIENCE_SECONDS;
    if (missing.length > 0 && isPatient)
      return { ...waitFor(`the operator to create ${listOf(missing)} again`), progress };
    const replaced = names.filter((name) => named(sets, name)?.metadata.uid !== uids[name]);
    const harmless = await Promise.all(replaced.map((name) => isHarmlessSuccessor(run, named(sets, name))));
    const harmed = replaced.filter((_, index) => !harmless[index]);
    const done = { goneUids: replaced.flatMap((name) => uids[name] ?? []), harmed };
    if (harmed.length > 0) return { done };

    const sign = await readReconcileState(run, named(sets, run.name));
    if (sign === 'awaited' && isPatient) unchangedSince = performance.now();
    if (performance.now() - unchangedSince < seconds * 1000) {
      return { ...waitFor(`the operator to leave ${listOf(names)} alone for ${seconds}s`), progress };
    }
    sayUnconfirmed(run, sign, names, seconds);
    return { done };
  });
}
