import { expect } from 'vitest';
import { expectClaimNamed, neighbourOf, Renaming } from '../../support/renaming.ts';
import { succeeds, volumeNameOf } from '../../support/shorthand.ts';
import type { World } from '../../support/world.ts';
import type { Scenario } from './scenarios.ts';

const YES = '--yes --timeout 3m';
const OWNING = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' } };

const renamings = new WeakMap<World, Renaming>();
const replacedVolumes = new WeakMap<World, string>();

/** The same command finishes it, because a kill may come before the journal is written. */
const renaming = (given: (world: World) => Promise<[Renaming, string]>): Scenario => ({
  async given(world) {
    const [names, command] = await given(world);
    renamings.set(world, names);
    return `${command} ${YES}`;
  },
  isRunAgain: true,
  renaming: (world) => renamings.get(world),
  done: (world) => renamings.get(world).expectAtRest('to'),
  undone: (world) => renamings.get(world).expectAtRest('from'),
});

const toStore = renaming(async (world) => {
  await world.statefulSet({ replicas: 2, parallel: true, spec: OWNING });
  return [new Renaming({ world, name: 'db' }, { world, name: 'store' }), 'rename db store --confirm db'];
});

const toNamespace = renaming(async (world) => {
  const [there] = await Promise.all([neighbourOf(world), world.statefulSet({ replicas: 1 })]);
  const names = new Renaming({ world, name: 'db' }, { world: there, name: 'db' });
  return [names, `rename db --to-namespace ${there.namespace} --confirm db`];
});

const intoSet = renaming(async (world) => {
  await Promise.all([world.deployment(), world.statefulSet({ replicas: 1, spec: OWNING })]);
  replacedVolumes.set(world, await volumeNameOf(world, 'data-db-0'));
  const names = new Renaming({ world, name: 'deployment/web' }, { world, name: 'db' });
  return [names, 'rename deployment/web db --accept replaces-data --confirm deployment/web'];
});

const replacing: Scenario = {
  ...intoSet,
  workload: 'deployment/web',
  async done(world) {
    await intoSet.done(world);
    const replaced = (await world.volumes()).find(({ metadata }) => metadata.name === replacedVolumes.get(world));
    expect(replaced.spec.persistentVolumeReclaimPolicy).toBe('Retain');
  },
  async undone(world) {
    await intoSet.undone(world);
    expect(await volumeNameOf(world, 'data-db-0')).toBe(replacedVolumes.get(world));
  },
};

export const RENAMES: Record<string, Scenario> = {
  rename: toStore,
  'rename-detached': { ...toNamespace, isDetached: true },
  'rename-replacing': replacing,
  'rename-rollback': {
    ...replacing,
    async given(world) {
      await succeeds(world, await replacing.given(world));
      return `rollback db ${YES}`;
    },
    done: replacing.undone,
    undone: undefined,
  },
  'rename-namespace': toNamespace,
  'rename-pvc': {
    workload: 'pvc/files',
    isRunAgain: true,
    async given(world) {
      await world.unusedClaim();
      return `rename pvc/files archive --confirm pvc/files ${YES}`;
    },
    // No pod serves, so there is no watchdog, and the unattended sweep has no points.
    renaming: (world) => ({
      serving: async () => undefined,
      expectIntact: () => expectClaimNamed(world),
      expectAtRest: () => expectClaimNamed(world),
    }),
    done: (world) => expectClaimNamed(world, 'archive'),
    undone: (world) => expectClaimNamed(world, 'files'),
  },
};
