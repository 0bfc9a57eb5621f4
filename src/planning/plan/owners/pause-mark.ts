import { listAt, mergePatchOf, parseJson, valueAt, type FieldPath } from '../../../model/json.ts';
import type { KubeObject } from '../../../model/objects.ts';
import { PAUSED } from './marks.ts';

/** One field that stops an operator: its resource's pause switch, or its Deployment's replicas. */
export interface PauseSwitch {
  path: FieldPath;
  value: string | number | boolean;
  /** The pause field of newer versions of the operator, which is tried first. */
  successor?: { path: FieldPath; value: string; condition: string };
  isOn(object: KubeObject): boolean;
}

export const SCALE_TO_ZERO: PauseSwitch = {
  path: ['spec', 'replicas'],
  value: 0,
  isOn: (deployment) => valueAt(deployment, ['spec', 'replicas']) === 0,
};

const MARK_PATH = ['metadata', 'annotations', PAUSED];

/**
 * Reads our pause annotation. `by` lists the StatefulSets that need the operator paused. `was` is the value to restore,
 * or null if the field was unset.
 */
function markOf(object: KubeObject): { by: unknown[]; was: unknown; successorWas?: unknown } {
  const mark = parseJson(object.metadata.annotations?.[PAUSED]);
  return {
    by: listAt(mark, ['by']),
    was: valueAt(mark, ['was']) ?? null,
    successorWas: valueAt(mark, ['successorWas']),
  };
}

export const isPausedByUs = (object: KubeObject): boolean => markOf(object).by.length > 0;
export const isPausedFor = (object: KubeObject, holder: string): boolean => markOf(object).by.includes(holder);

/**
 * Whether the operator was paused by the user, or by us for another StatefulSet. The newer pause field (`successor`)
 * doesn't count, because the operator still starts pods under it.
 */
export function isStoppedByOthers(object: KubeObject, pauseSwitch: PauseSwitch, holder: string): boolean {
  const { path, value, successor } = pauseSwitch;
  const { by } = markOf(object);
  const isStopped = successor ? valueAt(object, path) === value : pauseSwitch.isOn(object);
  return isStopped && (by.length === 0 || by.some((each) => each !== holder));
}

/**
 * One patch that pauses the operator and records that in our annotation. Undefined if the user has paused it, or if it
 * is already paused for this StatefulSet.
 */
export function pausePatch(object: KubeObject, pauseSwitch: PauseSwitch, holder: string): object | undefined {
  const { by, ...saved } = markOf(object);
  const { path, value, successor } = pauseSwitch;
  const isOn = pauseSwitch.isOn(object);
  if (isOn && (by.length === 0 || by.includes(holder))) return undefined;
  const found = {
    was: valueAt(object, path) ?? null,
    successorWas: successor && (valueAt(object, successor.path) ?? null),
  };
  const mark = { by: [...new Set([...by, holder])], ...(isOn ? saved : found) };
  return mergePatchOf([
    { path: MARK_PATH, value: JSON.stringify(mark) },
    successor && mark.successorWas !== undefined ? successor : { path, value },
  ]);
}

/**
 * Removes this StatefulSet from our annotation. If it was the last, restores the original value, unless someone has
 * already unpaused the operator.
 */
export function unpausePatch(object: KubeObject, pauseSwitch: PauseSwitch, holder: string): object | undefined {
  const { by, was, successorWas } = markOf(object);
  if (!by.includes(holder)) return undefined;
  const others = by.filter((each) => each !== holder);
  if (others.length > 0)
    return mergePatchOf([{ path: MARK_PATH, value: JSON.stringify({ by: others, was, successorWas }) }]);
  const { path, successor } = pauseSwitch;
  // An annotation written by an older release has no `successorWas`. Then we didn't set that field, so leave it alone.
  const second = successor && successorWas !== undefined ? [{ path: successor.path, value: successorWas }] : [];
  const restore = pauseSwitch.isOn(object) ? [{ path, value: was }, ...second] : [];
  return mergePatchOf([{ path: MARK_PATH, value: null }, ...restore]);
}
