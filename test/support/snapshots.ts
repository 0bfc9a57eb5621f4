import { pathTo } from '../../scripts/sandbox/api.ts';
import { DRIVER } from '../../scripts/sandbox/layout.ts';
import type { Snapshot, SnapshotParameters } from '../../scripts/sandbox/storage/snapshots/api.ts';
import type { Scenery } from './scenery.ts';

export const AT_SNAPSHOT = /^POST \S+\/volumesnapshots\b/;

export const snapshotsIn = (world: Scenery): Promise<Snapshot[]> => world.api.list(world.path('volumesnapshots'));

export const deleteSnapshot = (world: Scenery, snapshot: Snapshot): Promise<void> =>
  world.api.delete(pathTo('volumesnapshots', snapshot));

/** A snapshot class of this test's own. Returns its name. */
export async function snapshotClass(
  world: Scenery,
  parameters: SnapshotParameters,
  fields: object = {},
): Promise<string> {
  const name = `${world.namespace}-snapshots`;
  const apiVersion = 'snapshot.storage.k8s.io/v1';
  const usual = { apiVersion, kind: 'VolumeSnapshotClass', driver: DRIVER, deletionPolicy: 'Delete' };
  await world.createGlobal('volumesnapshotclasses', { metadata: { name }, ...usual, parameters, ...fields });
  return name;
}
