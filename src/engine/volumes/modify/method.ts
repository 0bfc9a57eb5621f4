import { pendingIn } from '../../../journal/progress.ts';
import { CLAIMS } from '../../../kube/kinds.ts';
import { lastWarningOn, refOf } from '../../../kube/read.ts';
import { named } from '../../../model/cluster-state.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import { savingManagers } from '../../../model/field-managers.ts';
import { appliedClassOf, modificationOf, type Modification } from '../../../model/modification.ts';
import type { Claim } from '../../../model/objects.ts';
import { needsTurn, type ReplicaPlan, type VolumePlan } from '../../../model/plan.ts';
import { isTimeout, Problem } from '../../../model/problem.ts';
import { count, listOf } from '../../../model/wording.ts';
import { PermanentFailure } from '../../context/errors.ts';
import { DONE, waitFor, type WaitResult, type Run } from '../../context/run.ts';
import { restoreAllManagers } from '../field-managers.ts';
import type { VolumeMethod } from '../method.ts';

interface Changing {
  replica: ReplicaPlan;
  volume: VolumePlan;
}

interface PendingChange {
  claim: Claim;
  volume: VolumePlan;
  change?: Modification;
}

const HOW_TO_UNDO = 'create a VolumeAttributesClass with the former settings, and migrate to that';

/** Kubernetes allows removing a PVC's VolumeAttributesClass only until one has been applied to the disk. */
const isTooLate = (claim: Claim, { to }: VolumePlan): boolean => !to.attributesClass && Boolean(appliedClassOf(claim));

async function readPendingChanges(run: Run, batch: Changing[]): Promise<PendingChange[]> {
  const claims = await run.cluster.list(CLAIMS, { namespace: run.namespace });
  return batch.flatMap(({ volume }) => {
    const claim = named(claims, volume.claim);
    if (!claim) throw new Problem('failed', `Someone has deleted the PVC ${volume.claim}.`, { id: 'claim-changed' });
    const change = modificationOf(claim);
    const isBusy = change?.state === 'changing' || change?.state === 'withdrawn';
    return appliedClassOf(claim) === volume.to.attributesClass && !isBusy ? [] : { claim, volume, change };
  });
}

async function statusMessageOf(run: Run, { claim, change }: PendingChange): Promise<string | undefined> {
  const said = change?.message ?? (await lastWarningOn(run.cluster, claim));
  return [change && claim.status?.modifyVolumeStatus?.status, said].filter(Boolean).join(': ') || undefined;
}

const claimNames = (all: PendingChange[]): string => listOf(all.map(({ volume }) => volume.claim));

async function look(run: Run, batch: Changing[]): Promise<WaitResult<undefined>> {
  const unsettled = await readPendingChanges(run, batch);
  const open = unsettled.filter(({ claim, volume }) => !isTooLate(claim, volume));
  const first = open.find(({ change }) => change?.state === 'infeasible') ?? open[0];
  if (!first && unsettled.length > 0) {
    throw new PermanentFailure(`The driver changed ${claimNames(unsettled)} before the request could be withdrawn.`, {
      id: 'modify-not-withdrawn',
      fix: `Kubernetes can't remove a VolumeAttributesClass from a PVC once it is applied: ${HOW_TO_UNDO}.`,
    });
  }
  if (!first) return DONE;
  const { volume, change } = first;
  const clusterSaid = await statusMessageOf(run, first);
  if (change?.state === 'infeasible') {
    throw new PermanentFailure(`The driver can't give ${volume.claim} the attributes of ${change.target}.`, {
      id: 'modify-infeasible',
      clusterSaid,
      fix: 'Migrate to another VolumeAttributesClass, or withdraw the request with rollback.',
    });
  }
  const subject = open.length === 1 ? volume.claim : count(open.length, 'PVC');
  const aim = change?.state === 'withdrawn' ? `finish with the withdrawn change of ${subject}` : `change ${subject}`;
  return { ...waitFor(`the driver to ${aim}`, clusterSaid), progress: open.length };
}

/** We can't stop a withdrawn change that the resizer keeps trying, so the operation ends instead of waiting for it. */
async function unfinishedWithdrawal(run: Run, batch: Changing[]): Promise<PermanentFailure | undefined> {
  const going = (await readPendingChanges(run, batch)).filter(({ change }) => change?.state === 'withdrawn');
  const [first] = going;
  if (!first) return undefined;
  const change = `The change of ${claimNames(going)} to ${first.change?.target}`;
  return new PermanentFailure(`${change} is withdrawn, but the resizer keeps trying it, and it may yet happen.`, {
    id: 'modify-not-withdrawn',
    clusterSaid: await statusMessageOf(run, first),
    fix: first.volume.to.attributesClass
      ? `Once that has ended, the resizer goes on to ${first.volume.to.attributesClass} by itself. Run status to see what is left to do.`
      : `Run status to see whether the resizer is still trying. If the change happens, ${HOW_TO_UNDO}.`,
  });
}

async function modifyTogether(run: Run, batch: Changing[]): Promise<void> {
  if (batch.length === 0) return;
  await inParallel(batch, REQUESTS_AT_ONCE, async ({ replica, volume }) => {
    run.emit({ type: 'step', replica: replica.name, step: 'modifying' });
    const wanted = volume.to.attributesClass;
    await run.update(CLAIMS, refOf(run, volume.claim), (claim) =>
      claim.spec.volumeAttributesClassName === wanted || isTooLate(claim, volume)
        ? undefined
        : { metadata: { annotations: savingManagers(claim) }, spec: { volumeAttributesClassName: wanted ?? null } },
    );
  });
  await restoreAllManagers(run);
  try {
    await run.until(batch.length === 1 ? batch[0]?.replica.name : undefined, () => look(run, batch));
  } catch (error) {
    throw (isTimeout(error) && (await unfinishedWithdrawal(run, batch))) || error;
  }
  for (const { replica, volume } of batch) {
    if (needsTurn(replica) || volume.action === 'expand') continue;
    run.emit({ type: 'step', replica: replica.name, step: 'done', detail: 'changed in place' });
  }
}

/** Changes one PVC's VolumeAttributesClass as a trial, then the rest together. A rollback changes all at once. */
async function ensureModified(run: Run): Promise<void> {
  const all = pendingIn(run.operation).flatMap((replica) =>
    replica.volumes
      .filter(
        ({ action, from, to }) =>
          action === 'modify' || (action === 'expand' && from.attributesClass !== to.attributesClass),
      )
      .map((volume) => ({ replica, volume })),
  );
  const trials = run.operation.plan.undoes ? 0 : 1;
  await modifyTogether(run, all.slice(0, trials));
  await modifyTogether(run, all.slice(trials));
}

export const modify: VolumeMethod = { inUse: ensureModified };
