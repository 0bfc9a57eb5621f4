import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { STATEFULSETS } from '../../kube/kinds.ts';
import type { ClusterState } from '../../model/cluster-state.ts';
import { explainingAccept, refusal, warning, type Finding } from '../../model/finding.ts';
import { withoutNulls } from '../../model/json.ts';
import type { StatefulSet } from '../../model/objects.ts';
import type { Plan, TemplatePlan } from '../../model/plan.ts';
import { bytesOf, toQuantity } from '../../model/quantity.ts';
import { templatesOf } from '../../model/replicas.ts';
import { changesMounts } from '../../model/set-fields.ts';
import { refusalOf } from '../inventory/owners.ts';
import { specDifferences, recreatedSetOf } from '../plan/owners/recreated-set.ts';
import { successorOf } from '../plan/successor.ts';
import { DRY_RUN } from './rehearsal/dry-run.ts';
import { rehearseNewClaims } from './rehearsal/new-claims.ts';
import { scaleUpFindings } from './rehearsal/scale-up.ts';

const REJECTED_FIX =
  'Have the policy or the permission changed. A resize can leave the StatefulSet unchanged with --claims-only.';

/** A quota that is exactly full has room again once the old StatefulSet is gone. It is the last check of admission. */
export function isQuotaJustFull(error: unknown): boolean {
  const counts = /used: count\/statefulsets\.apps=(\w+), limited: count\/statefulsets\.apps=(\w+)/;
  const [, used, limit] = (isApiError(error, 403) && counts.exec(error.message)) || [];
  return used !== undefined && used === limit;
}

async function tryDelete(cluster: Cluster, { metadata }: StatefulSet): Promise<Finding[]> {
  try {
    await cluster.remove(STATEFULSETS, metadata, { ...DRY_RUN, propagation: 'Orphan' });
    return [];
  } catch (error) {
    const message = `${metadata.name} must be deleted and created again, and the delete is denied: ${refusalOf(error)}`;
    return [refusal('template-rejected', message, REJECTED_FIX)];
  }
}

/** Under its own name, a StatefulSet that passes admission ends in AlreadyExists. */
async function tryCreate(cluster: Cluster, successor: StatefulSet): Promise<Finding[]> {
  try {
    await cluster.create(STATEFULSETS, successor, DRY_RUN);
  } catch (error) {
    if (!isApiError(error, 409) && !isQuotaJustFull(error)) {
      return [refusal('template-rejected', `The new StatefulSet would be rejected: ${refusalOf(error)}`, REJECTED_FIX)];
    }
  }
  return [];
}

/** The API server may write the same quantity in another form, and older ones write null for an absent time. */
function normalized(set: StatefulSet): StatefulSet {
  const copy = withoutNulls(set) as StatefulSet;
  for (const { spec } of templatesOf(copy)) {
    for (const amounts of [spec?.resources?.requests, spec?.resources?.limits]) {
      if (amounts?.storage) amounts.storage = toQuantity(bytesOf(amounts.storage));
    }
  }
  return copy;
}

/** Dry-runs the create under an unused name, since only then does the API server return what it would store. */
async function findAlterations(
  cluster: Cluster,
  successor: StatefulSet,
  { set: change }: TemplatePlan,
): Promise<Finding[]> {
  const { name } = successor.metadata;
  const alias = `${name.slice(0, 36).replace(/[.-]+$/, '')}-sts-storage-try`;
  let stored: StatefulSet;
  try {
    stored = await cluster.create(
      STATEFULSETS,
      { ...successor, metadata: { ...successor.metadata, name: alias } },
      DRY_RUN,
    );
  } catch (error) {
    const message = `We can't see whether a webhook would alter the new StatefulSet: ${refusalOf(error)}`;
    return [warning('template-unverified', message, 'If one alters its pod template, the pods will restart.')];
  }
  const renamed = JSON.parse(JSON.stringify(stored).replaceAll(alias, name)) as StatefulSet;
  // The API server fills in the defaults of a volume that comes from a manifest.
  const isDefault = (place: string): boolean =>
    !!change && changesMounts(change) && place.startsWith('spec.template.spec.volumes');
  const places = specDifferences(normalized(successor), normalized(renamed)).filter((place) => !isDefault(place));
  if (places.length === 0) return [];
  const shown = places.slice(0, 5).join(', ') + (places.length > 5 ? ` and ${places.length - 5} more` : '');
  const effect = places.some((place) => place.startsWith('spec.template.')) ? ' Every pod would restart.' : '';
  return [
    explainingAccept(
      refusal(
        'template-altered',
        `A webhook or policy would alter the new StatefulSet, in ${shown}.${effect}`,
        'Exempt the StatefulSet from it, or roll that change out first. To let it happen, add --accept template-altered.',
      ),
    ),
  ];
}

/** Tries the delete and the create on the server, storing nothing. */
export async function rehearse(cluster: Cluster, set: StatefulSet, template: TemplatePlan): Promise<Finding[]> {
  const successor = successorOf(set, template);
  const rejections = (await Promise.all([tryDelete(cluster, set), tryCreate(cluster, successor)])).flat();
  return rejections.length > 0 ? rejections : findAlterations(cluster, successor, template);
}

export async function preflightTemplate(cluster: Cluster, snapshot: ClusterState, plan: Plan): Promise<Finding[]> {
  if (!plan.template) return [];
  const { set } = snapshot;
  const findings = (
    await Promise.all([
      rehearse(cluster, set, plan.template),
      scaleUpFindings(cluster, snapshot, plan.template.claims),
      rehearseNewClaims(cluster, snapshot, plan),
    ])
  ).flat();
  const finalizers = recreatedSetOf(set, []).metadata.finalizers ?? [];
  if (finalizers.length === 0) return findings;
  const message = `The finalizers of ${set.metadata.name} (${finalizers.join(', ')}) are moved to the new StatefulSet, and their controllers don't act on the deletion.`;
  return [...findings, warning('template-finalizers', message, '')];
}
