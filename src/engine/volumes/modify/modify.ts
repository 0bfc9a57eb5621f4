import { pendingIn } from '../../../journal/progress.ts';
import { CLAIMS } from '../../../kube/kinds.ts';
import { lastWarningOn, refOf } from '../../../kube/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import { savingManagers } from '../../../model/field-managers.ts';
import { appliedClassOf, modificationOf, type Modification } from '../../../model/modification.ts';
import type { Claim } from '../../../model/objects.ts';
import { needsTurn, type ReplicaPlan, type VolumePlan } from '../../../model/plan.ts';
import { isTimeout, Problem } from '../../../model/problem.ts';
import { named } from '../../../model/snapshot.ts';
import { count, listOf } from '../../../model/wording.ts';
import { DONE, waitFor, type Probe, type Run } from '../../context/run.ts';
import { DeadEnd } from '../../context/setbacks.ts';
import { restoreAllManagers } from '../field-managers.ts';

interface Changing {
  replica: ReplicaPlan;
  volume: VolumePlan;
}

interface Unsettled {
  claim: Claim;
  volume: VolumePlan;
  change?: Modification;
}

const WAY_BACK = 'make a VolumeAttributesClass with the former settings, and migrate to that';

/** Kubernetes lets a claim drop its attributes class only until a disk has had one. */
const isTooLate = (claim: Claim, { to }: VolumePlan): boolean => !to.attributesClass && Boolean(appliedClassOf(claim));

async function readUnsettled(run: Run, batch: Changing[]): Promise<Unsettled[]> {
  const claims = await run.cluster.list(CLAIMS, { namespace: run.namespace });
  return batch.flatMap(({ volume }) => {
    const claim = named(claims, volume.claim);
    if (!claim) throw new Problem('failed', `Someone has deleted the claim ${volume.claim}.`, { id: 'claim-changed' });
    const change = modificationOf(claim);
    const isBusy = change?.state === 'changing' || change?.state === 'withdrawn';
    return appliedClassOf(claim) === volume.to.attributesClass && !isBusy ? [] : { claim, volume, change };
  });
}

async function wordsOn(run: Run, { claim, change }: Unsettled): Promise<string | undefined> {
  const said = change?.message ?? (await lastWarningOn(run.cluster, claim));
  return [change && claim.status?.modifyVolumeStatus?.status, said].filter(Boolean).join(': ') || undefined;
}

const claimNames = (all: Unsettled[]): string => listOf(all.map(({ volume }) => volume.claim));

async function look(run: Run, batch: Changing[]): Promise<Probe<undefined>> {
  const unsettled = await readUnsettled(run, batch);
  const open = unsettled.filter(({ claim, volume }) => !isTooLate(claim, volume));
  const first = open.find(({ change }) => change?.state === 'infeasible') ?? open[0];
  if (!first && unsettled.length > 0) {
    throw new DeadEnd(`The driver changed ${claimNames(unsettled)} before the request could be withdrawn.`, {
      id: 'modify-not-withdrawn',
      fix: `Kubernetes can't take an attributes class off a volume: ${WAY_BACK}.`,
    });
  }
  if (!first) return DONE;
  const { volume, change } = first;
  const clusterSaid = await wordsOn(run, first);
  if (change?.state === 'infeasible') {
    throw new DeadEnd(`The driver can't give ${volume.claim} the attributes of ${change.target}.`, {
      id: 'modify-infeasible',
      clusterSaid,
      fix: 'Migrate to another attributes class, or withdraw the request with rollback.',
    });
  }
  const subject = open.length === 1 ? volume.claim : count(open.length, 'claim');
  const aim = change?.state === 'withdrawn' ? `finish with the withdrawn change of ${subject}` : `change ${subject}`;
  return { ...waitFor(`the driver to ${aim}`, clusterSaid), progress: open.length };
}

/** No command of ours can end such a change, so the operation must not stay open for it. */
async function outlastedWithdrawal(run: Run, batch: Changing[]): Promise<DeadEnd | undefined> {
  const going = (await readUnsettled(run, batch)).filter(({ change }) => change?.state === 'withdrawn');
  const [first] = going;
  if (!first) return undefined;
  const change = `The change of ${claimNames(going)} to ${first.change?.target}`;
  return new DeadEnd(`${change} is withdrawn, but the resizer keeps trying it, and it may yet happen.`, {
    id: 'modify-not-withdrawn',
    clusterSaid: await wordsOn(run, first),
    fix: first.volume.to.attributesClass
      ? `Once that has ended, the resizer goes on to ${first.volume.to.attributesClass} by itself. status shows what is left to do.`
      : `status shows it for as long as it goes on. If it happens, ${WAY_BACK}.`,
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
    throw (isTimeout(error) && (await outlastedWithdrawal(run, batch))) || error;
  }
  for (const { replica, volume } of batch) {
    if (needsTurn(replica) || volume.action === 'expand') continue;
    run.emit({ type: 'step', replica: replica.name, step: 'done', detail: 'changed in place' });
  }
}

/** Changes one claim's attributes class, and then the rest together. A rollback withdraws all at once. */
export async function ensureModified(run: Run): Promise<void> {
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
