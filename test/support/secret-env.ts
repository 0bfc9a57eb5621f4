import type { Labels } from '../../src/model/objects.ts';
import type { World } from './world.ts';

/** Puts values in a Secret, as charts do, and returns the variables that read them. */
export async function secretEnv(world: World, stringData: Labels, secret = 'db') {
  await world.api.create(world.path('secrets'), { metadata: { name: secret }, stringData });
  return Object.keys(stringData).map((key) => ({ name: key, valueFrom: { secretKeyRef: { name: secret, key } } }));
}
