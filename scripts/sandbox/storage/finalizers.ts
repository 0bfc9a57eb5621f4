import type { KubeObject } from '../../../src/model/objects.ts';
import { pathTo, tolerate } from '../api.ts';
import type { Context } from '../context.ts';

export const PROVISIONER_FINALIZER = 'external-provisioner.volume.kubernetes.io/finalizer';
export const ATTACHER_FINALIZER = 'external-attacher/disk-lab-test';

export const hasFinalizer = ({ metadata }: KubeObject, finalizer: string): boolean =>
  metadata.finalizers?.includes(finalizer) ?? false;

async function patch({ api }: Context, resource: string, object: KubeObject, change: object): Promise<void> {
  await api.patchStrategically(pathTo(resource, object), { metadata: change }).catch(tolerate(404));
}

export async function addFinalizer(
  context: Context,
  resource: string,
  object: KubeObject,
  name: string,
): Promise<void> {
  if (!hasFinalizer(object, name)) await patch(context, resource, object, { finalizers: [name] });
}

export async function removeFinalizer(
  context: Context,
  resource: string,
  object: KubeObject,
  name: string,
): Promise<void> {
  if (!hasFinalizer(object, name)) return;
  await patch(context, resource, object, { '$deleteFromPrimitiveList/finalizers': [name] });
}
