import { pluginCommand } from './command-line.ts';
import { HOLD, HOLD_NOTE } from './marks.ts';
import type { KubeObject } from './objects.ts';

/**
 * The annotation that explains a hold. Its lines are short, because `kubectl describe pod` cuts long ones. The commands
 * have no `--context`, because the reader's context may have another name.
 */
export function holdNote({ namespace, name }: { namespace: string; name: string }): string {
  const command = (verb: string): string => pluginCommand({ namespace, connectionFlags: [] }, verb, name);
  return [
    'kubectl sts-storage keeps this pod from being replaced while it works on this replica.',
    "Don't remove the finalizer. To see whether a run is still going on:",
    command('status'),
    'If none is, this brings the replica back:',
    command('resume'),
  ].join('\n');
}

/** The patch that adds the hold finalizer, and `note` as an annotation. Undefined if it isn't needed or possible. */
export function withHold({ metadata }: KubeObject, note?: string): object | undefined {
  const finalizers = metadata.finalizers ?? [];
  return finalizers.includes(HOLD) || metadata.deletionTimestamp
    ? undefined
    : { metadata: { finalizers: [...finalizers, HOLD], ...(note && { annotations: { [HOLD_NOTE]: note } }) } };
}

/** The patch that removes finalizers. Removing the hold also removes its annotation, even if the finalizer is gone. */
export function withoutFinalizers({ metadata }: KubeObject, ...unwanted: string[]): object | undefined {
  const finalizers = metadata.finalizers?.filter((finalizer) => !unwanted.includes(finalizer));
  if (unwanted.includes(HOLD) && metadata.annotations?.[HOLD_NOTE] !== undefined)
    return { metadata: { finalizers, annotations: { [HOLD_NOTE]: null } } };
  return finalizers?.length === metadata.finalizers?.length ? undefined : { metadata: { finalizers } };
}
