import { pathOf } from '../../scripts/sandbox/api.ts';
import { until } from '../../scripts/sandbox/until.ts';
import type { Volume } from '../../src/model/objects.ts';
import type { World } from './world.ts';

export const volumeCalled = (world: World, name: string): Promise<Volume> =>
  world.api.get(pathOf('persistentvolumes', undefined, name));

/** The class of `world.handMadeVolume`, which provisions nothing. Returns its name. */
export async function handMadeClass(world: World): Promise<string> {
  await world.createGlobal('storageclasses', {
    metadata: { name: world.namespace },
    provisioner: 'kubernetes.io/no-provisioner',
    volumeBindingMode: 'WaitForFirstConsumer',
  });
  return world.namespace;
}

export async function claimOn(world: World, name: string, volumeName: string): Promise<void> {
  const { accessModes, capacity, storageClassName } = (await volumeCalled(world, volumeName)).spec;
  const spec = { volumeName, accessModes, storageClassName, resources: { requests: capacity } };
  await world.api.create(world.path('persistentvolumeclaims'), { metadata: { name }, spec });
  await until(`${name} to be bound`, async () => (await world.claim(name)).status?.phase === 'Bound');
}

/** Deletes a volume's claim, if it is named, and offers the volume to the next one with its files still on it. */
export async function release(world: World, claim: string | undefined, volume: string): Promise<void> {
  const phase = (wanted: string) =>
    until(`${volume} to be ${wanted}`, async () => (await volumeCalled(world, volume)).status?.phase === wanted);
  if (claim) await world.api.delete(world.path('persistentvolumeclaims', claim));
  await phase('Released');
  await world.api.patch(pathOf('persistentvolumes', undefined, volume), { spec: { claimRef: null } });
  await phase('Available');
}
