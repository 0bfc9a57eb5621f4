import { CLAIMS } from '../../cluster/kinds.ts';
import { lastWarningOn, refOf } from '../../inventory/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { Claim } from '../../model/objects.ts';
import { Problem } from '../../model/problem.ts';
import { named } from '../../model/snapshot.ts';
import { count } from '../../model/wording.ts';
import { needsTurn, type ReplicaPlan, type VolumePlan } from '../../plan/plan.ts';
import { DONE, waitFor, type Run } from '../../run/run.ts';
import { DeadEnd } from '../../run/setbacks.ts';

interface Changing {
  replica: ReplicaPlan;
  volume: VolumePlan;
}

const hasClass = ({ status }: Claim, { to }: VolumePlan): boolean =>
  (status?.currentVolumeAttributesClassName || undefined) === to.attributesClass &&
  (to.attributesClass === undefined || status?.modifyVolumeStatus?.status !== 'InProgress');

async function modifyTogether(run: Run, batch: Changing[]): Promise<void> {
  if (batch.length === 0) return;
  await inParallel(batch, REQUESTS_AT_ONCE, async ({ replica, volume }) => {
    run.emit({ type: 'step', replica: replica.name, step: 'modifying' });
    const wanted = volume.to.attributesClass;
    await run.update(CLAIMS, refOf(run, volume.claim), ({ spec }) =>
      spec.volumeAttributesClassName === wanted ? undefined : { spec: { volumeAttributesClassName: wanted ?? null } },
    );
  });

  await run.until(batch.length === 1 ? batch[0]?.replica.name : undefined, async () => {
    const claims = await run.cluster.list(CLAIMS, { namespace: run.namespace });
    const open = batch.flatMap(({ volume }) => {
      const claim = named(claims, volume.claim);
      if (!claim)
        throw new Problem('failed', `Someone has deleted the claim ${volume.claim}.`, { id: 'claim-changed' });
      const { status, targetVolumeAttributesClassName: target } = claim.status?.modifyVolumeStatus ?? {};
      return hasClass(claim, volume)
        ? []
        : [{ claim, volume, status: target === volume.to.attributesClass ? status : undefined }];
    });
    const first = open.find(({ status }) => status === 'Infeasible') ?? open[0];
    if (!first) return DONE;
    const { claim, volume, status } = first;
    const error = claim.status?.conditions?.find(({ type }) => type === 'ModifyVolumeError')?.message;
    const clusterSaid =
      [status, error ?? (await lastWarningOn(run.cluster, claim))].filter(Boolean).join(': ') || undefined;
    if (status === 'Infeasible') {
      throw new DeadEnd(`The driver can't give ${volume.claim} the attributes of ${volume.to.attributesClass}.`, {
        id: 'modify-infeasible',
        clusterSaid,
        fix: 'Migrate to another attributes class, or withdraw the request with rollback.',
      });
    }
    const subject = open.length === 1 ? volume.claim : count(open.length, 'claim');
    return { ...waitFor(`the driver to change ${subject}`, clusterSaid), progress: open.length };
  });
  for (const { replica, volume } of batch) {
    if (needsTurn(replica) || volume.action === 'expand') continue;
    run.emit({ type: 'step', replica: replica.name, step: 'done', detail: 'changed in place' });
  }
}

/** Changes one claim's attributes class, and then the rest together. */
export async function ensureModified(run: Run): Promise<void> {
  const all = run.operation.plan.replicas.flatMap((replica) =>
    replica.volumes
      .filter(
        ({ action, from, to }) =>
          action === 'modify' || (action === 'expand' && from.attributesClass !== to.attributesClass),
      )
      .map((volume) => ({ replica, volume })),
  );
  await modifyTogether(run, all.slice(0, 1));
  await modifyTogether(run, all.slice(1));
}
