// What a walk is about: one of each kind of workload.
import { tolerate } from '../../../scripts/sandbox/api.ts';
import type { World } from '../../support/world.ts';
import { BEGINNINGS, meddlersWith, OUTSIDERS, PACE, sequelsFor, type Command, type Outsiders } from './acts.ts';
import type { Dice } from './dice.ts';
import { renames } from './renames.ts';

export interface Walk {
  workload: string;
  given(world: World, nodes: Record<string, string>, dice: Dice): Promise<unknown>;
  beginnings: Command[];
  sequels: Command[];
  outsiders: Outsiders;
  /** For renames: the second name, how many writes a command makes, and the check that follows the data between the names. */
  otherName?: string;
  mostWrites?: number;
  expectIntact?(world: World): Promise<void>;
}

function commandsFor(workload: string, claim: string): Pick<Walk, 'workload' | 'beginnings' | 'sequels'> {
  const migrate = async (world) =>
    `migrate ${workload} --to-class ${(await world.claim(claim)).spec.storageClassName === 'fast' ? 'standard' : 'fast'} ${PACE}`;
  const beginnings: Command[] = [
    migrate,
    migrate,
    async (world) => `${await migrate(world)} --prepare`,
    () => `resize ${workload} --size +16Mi ${PACE}`,
    (world, dice) => `relocate ${workload} --to-node ${dice.pick(world.ownNodes.toSorted())} --allow-copy ${PACE}`,
  ];
  return { workload, beginnings, sequels: sequelsFor(workload) };
}

const statefulSet: Walk = {
  workload: 'db',
  given: (world, { a1, a2 }, dice) => world.statefulSet({ on: [a1, a2], parallel: dice.below(2) > 0 }),
  beginnings: BEGINNINGS,
  sequels: sequelsFor('db'),
  outsiders: OUTSIDERS,
};

const deployment: Walk = {
  ...commandsFor('deployment/web', 'data-web'),
  given: (world, { a1 }) => world.deployment({ on: a1 }),
  outsiders: {
    ...meddlersWith('deployment/web'),
    async 'strips the holds'(world) {
      for (const { metadata } of await world.pods('deployment/web'))
        await world.api
          .patch(world.path('pods', metadata.name), { metadata: { finalizers: null } })
          .catch(tolerate(404));
    },
    'starts a rollout'(world, dice) {
      const template = { metadata: { annotations: { restart: String(dice.below(1e6)) } } };
      return world.api.patch(world.path('deployments', 'web'), { spec: { template } });
    },
  },
};

const unusedClaim: Walk = {
  ...commandsFor('pvc/files', 'files'),
  given: (world, { a1 }) => world.unusedClaim('files', { on: a1 }),
  outsiders: meddlersWith('pvc/files'),
};

/** The walks take these in turn. */
export const WALKS = [statefulSet, renames, deployment, unusedClaim, statefulSet];
