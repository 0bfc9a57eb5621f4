import { bytesOf } from '../../../../src/model/quantity.ts';
import { pathOf, pathTo, tolerate } from '../../api.ts';
import type { Context } from '../../context.ts';
import { DRIVER } from '../../layout.ts';
import { DriverError, failureOf } from '../driver-error.ts';
import { retryQueue, type Attempt } from '../retry-queue.ts';
import { BEING_DELETED, CONTENT_FINALIZER, setFinalizers, type Content, type Snapshotting } from './api.ts';

const handleOf = ({ spec }: Content): string => `snapshot-${spec.volumeSnapshotRef.uid}`;

/** Simulates csi-snapshotter, and the driver behind it. */
export function runSnapshotter(context: Context, { contents, classes }: Snapshotting): void {
  const { api, disks, volumes } = context;
  const readyAt = new Map<string, number>();
  const report = (content: Content, status: object): Promise<unknown> =>
    api.patch(`${pathTo('volumesnapshotcontents', content)}/status`, { status }).catch(tolerate(404));

  async function cut(content: Content): Promise<Attempt> {
    const { source, volumeSnapshotClassName } = content.spec;
    const volume = volumes.all().find(({ spec }) => spec.csi?.volumeHandle === source.volumeHandle);
    const failure = volume ? failureOf(volume, 'snapshot') : new DriverError('NotFound', 'there is no such disk');
    if (failure || !volume) {
      const message = `Failed to create snapshot: failed to take snapshot of the volume ${source.volumeHandle}: "${failure?.message}"`;
      if (content.status?.error?.message !== message) {
        await report(content, { readyToUse: false, error: { message, time: new Date().toISOString() } });
      }
      return { failed: {} };
    }
    const { fullSeconds = '0', incrementalSeconds = '0' } = classes.get(volumeSnapshotClassName)?.parameters ?? {};
    const hasBase = contents
      .all()
      .some(({ spec, status }) => spec.source.volumeHandle === source.volumeHandle && status?.readyToUse);
    const seconds = Number(hasBase ? incrementalSeconds : fullSeconds);
    await disks.snapshot(volume, handleOf(content));
    readyAt.set(content.metadata.name, Date.now() + seconds * 1000);
    setTimeout(() => void settle(content.metadata.name), seconds * 1000 + 5);
    const restoreSize = Number(bytesOf(volume.spec.capacity?.storage));
    const status = { snapshotHandle: handleOf(content), creationTime: Date.now() * 1e6, restoreSize, error: null };
    return void (await report(content, { ...status, readyToUse: seconds === 0 }));
  }

  const settle = retryQueue(async (name) => {
    const content = await api.find<Content>(pathOf('volumesnapshotcontents', undefined, name));
    if (content?.spec.driver !== DRIVER) return undefined;
    const { metadata, spec, status } = content;
    if (metadata.deletionTimestamp && metadata.annotations?.[BEING_DELETED]) {
      if (spec.deletionPolicy === 'Delete') await disks.forget(handleOf(content));
      const rest = (metadata.finalizers ?? []).filter((each) => each !== CONTENT_FINALIZER);
      return void (await setFinalizers(api, 'volumesnapshotcontents', content, rest));
    }
    if (!status?.snapshotHandle) return cut(content);
    if (!status.readyToUse && Date.now() >= (readyAt.get(name) ?? 0)) await report(content, { readyToUse: true });
    return undefined;
  });
  contents.onChange((content) => content && void settle(content.metadata.name));
}
