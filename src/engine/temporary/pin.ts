import { isDeepStrictEqual } from 'node:util';
import { pinMarkedOn } from '../../journal/pin-mark.ts';
import { hasMoved } from '../../journal/progress.ts';
import type { PinRecord } from '../../journal/record.ts';
import { STATEFULSETS } from '../../kube/kinds.ts';
import { readPods, readSet, refOf, requireSet } from '../../kube/read.ts';
import { pluginCommand } from '../../model/command-line.ts';
import { PINNED } from '../../model/marks.ts';
import type { Pod, PodSpec, StatefulSet } from '../../model/objects.ts';
import type { PodPlacement } from '../../model/plan.ts';
import { revisionOf } from '../../model/pods.ts';
import { rolloutOf } from '../../model/rollout.ts';
import type { NextStep } from '../../planning/plan/owners/next-step.ts';
import { applyPin, FINISH_PIN } from '../../planning/plan/placement/pin.ts';
import { DONE, waitFor, type Run } from '../context/run.ts';

const ON_DELETE = { type: 'OnDelete' };

const specOf = (set: StatefulSet): PodSpec => set.spec.template.spec ?? { containers: [] };
export const placementOf = ({ affinity, nodeSelector, tolerations }: PodPlacement): PodPlacement =>
  JSON.parse(JSON.stringify({ affinity, nodeSelector, tolerations })) as PodPlacement;

/** The merge patch that turns one value into another. Removed keys are set to null. */
function difference(from: unknown, to: unknown): unknown {
  const isMap = (value: unknown): value is Record<string, unknown> =>
    typeof value === 'object' && value !== null && !Array.isArray(value);
  if (!isMap(from) || !isMap(to)) return to ?? null;
  return Object.fromEntries(Object.keys({ ...from, ...to }).map((key) => [key, difference(from[key], to[key])]));
}

/** Changes the pod template under OnDelete, so that the controller rolls nothing, and waits until it has seen it. */
async function writePlacement(run: Run, pin: PinRecord, wanted: (spec: PodSpec) => PodPlacement): Promise<void> {
  await run.update(STATEFULSETS, refOf(run, run.name), (set) => {
    const [from, to] = [placementOf(specOf(set)), placementOf(wanted(specOf(set)))];
    if (isDeepStrictEqual(from, to) && set.spec.updateStrategy?.type === ON_DELETE.type) return undefined;
    const updateStrategy = difference(set.spec.updateStrategy, ON_DELETE);
    const metadata = { annotations: { [PINNED]: JSON.stringify(pin) } };
    return { metadata, spec: { updateStrategy, template: { spec: difference(from, to) } } };
  });
  await run.until(undefined, async () => {
    const set = await readSet(run);
    const isSeen = !set || (set.status?.observedGeneration ?? 0) >= (set.metadata.generation ?? 0);
    return isSeen ? DONE : waitFor('the controller to see the new pod template');
  });
}

export async function ensurePinned(run: Run): Promise<void> {
  const { operation } = run;
  const { pin } = operation.plan;
  if (!pin || operation.pin?.stage === 'done') return;
  const set = await requireSet(run);
  const { updateStrategy } = pinMarkedOn(set) ?? set.spec;
  const before = operation.pin ?? { updateStrategy, placement: placementOf(specOf(set)) };
  operation.pin = { ...before, stage: 'pinned' };
  await run.save();
  await writePlacement(run, operation.pin, (spec) => pin.restore ?? applyPin(spec, pin));
}

/**
 * Undoes the pin, so that a pod that returns to its old disk can be scheduled there. Tolerations stay while a moved
 * replica needs them.
 */
export async function ensureUnpinned(run: Run): Promise<void> {
  const { pin, replicas } = run.operation;
  if (!pin || pin.stage === 'done') return;
  pin.stage = 'unpinned';
  await run.save();
  // If the plan has no pin, an earlier operation set it, and we don't know which replicas have moved.
  const someHaveMoved = !run.operation.plan.pin || Object.values(replicas).some(hasMoved);
  await writePlacement(run, pin, ({ tolerations }) =>
    someHaveMoved ? { ...pin.placement, tolerations } : pin.placement,
  );
}

/** Puts the update strategy back if every pod matches the template. Otherwise says why not. */
export async function restoreStrategy(run: Run): Promise<string | undefined> {
  const { pin } = run.operation;
  const set = pin && pin.stage !== 'done' ? await readSet(run) : undefined;
  if (!pin || !set) return undefined;
  const mismatch = rolloutOf(set, await readPods(run, set));
  if (mismatch) return mismatch;
  await run.update(STATEFULSETS, set.metadata, ({ metadata, spec }) =>
    isDeepStrictEqual(spec.updateStrategy, pin.updateStrategy) && !metadata.annotations?.[PINNED]
      ? undefined
      : {
          metadata: { annotations: { [PINNED]: null } },
          spec: { updateStrategy: difference(spec.updateStrategy, pin.updateStrategy) },
        },
  );
  return undefined;
}

/**
 * Undoes the pin if no pod runs with it. Otherwise the pin stays, and the update strategy stays OnDelete until all pods
 * have it.
 */
export async function revertPin(run: Run): Promise<NextStep | undefined> {
  const { operation } = run;
  if (!operation.pin || operation.pin.stage === 'done') return undefined;
  const set = operation.pin.stage === 'pinned' ? await readSet(run) : undefined;
  const hasTaken = (pod: Pod): boolean => revisionOf(pod) === set?.status?.updateRevision;
  const isTaken =
    Object.values(operation.replicas).some(hasMoved) ||
    (set && pinMarkedOn(set) && (await readPods(run, set)).some(hasTaken));
  if (!isTaken) await ensureUnpinned(run);
  const mismatch = await restoreStrategy(run);
  if (mismatch) {
    const why = `The update strategy stays OnDelete, since ${mismatch}.`;
    const danger = "Don't delete those pods: the pod template may exclude every node that can attach their volumes.";
    const command = pluginCommand(run.address, 'relocate', run.name, ...FINISH_PIN);
    return { why: `${why} ${danger} To move them to nodes that the pod template allows`, command };
  }
  operation.pin = isTaken ? { ...operation.pin, stage: 'done' } : undefined;
  return undefined;
}
