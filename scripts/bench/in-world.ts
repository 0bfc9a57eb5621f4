import type { Result } from '../../test/support/program.ts';
import type { Stage } from '../../test/support/stage.ts';
import { World } from '../../test/support/world.ts';

export const AGREED = '--yes --settle 0s -o json';

export async function inWorld<T>(stage: Stage, story: (world: World) => Promise<T>): Promise<T> {
  const world = await World.open(stage);
  return story(world).finally(() => world.close());
}

export function succeeded(result: Result): Result {
  if (result.code !== 0) throw new Error(result.output);
  return result;
}
