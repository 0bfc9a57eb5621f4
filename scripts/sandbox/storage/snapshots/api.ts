import type { KubeObject, VolumeSnapshotClass, VolumeSnapshot } from '../../../../src/model/objects.ts';
import { pathOf, pathTo, tolerate, type Api } from '../../api.ts';
import { Informer } from '../../informer.ts';
import { DRIVER } from '../../layout.ts';
import { until } from '../../until.ts';

const GROUP = 'snapshot.storage.k8s.io';

/** What a VolumeSnapshotClass of the simulated driver may set. */
export interface SnapshotParameters {
  /** How long a disk's first snapshot takes to be ready once it is cut, and how long a later one. Default 0. */
  fullSeconds?: string;
  incrementalSeconds?: string;
  /** The snapshotter's first pause before it asks the driver again. It doubles, up to five minutes. Default 1. */
  retrySeconds?: string;
}

interface Progress {
  readyToUse?: boolean;
  error?: { message: string; time: string };
}

export type Snapshot = Omit<VolumeSnapshot, 'status'> & {
  status?: Progress & { boundVolumeSnapshotContentName?: string; creationTime?: string; restoreSize?: string };
};

export type Content = KubeObject & {
  spec: {
    driver: string;
    deletionPolicy: string;
    source: { volumeHandle: string };
    volumeSnapshotClassName: string;
    volumeSnapshotRef: { namespace?: string; name: string; uid?: string };
  };
  /** `creationTime` is in nanoseconds since 1970. */
  status?: Progress & { snapshotHandle?: string; creationTime?: number; restoreSize?: number };
};

export interface Snapshotting {
  snapshots: Informer<Snapshot>;
  contents: Informer<Content>;
  classes: Informer<VolumeSnapshotClass & { parameters?: SnapshotParameters }>;
}

export const BEING_DELETED = 'snapshot.storage.kubernetes.io/volumesnapshot-being-deleted';
export const CONTENT_FINALIZER = 'snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection';

const definitionOf = (kind: string, plural: string, scope: string): KubeObject & { spec: object } => ({
  metadata: { name: `${plural}.${GROUP}`, annotations: { 'api-approved.kubernetes.io': 'unapproved, an imitation' } },
  spec: {
    ...{ group: GROUP, scope, names: { kind, plural } },
    versions: [
      {
        ...{ name: 'v1', served: true, storage: true, subresources: { status: {} } },
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
});

/** Serves the three kinds, with one default class. */
export async function installSnapshotApi(api: Api): Promise<Snapshotting> {
  const kinds = [
    ['VolumeSnapshot', 'volumesnapshots', 'Namespaced'],
    ['VolumeSnapshotContent', 'volumesnapshotcontents', 'Cluster'],
    ['VolumeSnapshotClass', 'volumesnapshotclasses', 'Cluster'],
  ] as const;
  await Promise.all(
    kinds.map(async ([kind, plural, scope]) => {
      await api.create(pathOf('customresourcedefinitions'), definitionOf(kind, plural, scope)).catch(tolerate(409));
      await until(`${plural} to be served`, () => api.find(pathOf(plural)).catch(tolerate(429, 503)));
    }),
  );
  await api.create(pathOf('volumesnapshotclasses'), {
    ...{ apiVersion: `${GROUP}/v1`, kind: 'VolumeSnapshotClass', driver: DRIVER, deletionPolicy: 'Delete' },
    metadata: { name: 'instant', annotations: { 'snapshot.storage.kubernetes.io/is-default-class': 'true' } },
  });
  const follow = <T extends KubeObject>(plural: string): Promise<Informer<T>> =>
    new Informer<T>(api, pathOf(plural)).start();
  return {
    snapshots: await follow('volumesnapshots'),
    contents: await follow('volumesnapshotcontents'),
    classes: await follow('volumesnapshotclasses'),
  };
}

/** A custom resource takes no strategic patch, so this one fails if the object has changed. */
export async function setFinalizers(
  api: Api,
  resource: string,
  object: KubeObject,
  finalizers: string[],
): Promise<void> {
  const { finalizers: present = [], resourceVersion } = object.metadata;
  if (present.toSorted().join() === finalizers.toSorted().join()) return;
  await api.patch(pathTo(resource, object), { metadata: { finalizers, resourceVersion } }).catch(tolerate(404));
}
