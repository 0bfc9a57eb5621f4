import { isDeepStrictEqual } from 'node:util';
import type { Claim } from '../../../../src/model/objects.ts';
import { toQuantity } from '../../../../src/model/quantity.ts';
import { pathOf, pathTo, tolerate } from '../../api.ts';
import type { Context } from '../../context.ts';
import { keyOf } from '../../informer.ts';
import { addFinalizer, hasFinalizer, removeFinalizer } from '../finalizers.ts';
import { retryQueue, type Attempt } from '../retry-queue.ts';
import {
  BEING_DELETED,
  CONTENT_FINALIZER,
  setFinalizers,
  type Content,
  type Snapshot,
  type Snapshotting,
} from './api.ts';

const AS_SOURCE = 'snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection';
const BOUND = 'snapshot.storage.kubernetes.io/volumesnapshot-bound-protection';
const CLAIM_AS_SOURCE = 'snapshot.storage.kubernetes.io/pvc-as-source-protection';

type Scope = Snapshotting & { context: Context };

const contentNameOf = ({ metadata }: Snapshot): string => `snapcontent-${metadata.uid}`;

const claimOf = ({ context }: Scope, { metadata, spec }: Snapshot): Claim | undefined =>
  context.claims.get(`${metadata.namespace}/${spec.source.persistentVolumeClaimName}`);

/** Simulates snapshot-controller, for snapshots that are taken of a PVC and name their VolumeSnapshotClass. */
export function runSnapshotController(context: Context, snapshotting: Snapshotting): void {
  const scope = { ...snapshotting, context };
  const settle = retryQueue(async (key) => {
    const [namespace, name] = key.split('/');
    const snapshot = await context.api.find<Snapshot>(pathOf('volumesnapshots', namespace, name));
    return snapshot && settleSnapshot(scope, snapshot);
  });
  scope.snapshots.onChange((snapshot) => snapshot && void settle(keyOf(snapshot)));
  scope.contents.onChange((now, before) => {
    const { namespace, name } = (now ?? before)?.spec.volumeSnapshotRef ?? {};
    void settle(`${namespace}/${name}`);
  });
}

async function releaseClaim(scope: Scope, snapshot: Snapshot): Promise<void> {
  const { api } = scope.context;
  const { namespace } = snapshot.metadata;
  const name = snapshot.spec.source.persistentVolumeClaimName;
  const claim = await api.find<Claim>(pathOf('persistentvolumeclaims', namespace, name));
  if (!claim || !hasFinalizer(claim, CLAIM_AS_SOURCE)) return;
  const others = (await api.list<Snapshot>(pathOf('volumesnapshots', namespace))).filter(
    ({ metadata, spec }) => spec.source.persistentVolumeClaimName === name && metadata.uid !== snapshot.metadata.uid,
  );
  if (others.every(({ status }) => status?.readyToUse))
    await removeFinalizer(scope.context, 'persistentvolumeclaims', claim, CLAIM_AS_SOURCE);
}

async function settleSnapshot(scope: Scope, snapshot: Snapshot): Promise<Attempt> {
  const { api } = scope.context;
  const { metadata, status } = snapshot;
  const content = await api.find<Content>(pathOf('volumesnapshotcontents', undefined, contentNameOf(snapshot)));
  if (metadata.deletionTimestamp) return settleDeletion(scope, snapshot, content);
  if (status?.readyToUse) await releaseClaim(scope, snapshot);
  const wanted = [AS_SOURCE, ...(content?.spec.deletionPolicy === 'Delete' ? [BOUND] : [])];
  await setFinalizers(api, 'volumesnapshots', snapshot, [...new Set([...(metadata.finalizers ?? []), ...wanted])]);

  const refusal = content ? undefined : await createContent(scope, snapshot);
  const { readyToUse = false, creationTime, restoreSize, error } = content?.status ?? {};
  const message = `Failed to create snapshot content with error ${refusal}`;
  const next = {
    readyToUse,
    boundVolumeSnapshotContentName: refusal ? undefined : contentNameOf(snapshot),
    creationTime: creationTime && new Date(creationTime / 1e6).toISOString(),
    restoreSize: restoreSize && toQuantity(BigInt(restoreSize)),
    error: refusal ? { message, time: status?.error?.time ?? new Date().toISOString() } : error,
  };
  if (!isDeepStrictEqual(JSON.parse(JSON.stringify(next)), status)) {
    const patch = [{ op: 'add', path: '/status', value: next }];
    await api.patch(`${pathTo('volumesnapshots', snapshot)}/status`, patch).catch(tolerate(404));
  }
  return refusal ? { failed: {} } : undefined;
}

/** Resolves to the reason if it fails. */
async function createContent(scope: Scope, snapshot: Snapshot): Promise<string | undefined> {
  const { context } = scope;
  const { namespace, name, uid } = snapshot.metadata;
  const claim = claimOf(scope, snapshot);
  if (!claim || claim.metadata.deletionTimestamp) return 'the claim is missing or is being deleted';
  await addFinalizer(context, 'persistentvolumeclaims', claim, CLAIM_AS_SOURCE);
  const itsClass = scope.classes.get(snapshot.spec.volumeSnapshotClassName);
  const csi = context.volumes.get(claim.spec.volumeName)?.spec.csi;
  if (!itsClass || !csi) return itsClass ? 'the claim has no CSI volume' : 'the class is missing';
  await context.api.create(pathOf('volumesnapshotcontents'), {
    ...{ apiVersion: snapshot.apiVersion, kind: 'VolumeSnapshotContent' },
    metadata: { name: contentNameOf(snapshot), finalizers: [CONTENT_FINALIZER] },
    spec: {
      ...{ driver: itsClass.driver, deletionPolicy: itsClass.deletionPolicy },
      source: { volumeHandle: csi.volumeHandle },
      volumeSnapshotClassName: itsClass.metadata.name,
      volumeSnapshotRef: { namespace, name, uid },
    },
  });
  return undefined;
}

async function settleDeletion(scope: Scope, snapshot: Snapshot, content: Content | undefined): Promise<Attempt> {
  const { api, claims } = scope.context;
  const { namespace, name, finalizers = [] } = snapshot.metadata;
  const isRestoring = ({ metadata, spec, status }: Claim): boolean =>
    metadata.namespace === namespace && spec.dataSource?.name === name && status?.phase === 'Pending';
  if (content && claims.all().some(isRestoring)) {
    scope.context.event(
      'VolumeSnapshot',
      snapshot,
      'Warning',
      'SnapshotDeletePending',
      'A claim is being restored from it',
    );
    return { failed: {} };
  }
  const goesAlong = content?.spec.deletionPolicy === 'Delete';
  if (content && !content.metadata.annotations?.[BEING_DELETED]) {
    await api.patch(pathTo('volumesnapshotcontents', content), {
      metadata: { annotations: { [BEING_DELETED]: 'yes' } },
    });
  }
  if (content && goesAlong) await api.delete(pathTo('volumesnapshotcontents', content));
  await releaseClaim(scope, snapshot);
  const rest = finalizers.filter((each) => each !== AS_SOURCE && (each !== BOUND || goesAlong));
  return void (await setFinalizers(api, 'volumesnapshots', snapshot, rest));
}
