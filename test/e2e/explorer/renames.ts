// A walk of renames between `db` and `store`. Any command may be given either name.
import { tolerate } from '../../../scripts/sandbox/api.ts';
import { Renaming } from '../../support/renaming.ts';
import type { World } from '../../support/world.ts';
import { meddlersWith, sequelsFor } from './acts.ts';
import type { Walk } from './walks.ts';

const NAMES = ['db', 'store'];
const renamings = new WeakMap<World, Renaming>();

const isRenamed = async (world) => (await renamings.get(world).serving()) === 'to';

async function renameAgain(world) {
  const [old, next] = (await isRenamed(world)) ? NAMES.toReversed() : NAMES;
  return `rename ${old} ${next} --confirm ${old} --timeout 60s`;
}

const eitherName = (act: string) => (world, dice) => meddlersWith(dice.pick(NAMES))[act](world, dice);

export const renames: Walk = {
  workload: 'db',
  otherName: 'store',
  mostWrites: 22,
  async given(world, _, dice) {
    const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' } };
    await world.statefulSet({ replicas: 2, parallel: dice.below(2) > 0, spec });
    renamings.set(world, new Renaming({ world, name: 'db' }, { world, name: 'store' }));
  },
  beginnings: [renameAgain],
  sequels: NAMES.flatMap(sequelsFor),
  outsiders: {
    'deletes a journal': eitherName('deletes the journal'),
    'spoils a journal': eitherName('spoils the journal'),
    'deploys a name again': (world, dice) =>
      world.api.patch(world.path('statefulsets', dice.pick(NAMES)), { spec: { replicas: 2 } }).catch(tolerate(404)),
  },
  expectIntact: (world) => renamings.get(world).expectIntact(),
};
