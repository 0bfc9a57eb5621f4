import { listAt, mergePatchOf, parseJson, valueAt, type FieldPath } from '../../model/json.ts';
import type { KubeObject } from '../../model/objects.ts';
import { PAUSED } from './marks.ts';

/** One field that stops an operator: its resource's pause switch, or its Deployment's replicas. */
export interface PauseSwitch {
  path: FieldPath;
  value: string | number | boolean;
  isOn(object: KubeObject): boolean;
}

export const SCALE_TO_ZERO: PauseSwitch = {
  path: ['spec', 'replicas'],
  value: 0,
  isOn: (deployment) => valueAt(deployment, ['spec', 'replicas']) === 0,
};

const MARK_PATH = ['metadata', 'annotations', PAUSED];

/** Several StatefulSets can hold one operator: `by` lists them. `was` is what to put back, or null for nothing. */
function markOf(object: KubeObject): { by: unknown[]; was: unknown } {
  const mark = parseJson(object.metadata.annotations?.[PAUSED]);
  return { by: listAt(mark, ['by']), was: valueAt(mark, ['was']) ?? null };
}

export const isPausedByUs = (object: KubeObject): boolean => markOf(object).by.length > 0;
export const isPausedFor = (object: KubeObject, holder: string): boolean => markOf(object).by.includes(holder);

/** Pauses and marks in one write. Nothing, if the user had paused it or we already have. */
export function pausePatch(object: KubeObject, pauseSwitch: PauseSwitch, holder: string): object | undefined {
  const { by, was } = markOf(object);
  const isOn = pauseSwitch.isOn(object);
  if (isOn && (by.length === 0 || by.includes(holder))) return undefined;
  const mark = { by: [...new Set([...by, holder])], was: isOn ? was : (valueAt(object, pauseSwitch.path) ?? null) };
  return mergePatchOf([
    { path: MARK_PATH, value: JSON.stringify(mark) },
    { path: pauseSwitch.path, value: pauseSwitch.value },
  ]);
}

/** The last holder puts back what was there, unless someone has already unpaused it. */
export function unpausePatch(object: KubeObject, pauseSwitch: PauseSwitch, holder: string): object | undefined {
  const { by, was } = markOf(object);
  if (!by.includes(holder)) return undefined;
  const others = by.filter((each) => each !== holder);
  if (others.length > 0) return mergePatchOf([{ path: MARK_PATH, value: JSON.stringify({ by: others, was }) }]);
  const restore = pauseSwitch.isOn(object) ? [{ path: pauseSwitch.path, value: was }] : [];
  return mergePatchOf([{ path: MARK_PATH, value: null }, ...restore]);
}
