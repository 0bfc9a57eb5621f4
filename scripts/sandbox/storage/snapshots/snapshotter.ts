import { isDeepStrictEqual } from 'node:util';
import { bytesOf } from '../../../../src/model/quantity.ts';
import { pathOf, pathTo, tolerate } from '../../api.ts';
import type { Context } from '../../context.ts';
import { DRIVER } from '../../layout.ts';
import { DriverError, failureOf } from '../driver-error.ts';
import { retryQueue, type Attempt } from '../retry-queue.ts';
import { BEING_DELETED, CONTENT_FINALIZER, setFinalizers, type Content, type Snapshotting } from './api.ts';

const handleOf = ({ spec }: Content): string => `snapshot-${spec.volumeSnapshotRef.uid}`;

/** The snapshotter ignores changes to the status and the finalizers, except that a snapshot has become ready. */
const triggersOf = (content: Content | undefined): unknown[] => [
  content?.metadata.annotations,
  content?.metadata.deletionTimestamp,
  content?.status?.readyToUse ?? false,
];

/** Simulates csi-snapshotter, and the driver behind it. */
export function runSnapshotter(context: Context, { contents, classes }: Snapshotting): void {
  const { api, disks, volumes } = context;
  const taken = new Map<string, { at: number; isIncremental: boolean }>();
  const report = (content: Content, status: object): Promise<unknown> =>
    api.patch(`${pathTo('volumesnapshotcontents', content)}/status`, { status }).catch(tolerate(404));

  /** One CreateSnapshot call. The first that succeeds takes the snapshot, and each says whether it is ready. */
  async function create(content: Content): Promise<Attempt> {
    const { metadata, spec, status } = content;
    const { volumeHandle } = spec.source;
    const parameters = classes.get(spec.volumeSnapshotClassName)?.parameters ?? {};
    const volume = volumes.all().find((each) => each.spec.csi?.volumeHandle === volumeHandle);
    const failure = volume ? failureOf(volume, 'snapshot') : new DriverError('NotFound', 'there is no such disk');
    if (failure || !volume) {
      const call = status ? 'Failed to check and update snapshot content' : 'Failed to create snapshot';
      const message = `${call}: failed to take snapshot of the volume ${volumeHandle}: "${failure?.message}"`;
      if (status?.error?.message !== message) {
        await report(content, { readyToUse: false, error: { message, time: new Date().toISOString() } });
      }
      return { failed: parameters };
    }
    let snapshot = taken.get(metadata.name);
    if (!snapshot) {
      const isIncremental = contents
        .all()
        .some((each) => each.spec.source.volumeHandle === volumeHandle && each.status?.readyToUse);
      await disks.snapshot(volume, handleOf(content));
      taken.set(metadata.name, (snapshot = { at: Date.now(), isIncremental }));
    }
    const seconds = Number(parameters[snapshot.isIncremental ? 'incrementalSeconds' : 'fullSeconds'] ?? 0);
    const readyToUse = Date.now() >= snapshot.at + seconds * 1000;
    await report(content, {
      snapshotHandle: handleOf(content),
      creationTime: snapshot.at * 1e6,
      restoreSize: status?.restoreSize ?? Number(bytesOf(volume.spec.capacity?.storage)),
      readyToUse,
      // An earlier error stays until then.
      ...(readyToUse && { error: null }),
    });
    return readyToUse ? undefined : { failed: parameters };
  }

  const settle = retryQueue(async (name) => {
    const content = await api.find<Content>(pathOf('volumesnapshotcontents', undefined, name));
    if (content?.spec.driver !== DRIVER) return undefined;
    const { metadata, spec, status } = content;
    if (metadata.deletionTimestamp && metadata.annotations?.[BEING_DELETED]) {
      if (spec.deletionPolicy === 'Delete') await disks.forget(handleOf(content));
      taken.delete(name);
      const rest = (metadata.finalizers ?? []).filter((each) => each !== CONTENT_FINALIZER);
      return void (await setFinalizers(api, 'volumesnapshotcontents', content, rest));
    }
    return status?.readyToUse ? undefined : create(content);
  });
  contents.onChange((now, before) => {
    if (now && !(before && isDeepStrictEqual(triggersOf(now), triggersOf(before)))) void settle(now.metadata.name);
  });
}
