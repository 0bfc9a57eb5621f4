import { inject, test as base, type TestContext } from 'vitest';
import { describeWorld } from './autopsy.ts';
import { openStage, type Stage } from './stage.ts';
import { World } from './world.ts';

export { expect } from 'vitest';
export { pathOf } from '../../scripts/sandbox/api.ts';
export { until } from '../../scripts/sandbox/until.ts';

export const onSandbox = !process.env.STS_TEST_KUBECONFIG;

type Context = Pick<TestContext, 'task' | 'skip'>;

async function play(stage: Stage, { task, skip }: Context, use: (world: World) => Promise<void>): Promise<void> {
  const world = await World.open(stage, (why) => skip(why));
  try {
    await use(world);
    if (task.result?.state === 'fail') console.error(await describeWorld(world));
    else if (task.mode !== 'skip' && task.result?.state !== 'skip' && !task.result?.pending) {
      await world.verify().catch(async (error) => {
        console.error(await describeWorld(world));
        throw error;
      });
    }
  } finally {
    await world.close();
  }
}

export const test = base.extend<{ world: World; ownCluster: World }>({
  /** A namespace of the shared cluster. */
  world: ({ task, skip }, use) => play(inject('stage'), { task, skip }, use),
  /** A world with a whole sandbox to itself, for what would disturb other tests: an API server restart, or `-A`. */
  ownCluster: async ({ task, skip }, use) => {
    if (!onSandbox) skip('needs the sandbox');
    const { stage, close } = await openStage(undefined, inject('stage'));
    await play(stage, { task, skip }, use).finally(close);
  },
});
