import type { VolumeAttributesClass, Claim, Volume } from '../../../src/model/objects.ts';
import { pathOf, pathTo } from '../api.ts';
import type { Context } from '../context.ts';
import { Informer, keyOf } from '../informer.ts';
import { DRIVER } from '../layout.ts';
import { report } from './claim-status.ts';
import { DriverError, failureOf } from './driver-error.ts';
import { parametersOf } from './parameters.ts';
import { retryQueue, type Attempt } from './retry-queue.ts';

interface Modifier {
  context: Context;
  classes: Informer<VolumeAttributesClass>;
  /** The UIDs of PVCs whose last call may still take effect. */
  uncertain: Set<string | undefined>;
}

/** Simulates external-resizer's volume modification. A VolumeAttributesClass with `refusal` fails with that message. */
export async function runModifier(context: Context): Promise<void> {
  const { api, claims } = context;
  const classes = await new Informer<VolumeAttributesClass>(api, pathOf('volumeattributesclasses')).start();
  const modifier: Modifier = { context, classes, uncertain: new Set() };
  const modify = retryQueue(async (key) => {
    const [namespace, name] = key.split('/');
    const claim = await api.find<Claim>(pathOf('persistentvolumeclaims', namespace, name));
    const volume = context.volumes.get(claim?.spec.volumeName);
    return claim && volume?.spec.csi?.driver === DRIVER ? settle(modifier, claim, volume) : undefined;
  });
  claims.onChange((now, before) => {
    if (now?.status?.phase !== 'Bound') return;
    const { currentVolumeAttributesClassName: current, modifyVolumeStatus } = now.status;
    const wanted = now.spec.volumeAttributesClassName;
    const isDue = modifyVolumeStatus ? wanted !== before?.spec.volumeAttributesClassName : wanted !== current;
    if (isDue) void modify(keyOf(now));
  });
  classes.onChange(() => {
    const pending = claims.all().filter(({ status }) => status?.modifyVolumeStatus?.status === 'Pending');
    for (const claim of pending) void modify(keyOf(claim));
  });
}

async function settle(modifier: Modifier, claim: Claim, volume: Volume): Promise<Attempt> {
  const { context, classes, uncertain } = modifier;
  const wanted = claim.spec.volumeAttributesClassName;
  const { currentVolumeAttributesClassName: current, modifyVolumeStatus: reported } = claim.status ?? {};
  const { status, targetVolumeAttributesClassName: begun } = reported ?? {};
  const tell = (type: 'Normal' | 'Warning', reason: string, message: string): void =>
    context.event('PersistentVolumeClaim', claim, type, reason, message);
  if (reported ? status === 'Infeasible' && begun === wanted : wanted === current) return;

  // A modification that has begun continues, even though the PVC no longer requests it.
  if (status === 'InProgress' && (!wanted || uncertain.has(claim.metadata.uid))) {
    const target = classes.get(begun);
    return target ? callDriver(modifier, claim, volume, target) : { failed: parametersOf(volume) };
  }
  if (!wanted) {
    // The status stays: it is the record of the last try.
    if (!claim.status?.conditions?.some(({ type }) => type === 'ModifyingVolume')) return;
    await report(context, claim, { clear: ['ModifyingVolume'] });
    return void tell('Normal', 'VolumeModifyCanceled', 'Cancelled modify.');
  }
  const target = classes.get(wanted);
  if (!target) {
    tell('Warning', 'VolumeModifyFailed', `VAC "${wanted}" does not exist.`);
    // The target stays as it was, which at first is empty.
    return void (await report(context, claim, { fields: { modifyVolumeStatus: { status: 'Pending' } } }));
  }
  const marked = await report(context, claim, {
    set: { ModifyingVolume: `Modifying volume to "${wanted}" is in progress.` },
    fields: { modifyVolumeStatus: { status: 'InProgress', targetVolumeAttributesClassName: wanted } },
  });
  tell('Normal', 'VolumeModify', `external resizer is modifying volume ${claim.metadata.name} with vac ${wanted}`);
  return callDriver(modifier, marked, volume, target);
}

async function callDriver(
  { context, uncertain }: Modifier,
  claim: Claim,
  volume: Volume,
  { metadata: { name }, parameters }: VolumeAttributesClass,
): Promise<Attempt> {
  const error = parameters?.refusal
    ? new DriverError('InvalidArgument', parameters.refusal)
    : failureOf(volume, 'modification');
  uncertain.delete(claim.metadata.uid);
  if (!error) {
    await context.api.patch(pathTo('persistentvolumes', volume), { spec: { volumeAttributesClassName: name } });
    await report(context, claim, {
      clear: ['ModifyingVolume', 'ModifyVolumeError'],
      fields: { modifyVolumeStatus: null, currentVolumeAttributesClassName: name },
    });
    const message = `external resizer modified volume ${claim.metadata.name} with vac ${name} successfully`;
    return void context.event('PersistentVolumeClaim', claim, 'Normal', 'VolumeModifySuccessful', message);
  }
  if (!error.isFinal) uncertain.add(claim.metadata.uid);
  const outlook = error.isFinal ? 'failed. Waiting for retry' : 'is still in progress';
  await report(context, claim, {
    set: { ModifyingVolume: `Modifying volume to "${name}" ${outlook}.`, ModifyVolumeError: error.text },
    fields: { modifyVolumeStatus: { status: error.code === 'InvalidArgument' ? 'Infeasible' : 'InProgress' } },
  });
  const message = error.isFinal ? error.message : `${error.message}. Still modifying to VAC ${name}`;
  context.event('PersistentVolumeClaim', claim, 'Warning', 'VolumeModifyFailed', message);
  return { failed: parametersOf(volume) };
}
