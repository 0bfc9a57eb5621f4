import { DEPLOYMENTS, STATEFULSETS } from '../cluster/kinds.ts';
import { readOwner, type ReadOwner } from '../inventory/owners.ts';
import { readDeployment, runningPodsOf, switchOf, type Pausable } from '../inventory/pausable.ts';
import { readSet } from '../inventory/read.ts';
import { setKey } from '../model/marks.ts';
import type { StatefulSet } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import { named, namesOf } from '../model/snapshot.ts';
import { listOf } from '../model/wording.ts';
import { accepts, warning, type NextStep } from '../plan/owners/catalog.ts';
import { hasChanges, reversed } from '../plan/owners/change.ts';
import { resourceRefOf } from '../plan/owners/detect.ts';
import { isPausedFor, pausePatch, unpausePatch } from '../plan/owners/pause-mark.ts';
import { describeOwner } from '../plan/owners/resource.ts';
import { reasonToStayPaused } from '../plan/owners/unpause.ts';
import { DONE, waitFor, type Run } from '../run/run.ts';
import { DeadEnd } from '../run/setbacks.ts';
import { ensureCoOwned, ensureNotCoOwned } from './co-owner.ts';
import { awaitSurvival } from './survival.ts';

const holderOf = (run: Run): string => setKey(run.namespace, run.name);

async function ownerOf(run: Run): Promise<ReadOwner | undefined> {
  const set = await readSet(run);
  return set && readOwner(run.cluster, set);
}

async function pause(run: Run, { kind, object, pauseSwitch, label }: Pausable): Promise<void> {
  await run.update(kind, object.metadata, (current) => pausePatch(current, pauseSwitch, holderOf(run)));
  if (!pauseSwitch.isOn(object)) run.emit({ type: 'note', message: `${label} paused` });
}

async function record(run: Run, paused: NonNullable<Run['operation']['paused']>): Promise<void> {
  run.operation.paused = { ...run.operation.paused, ...paused };
  await run.save();
}

function unreadable(owner: ReadOwner): Problem {
  return new Problem('failed', `The pause switch of ${describeOwner(owner)} is out of reach.`, {
    id: 'owner-pause',
    clusterSaid: owner.unreadable,
    fix: 'Get the rights to get and patch that resource.',
  });
}

async function ensureSwitchedOff(run: Run): Promise<void> {
  const owner = await ownerOf(run);
  if (!owner) return;
  const target = switchOf(owner);
  if (!target) throw unreadable(owner);
  if (!run.operation.paused?.owner) await record(run, { owner: true });
  await pause(run, target);
}

async function ensureScaledDown(run: Run, key: string): Promise<void> {
  const recorded = run.operation.paused?.deployment;
  if (recorded && recorded !== key) {
    throw new Problem('usage', `This operation has paused Deployment ${recorded}, and can't pause ${key} as well.`);
  }
  const target = await readDeployment(run.cluster, key);
  if (!target) throw new Problem('failed', `There is no Deployment ${key} to pause.`, { id: 'owner-pause' });
  if (!recorded) await record(run, { deployment: key });
  await pause(run, target);
  await run.until(undefined, async () => {
    const pods = namesOf(await runningPodsOf(run.cluster, target.object));
    return pods.length === 0 ? DONE : waitFor(`the operator to stop (${pods.join(', ')})`);
  });
}

/** The journal is untrusted: a Deployment that only it names must carry our mark. */
async function markedDeployment(run: Run): Promise<Pausable | undefined> {
  const target = await readDeployment(run.cluster, run.operation.paused?.deployment);
  return target && isPausedFor(target.object, holderOf(run)) ? target : undefined;
}

/** Pauses the operator as the settings ask. What the user had paused is left alone. */
export async function ensurePaused(run: Run): Promise<void> {
  const { operation, settings } = run;
  // With the work done, a user who has unpaused by hand has the last word.
  if (operation.paused?.waitingIn === operation.id) return;
  if (settings.pauseOwner) await ensureSwitchedOff(run);
  const key = settings.pauseDeployment ?? ((await markedDeployment(run)) && operation.paused?.deployment);
  if (key) await ensureScaledDown(run, key);
}

/** The StatefulSet, and then the others that its operator makes from the same resource. */
async function familyOf(run: Run, owner: ReadOwner | undefined): Promise<StatefulSet[]> {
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
    // After a run that was undone, the resource must be as it was.
    changes: hasChanges(set, planned) ? planned : reversed(planned),
    pin,
    owner,
    siblings,
    vouched: accepts(run.settings, 'owner-updated'),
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
      finding: warning('owner-unconfirmed', message, 'Check its resource once more before that.'),
    });
  }
  return isHeld;
}

const undoneByOperator = (harmed: string[]): DeadEnd =>
  new DeadEnd(
    `Once it was unpaused, the operator deleted ${listOf(harmed)}, and restarted its pods or undid the change.`,
    {
      id: 'owner-undid',
      data: 'The claims were kept from going with it.',
      fix: "Its resource differs from the StatefulSet in a way that we didn't see. The operator's log should say how.",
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
    const family = await familyOf(run, owner);
    const waiting = objection(run, owner, family);
    if (waiting) return { waiting };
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
