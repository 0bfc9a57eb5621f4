import fs from 'node:fs';
import { expect } from 'vitest';
import { pathOf } from '../../scripts/sandbox/api.ts';
import { until } from '../../scripts/sandbox/until.ts';
import type { Node, Volume } from '../../src/model/objects.ts';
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

export const share = (world: World, folder: string) => ({
  nfs: { server: 'nfs.example.test', path: `/${world.namespace}/${folder}` },
});

/** A hand-made volume, once a claim could have it. Returns its name. */
export async function freeVolume(
  world: World,
  { labels, ...options }: Parameters<World['handMadeVolume']>[0] & { labels?: Record<string, string> },
): Promise<string> {
  const name = await world.handMadeVolume(options);
  if (labels) await world.api.patch(pathOf('persistentvolumes', undefined, name), { metadata: { labels } });
  await until(`${name} to be free`, async () => (await volumeCalled(world, name)).status?.phase === 'Available');
  return name;
}

/** Replicas on local disks, and a spare node. The node of db-1 is then deleted, and its next pod stays Pending. */
export async function loseNode(world: World, replicas = 3) {
  const zone = { zone: 'zone-a' };
  const nodes = await world.nodes({ a0: zone, a1: zone, a2: zone, spare: zone });
  await world.statefulSet({ on: [nodes.a0, nodes.a1, nodes.a2].slice(0, replicas), class: 'local', parallel: true });
  const { metadata } = await world.volume('data-db-1');
  const { uid } = (await world.pod('db-1')).metadata;
  world.watcher.excused.add(uid ?? '');
  const { labels } = (await world.api.get<Node>(pathOf('nodes', undefined, nodes.a1))).metadata;
  await world.api.delete(pathOf('nodes', undefined, nodes.a1));
  world.ownNodes.splice(world.ownNodes.indexOf(nodes.a1), 1);
  await world.api.delete(world.path('pods', 'db-1'), { gracePeriodSeconds: 0 });
  await until('db-1 to be unschedulable', () =>
    world.watcher.pods
      .get(`${world.namespace}/db-1`)
      ?.status?.conditions?.some(({ reason }) => reason === 'Unschedulable'),
  );
  world.watcher.waive('writes-kept');
  return { spare: nodes.spare, lost: metadata.name, node: { metadata: { name: nodes.a1, labels } } };
}

const filesIn = (folder: string): string[] =>
  fs.existsSync(folder) ? fs.readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [];

/** It is free, empty, and as its administrator made it. */
export async function expectGivenBack(world: World, name: string, policy = 'Retain'): Promise<void> {
  await until(`${name} to be free`, async () => (await volumeCalled(world, name)).status?.phase === 'Available');
  const volume = await volumeCalled(world, name);
  const marks = Object.keys({ ...volume.metadata.labels, ...volume.metadata.annotations });
  expect([volume.spec.claimRef, volume.spec.persistentVolumeReclaimPolicy]).toEqual([undefined, policy]);
  expect(marks.filter((key) => key.startsWith('sts-storage/'))).toEqual([]);
  const place = await world.files(volume);
  if (volume.spec.volumeMode === 'Block') expect(fs.readFileSync(place).some(Boolean)).toBe(false);
  else expect(filesIn(place).filter((name) => name !== 'lost+found')).toEqual([]);
}
