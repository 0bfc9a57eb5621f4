import { DEPLOYMENTS, STATEFULSETS } from '../../kube/kinds.ts';
import { readPods, readSet } from '../../kube/read.ts';
import { named, namesOf } from '../../model/cluster-state.ts';
import { warning } from '../../model/finding.ts';
import { listAt, mergePatchOf, valueAt } from '../../model/json.ts';
import { setKey } from '../../model/marks.ts';
import type { KubeObject, StatefulSet } from '../../model/objects.ts';
import { pauseCost } from '../../model/pause-cost.ts';
import { failedCheck, Problem } from '../../model/problem.ts';
import { listOf } from '../../model/wording.ts';
import { readOwner, type ReadOwner } from '../../planning/inventory/owners.ts';
import {
  pausedByOthersAmong,
  readDeployment,
  runningPodsOf,
  switchOf,
  type Pausable,
} from '../../planning/inventory/pausable.ts';
import { hasChanges, reversed } from '../../planning/plan/owners/change.ts';
import { pausedByOthers } from '../../planning/plan/owners/check-pause.ts';
import { resourceRefOf } from '../../planning/plan/owners/detect.ts';
import { operatorNeedOf, type OperatorNeed } from '../../planning/plan/owners/need.ts';
import { accepts, type NextStep } from '../../planning/plan/owners/next-step.ts';
import { isPausedFor, pausePatch, unpausePatch } from '../../planning/plan/owners/pause-mark.ts';
import { describeOwner } from '../../planning/plan/owners/resource.ts';
import { reasonToStayPaused } from '../../planning/plan/owners/unpause.ts';
import { PermanentFailure } from '../context/errors.ts';
import { DONE, waitFor, type Run } from '../context/run.ts';
import { ensureCoOwned, ensureNotCoOwned } from './co-owner.ts';
import { awaitSurvival } from './survival.ts';

const CONFIRM_MS = 10_000;

const holderOf = (run: Run): string => setKey(run.namespace, run.name);

async function ownerOf(run: Run): Promise<ReadOwner | undefined> {
  const set = await readSet(run);
  return set && readOwner(run.cluster, set);
}

/**
 * An operator that doesn't confirm the pause may be too old to know the newer pause field, so the older field is set
 * too.
 */
async function ensurePauseConfirmed(
  run: Run,
  { kind, object, pauseSwitch: { path, value, successor } }: Pausable,
): Promise<void> {
  if (!successor) return;
  const isUnconfirmed = (found: KubeObject): boolean =>
    isPausedFor(found, holderOf(run)) &&
    valueAt(found, path) !== value &&
    !listAt(found, ['status', 'conditions']).some(
      (each) => valueAt(each, ['type']) === successor.condition && valueAt(each, ['status']) === 'True',
    );
  const giveUpAt = performance.now() + Math.min(CONFIRM_MS, run.settings.timeoutSeconds * 500);
  await run.until(undefined, async () => {
    const found = await run.cluster.get(kind, object.metadata);
    return found && isUnconfirmed(found) && performance.now() < giveUpAt
      ? waitFor('the operator to confirm the pause')
      : DONE;
  });
  await run.update(kind, object.metadata, (found) =>
    isUnconfirmed(found) ? mergePatchOf([{ path, value }]) : undefined,
  );
}

async function pause(run: Run, target: Pausable): Promise<void> {
  const { kind, object, pauseSwitch, label } = target;
  await run.update(kind, object.metadata, (current) => pausePatch(current, pauseSwitch, holderOf(run)));
  await ensurePauseConfirmed(run, target);
  if (!pauseSwitch.isOn(object)) run.emit({ type: 'note', message: `${label} paused` });
}

async function record(run: Run, paused: NonNullable<Run['operation']['paused']>): Promise<void> {
  run.operation.paused = { ...run.operation.paused, ...paused };
  await run.save();
}

function unreadable(owner: ReadOwner): Problem {
  return new Problem(
    'failed',
    `The operator can't be paused or unpaused, because ${describeOwner(owner)} can't be read.`,
    {
      id: 'owner-pause',
      clusterSaid: owner.unreadable,
      fix: 'Ask for permission to get and patch that resource.',
    },
  );
}

async function ensureSwitchedOff(run: Run, { owner, need }: OperatorState): Promise<void> {
  if (!owner) return;
  const target = switchOf(owner);
  if (!target) throw unreadable(owner);
  if (!run.operation.paused?.owner) await record(run, { owner: true, neededFor: need?.neededFor });
  await pause(run, target);
}

async function ensureScaledDown(run: Run, key: string, need: OperatorNeed | undefined): Promise<void> {
  const recorded = run.operation.paused?.deployment;
  if (recorded && recorded !== key) {
    throw new Problem('usage', `This operation has paused Deployment ${recorded}, and can't pause ${key} as well.`);
  }
  const target = await readDeployment(run.cluster, key);
  if (!target) throw new Problem('failed', `There is no Deployment ${key} to pause.`, { id: 'owner-pause' });
  if (!recorded) await record(run, { deployment: key, neededFor: need?.neededFor });
  await pause(run, target);
  await run.until(undefined, async () => {
    const pods = namesOf(await runningPodsOf(run.cluster, target.object));
    return pods.length === 0 ? DONE : waitFor(`the operator to stop (${pods.join(', ')})`);
  });
}

/** The journal can be edited, so a Deployment that it names must also have our annotation. */
async function markedDeployment(run: Run): Promise<Pausable | undefined> {
  const target = await readDeployment(run.cluster, run.operation.paused?.deployment);
  return target && isPausedFor(target.object, holderOf(run)) ? target : undefined;
}

interface OperatorState {
  set?: StatefulSet;
  owner?: ReadOwner;
  /** The Deployment to scale to zero. */
  deployment?: string;
  /** Set if the operator must run while pods restart. */
  need?: OperatorNeed;
}

async function readOperatorState(run: Run): Promise<OperatorState> {
  const { settings, operation } = run;
  const set = await readSet(run);
  const owner = set && (await readOwner(run.cluster, set));
  const deployment = settings.pauseDeployment ?? ((await markedDeployment(run)) && operation.paused?.deployment);
  if (!set || !(owner ?? deployment) || accepts(settings, 'owner-needed')) return { set, owner, deployment };
  return { set, owner, deployment, need: operatorNeedOf(owner?.operator, set, await readPods(run, set)) };
}

/** Pauses the operator as the settings ask. What the user had paused is left alone. */
async function pauseAsAsked(run: Run, operated: OperatorState): Promise<void> {
  const { operation, settings } = run;
  // Once the work is done, don't pause an operator again that the user has unpaused by hand.
  if (operation.paused?.waitingIn === operation.id) return;
  if (settings.pauseOwner) await ensureSwitchedOff(run, operated);
  if (operated.deployment) await ensureScaledDown(run, operated.deployment, operated.need);
}

/** Called before PVCs are changed in place. The operator is left running if the pods need it. */
export async function ensurePausedUnlessNeeded(run: Run): Promise<void> {
  const operated = await readOperatorState(run);
  if (!operated.need) await pauseAsAsked(run, operated);
}

/** Called before the StatefulSet is replaced. For that, even an operator that the pods need is paused. */
export async function ensurePausedForTemplate(run: Run): Promise<void> {
  const operated = await readOperatorState(run);
  const isReplaced = operated.set && hasChanges(operated.set, run.operation.plan.template?.claims ?? []);
  const { toPause } = run.operation;
  if (toPause && !operated.deployment && !isReplaced && !accepts(run.settings, 'owner-updated')) {
    throw new Problem('failed', `The operator must be paused before ${run.name} is replaced.`, {
      id: 'owner-active',
      fix: `This operation began with --pause-deployment ${toPause}. Add that to the command below.`,
    });
  }
  if (!operated.need || !isReplaced) await pauseAsAsked(run, operated);
}

/**
 * Called before an eviction. Pauses the operator as requested, unless the pod needs it. In that case, throws if someone
 * else has paused it.
 */
export async function ensurePaused(run: Run): Promise<void> {
  const operated = await readOperatorState(run);
  const { set, owner, need, deployment } = operated;
  if (!set || !need) return pauseAsAsked(run, operated);
  const label = pausedByOthersAmong([switchOf(owner), await readDeployment(run.cluster, deployment)], holderOf(run));
  const refusal = label && pausedByOthers({ set, need }, label);
  if (refusal) throw failedCheck(refusal, refusal.message);
}

/** Whether we have paused an operator without which no pod may restart. */
export const isPausedButNeeded = async (run: Run): Promise<boolean> =>
  run.operation.paused !== undefined && (await readOperatorState(run)).need !== undefined;

/** The StatefulSet, and then the others that its operator makes from the same resource. */
async function siblingSetsOf(run: Run, owner: ReadOwner | undefined): Promise<StatefulSet[]> {
  const sets = await run.cluster.list(STATEFULSETS, { namespace: run.namespace });
  const set = named(sets, run.name);
  return set
    ? [set, ...sets.filter((other) => other !== set && owner && resourceRefOf(other)?.uid === owner.ref.uid)]
    : [];
}

function objection(run: Run, owner: ReadOwner | undefined, [set, ...siblings]: StatefulSet[]): NextStep | undefined {
  if (!set) return undefined;
  const { template, pin, undoes } = run.operation.plan;
  const planned = template?.claims ?? [];
  return reasonToStayPaused({
    address: run.address,
    set,
    // If the run was undone, the custom resource must have its original values.
    changes: hasChanges(set, planned) ? planned : reversed(planned),
    pin,
    owner,
    siblings,
    isConfirmed: accepts(run.settings, 'owner-updated'),
    isRollback: undoes !== undefined,
  });
}

/** True if the operator stays paused for another StatefulSet. */
async function unpause(run: Run, { kind, object, pauseSwitch, label }: Pausable): Promise<boolean> {
  const after = await run.update(kind, object.metadata, (current) => unpausePatch(current, pauseSwitch, holderOf(run)));
  const isHeld = after !== undefined && pauseSwitch.isOn(after);
  run.emit({ type: 'note', message: `${label} ${isHeld ? 'stays paused for another StatefulSet' : 'unpaused'}` });
  if (isHeld && kind === DEPLOYMENTS) {
    const message = `${label} will run again once another StatefulSet's operation ends, and ${run.name} won't be watched then.`;
    run.emit({
      type: 'finding',
      finding: warning(
        'owner-unconfirmed',
        message,
        'Before that, check that its custom resource matches the StatefulSet.',
      ),
    });
  }
  return isHeld;
}

const undoneByOperator = (harmed: string[]): PermanentFailure =>
  new PermanentFailure(
    `Once it was unpaused, the operator deleted ${listOf(harmed)}, and restarted its pods or undid the change.`,
    {
      id: 'owner-undid',
      data: 'The PVCs were not deleted with it.',
      fix: "The custom resource differs from the StatefulSet in a way that the checks didn't find. The operator's log should say how.",
    },
  );

/** Lets the operator run again, unless it would then undo the change or delete the StatefulSet. */
export async function ensureUnpaused(run: Run): Promise<{ waiting?: NextStep }> {
  const { paused } = run.operation;
  if (!paused) return {};
  const owner = await ownerOf(run);
  if (paused.owner && owner && !owner.resource) throw unreadable(owner);
  const targets = [switchOf(owner), await markedDeployment(run)]
    .filter((target) => target !== undefined)
    .filter(({ object }) => isPausedFor(object, holderOf(run)));

  if (targets.some(({ object, pauseSwitch }) => pauseSwitch.isOn(object))) {
    const family = await siblingSetsOf(run, owner);
    const waiting = objection(run, owner, family);
    if (waiting) return { waiting: { ...waiting, why: `${pauseCost(paused)} ${waiting.why}` } };
    paused.watched = Object.fromEntries(family.map(({ metadata }) => [metadata.name, metadata.uid ?? '']));
    await run.save();
    await ensureCoOwned(run, Object.values(paused.watched));
  }
  let isHeld = false;
  for (const target of targets) isHeld = (await unpause(run, target)) || isHeld;

  const { watched = {} } = paused;
  const survival = isHeld || Object.keys(watched).length === 0 ? undefined : await awaitSurvival(run, watched);
  if (paused.watched) await ensureNotCoOwned(run, survival?.goneUids);
  run.operation.paused = undefined;
  await run.save();
  if (survival?.harmed.length) throw undoneByOperator(survival.harmed);
  return {};
}
