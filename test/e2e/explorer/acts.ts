// What the user and outsiders may do next, whatever state the cluster is in.
import { tolerate } from '../../../scripts/sandbox/api.ts';
import type { World } from '../../support/world.ts';
import type { Dice } from './dice.ts';

export const PACE = '--settle 0s --timeout 60s';

const otherClass = async (world) =>
  (await world.set()).spec.volumeClaimTemplates[0].spec.storageClassName === 'fast' ? 'standard' : 'fast';

const move = (world, dice) =>
  `relocate db --replica ${dice.below(2)} --to-node ${dice.pick(world.ownNodes.toSorted())} --accept stacking --allow-copy`;

export type Command = (world: World, dice: Dice) => string | Promise<string>;

export const BEGINNINGS: Command[] = [
  async (world) => `migrate db --to-class ${await otherClass(world)} ${PACE}`,
  async (world) => `migrate db --to-class ${await otherClass(world)} ${PACE}`,
  async (world) => `migrate db --to-class ${await otherClass(world)} --prepare ${PACE}`,
  () => `resize db --size +16Mi ${PACE}`,
  () => `resize db --size 32Mi --allow-shrink ${PACE}`,
  (world, dice) => `${move(world, dice)} ${PACE}`,
  (world) =>
    `relocate db --to-node-selector ${world.selector('pool=new')} --pin --accept stacking --allow-copy ${PACE}`,
];

export const sequelsFor = (workload: string): Command[] => [
  () => `resume ${workload}`,
  () => `rollback ${workload} ${PACE}`,
  () => `abandon ${workload}`,
  () => `resize ${workload} --size +16Mi --claims-only ${PACE}`,
  () => `cleanup ${workload} --confirm ${workload}`,
];

async function deleteTemporary(world, resource) {
  for (const { metadata } of await world.api.list(`${world.path(resource)}?labelSelector=sts-storage/operation`)) {
    await world.api.delete(world.path(resource, metadata.name));
  }
}

export type Outsiders = Record<string, (world: World, dice: Dice) => Promise<unknown>>;

/** What can be done to an operation on any kind of workload. */
export function meddlersWith(workload: string): Outsiders {
  const journalOf = (world) => world.path('configmaps', `sts-storage-${workload.replace('/', '.')}`);
  const deletePods = (world) => {
    // One of them holds a Deployment.
    world.watcher.waive('hold-kept');
    return deleteTemporary(world, 'pods');
  };
  return {
    'deletes the movers': deletePods,
    'deletes the journal': (world) => world.api.delete(journalOf(world)),
    'spoils the journal': (world) =>
      world.api.patch(journalOf(world), { data: { 'journal.json': '{"spoilt' } }).catch(tolerate(404)),
    async 'deletes the staging claims'(world) {
      await deleteTemporary(world, 'persistentvolumeclaims');
      await deletePods(world);
    },
  };
}

export const OUTSIDERS: Outsiders = {
  'deletes a pod': (world, dice) => world.deletePod(`db-${dice.below(2)}`).catch(tolerate(404)),
  ...meddlersWith('db'),
  async 'strips the holds'(world) {
    for (const { metadata } of await world.pods()) {
      await world.api.patch(world.path('pods', metadata.name), { metadata: { finalizers: null } }).catch(tolerate(404));
    }
  },
  scales: (world, dice) =>
    world.api.patch(world.path('statefulsets', 'db'), { spec: { replicas: 2 + dice.below(2) } }).catch(tolerate(404)),
  'restarts every pod'(world, dice) {
    // The controller stops pods whatever we hold.
    world.watcher.waive('one-down');
    const template = { metadata: { annotations: { restart: String(dice.below(1e6)) } } };
    return world.api.patch(world.path('statefulsets', 'db'), { spec: { template } }).catch(tolerate(404));
  },
};
