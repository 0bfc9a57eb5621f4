import { pauseCost } from '../model/pause-cost.ts';
import type { Operation } from './record.ts';

/** A sentence for each kind of temporary change, if the journal says that it may not have been reverted yet. */
const DESCRIPTIONS = {
  cordon: ({ cordons }: Operation) => cordons && 'Nodes may still be cordoned.',
  guard: ({ guards }: Operation) => guards && "Autoscalers can't remove the replicas' nodes until the operation ends.",
  pin: ({ pin }: Operation) =>
    pin && pin.stage !== 'done' && "The StatefulSet's update strategy stays OnDelete until the operation ends.",
  onDelete: ({ onDelete, template }: Operation) =>
    onDelete &&
    template &&
    "The StatefulSet's update strategy stays OnDelete until the operation ends. Until then, a pod that is deleted may not start again before you run resume.",
  pause: ({ paused }: Operation) =>
    paused &&
    (paused.watched
      ? 'The operator may be running again, but it has not been checked yet that it leaves the StatefulSet in place.'
      : `The operator stays paused. ${pauseCost(paused)}`),
};

export type TemporaryKind = keyof typeof DESCRIPTIONS;

export const unrevertedChanges = (operation: Operation): string[] =>
  Object.values(DESCRIPTIONS).flatMap((describe) => describe(operation) || []);

/**
 * Adds the unreverted temporary changes to `text`. A paused operator comes first, since it may affect the application
 * now.
 */
export function withUnrevertedChanges(operation: Operation, text: string): string {
  const { pause, ...others } = DESCRIPTIONS;
  return [pause(operation), text, ...Object.values(others).map((describe) => describe(operation))]
    .filter(Boolean)
    .join(' ');
}
