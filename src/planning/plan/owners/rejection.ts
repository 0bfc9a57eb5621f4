import { listAt, valueAt } from '../../../model/json.ts';
import type { CustomObject, KubeObject } from '../../../model/objects.ts';

/** A deploy that the API server rejected because it changes immutable fields. */
export interface Rejection {
  /** Such as `StatefulSet db`. */
  objects: string[];
  at?: string;
}

const SUBJECT = /(\w+)(?:\.[\w.]+)? \\?"([^"\\]+)\\?" is (?:invalid|forbidden): /g;

/** The API server's words for each kind. Newer versions name the StatefulSet's field. */
const IMMUTABLE: Record<string, RegExp> = {
  StatefulSet: /updates to statefulset spec|field is immutable/,
  PersistentVolumeClaim: /spec is immutable|can not be less than|only dynamically provisioned pvc can be resized/,
};

export const labelOf = ({ kind, metadata }: KubeObject): string => `${kind} ${metadata.name}`;

/** The objects that an error message rejects for their immutable fields. Helm, Argo CD and Flux all quote the API server. */
export function rejectedIn(message: string): string[] {
  const subjects = [...message.matchAll(SUBJECT)];
  return subjects.flatMap(({ 1: word = '', 2: name, index }, position) => {
    const kind = word === 'persistentvolumeclaims' ? 'PersistentVolumeClaim' : word;
    const cause = message.slice(index, subjects[position + 1]?.index);
    return Object.hasOwn(IMMUTABLE, kind) && IMMUTABLE[kind]?.test(cause) ? `${kind} ${name}` : [];
  });
}

const textAt = (document: unknown, ...path: string[]): string => String(valueAt(document, path) ?? '');

/** The result of a failed sync stays after its commit is reverted, so only objects that are still OutOfSync count. */
function argoRejection(application: CustomObject, namespace: string): Rejection {
  const operation = valueAt(application, ['status', 'operationState']);
  const outOfSync = listAt(application, ['status', 'resources'])
    .filter((each) => textAt(each, 'namespace') === namespace && textAt(each, 'status') === 'OutOfSync')
    .map((each) => `${textAt(each, 'kind')} ${textAt(each, 'name')}`);
  // While it waits to retry, only the operation itself has the message.
  const messages = [operation, ...listAt(operation, ['syncResult', 'resources'])].map((each) =>
    textAt(each, 'message'),
  );
  return {
    objects: messages.flatMap(rejectedIn).filter((label) => outOfSync.includes(label)),
    at: textAt(operation, 'finishedAt') || textAt(operation, 'startedAt'),
  };
}

/** After a HelmRelease's automatic rollback, the error is in its Released condition, and no longer in Ready. */
function fluxRejection(syncer: CustomObject): Rejection {
  const failed = listAt(syncer, ['status', 'conditions']).find(
    (each) => textAt(each, 'status') === 'False' && rejectedIn(textAt(each, 'message')).length > 0,
  );
  return { objects: rejectedIn(textAt(failed, 'message')), at: textAt(failed, 'lastTransitionTime') };
}

/** Undefined unless the latest sync of this Application, Kustomization or HelmRelease failed on immutable fields. */
export function rejectionOf(syncer: CustomObject, namespace: string): Rejection | undefined {
  const { objects, at } = syncer.kind === 'Application' ? argoRejection(syncer, namespace) : fluxRejection(syncer);
  return objects.length > 0 ? { objects: [...new Set(objects)], at: at || undefined } : undefined;
}

/**
 * The rejection that shows that the source has changed, so that nothing will put the old StatefulSet back. A
 * Kustomization stops at the first object that is rejected, and applies none until that one matches.
 */
export function rejectionBlocking(syncer: CustomObject, set: KubeObject): Rejection | undefined {
  const rejection = rejectionOf(syncer, set.metadata.namespace ?? '');
  return syncer.kind === 'Kustomization' || rejection?.objects.includes(labelOf(set)) ? rejection : undefined;
}
