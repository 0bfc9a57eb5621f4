import { HOLD } from './marks.ts';
import type { KubeObject } from './objects.ts';

export function withHold({ metadata }: KubeObject): object | undefined {
  const finalizers = metadata.finalizers ?? [];
  return finalizers.includes(HOLD) || metadata.deletionTimestamp
    ? undefined
    : { metadata: { finalizers: [...finalizers, HOLD] } };
}

export function withoutFinalizers({ metadata }: KubeObject, ...unwanted: string[]): object | undefined {
  const finalizers = metadata.finalizers?.filter((finalizer) => !unwanted.includes(finalizer));
  return finalizers?.length === metadata.finalizers?.length ? undefined : { metadata: { finalizers } };
}
