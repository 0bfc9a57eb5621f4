// Updates the labels of pods and PVCs for a StatefulSet that has just been replaced.
import { isDeepStrictEqual } from 'node:util';
import type { TemplateRecord } from '../../../journal/record.ts';
import { CLAIMS, PODS } from '../../../kube/kinds.ts';
import { KEPT_AT, KEPT_LABEL, isOfRemovedTemplate, OWNER, setKey } from '../../../model/marks.ts';
import type { Claim, Labels, Pod, StatefulSet } from '../../../model/objects.ts';
import { revisionOf } from '../../../model/pods.ts';
import { namedClaimsOf, ordinalAfter, ordinalsOf } from '../../../model/replicas.ts';
import { podsOf } from '../../../model/rollout.ts';
import { matchesSelector } from '../../../model/selectors.ts';
import {
  addedTemplates,
  changesMounts,
  nameOfTemplate,
  removedTemplates,
  selectorKeysOf,
  type SetChange,
} from '../../../model/set-fields.ts';
import { labelsAfter } from '../../../planning/plan/set-change.ts';
import type { Run } from '../../context/run.ts';
import { updateAll } from '../template/dependents.ts';

function labelPatch(from: Labels = {}, to: Labels): object | undefined {
  const keys = Object.keys({ ...from, ...to }).filter((key) => from[key] !== to[key]);
  return keys.length > 0
    ? { metadata: { labels: Object.fromEntries(keys.map((key) => [key, to[key] ?? null])) } }
    : undefined;
}

/**
 * Gives the pods the labels by which the new StatefulSet adopts them. If only the labels of its pod template have
 * changed, the pods then match it. They get its revision too, so that nothing restarts them.
 */
export async function ensurePodsRelabelled(run: Run, record: TemplateRecord, set: StatefulSet): Promise<void> {
  const change = run.operation.plan.template?.set;
  if (!change || selectorKeysOf(change).length === 0) return;
  const isOnlyLabels = !changesMounts(change) && isDeepStrictEqual(set.spec.template, record.manifest.spec.template);
  const revision = set.status?.updateRevision;
  const pods = podsOf(set, await run.cluster.list(PODS, { namespace: run.namespace }));
  await updateAll(run, PODS, pods, (pod: Pod) => {
    const { labels, ownerReferences = [] } = pod.metadata;
    const isOurs = [change.from, change.to].some(({ selector }) => matchesSelector(selector, labels));
    const isForeign = ownerReferences.some(
      ({ controller, uid }) => controller && ![record.oldUid, set.metadata.uid].includes(uid),
    );
    if (!isOurs || isForeign) return undefined;
    const isCurrent = isOnlyLabels && revision && revisionOf(pod) === record.before?.revision;
    return labelPatch(labels, {
      ...labelsAfter(pod, change),
      ...(isCurrent && { 'controller-revision-hash': revision }),
    });
  });
}

/** Gives the PVCs the new selector's labels, as the controller does, and marks those of removed templates for `cleanup`. */
export async function ensureClaimsRelabelled(run: Run, set: StatefulSet, change: SetChange): Promise<void> {
  const claims = await run.cluster.list(CLAIMS, { namespace: run.namespace });
  const claimsOf = (templates: SetChange['to']['claimTemplates']): Claim[] =>
    claims.filter(({ metadata }) =>
      templates.some(
        (template) => ordinalAfter(`${nameOfTemplate(template)}-${run.name}`, metadata.name) !== undefined,
      ),
    );
  const byName = namedClaimsOf(set).map(({ claimName }) => claimName);
  // A PVC such as a backup named logs-db-2024 was never the StatefulSet's, so `cleanup` must not get it.
  const isOwn = ({ metadata: { name, labels } }: Claim): boolean =>
    matchesSelector({ matchLabels: change.from.selector.matchLabels }, labels) ||
    ordinalsOf(set).some((ordinal) => name.endsWith(`-${run.name}-${ordinal}`));
  await updateAll(run, CLAIMS, claimsOf(removedTemplates(change)).filter(isOwn), (claim) => {
    if (isOfRemovedTemplate(claim, set) || byName.includes(claim.metadata.name)) return undefined;
    const annotations = { [OWNER]: setKey(run.namespace, run.name), [KEPT_AT]: new Date().toISOString() };
    return { metadata: { labels: { [KEPT_LABEL]: run.namespace }, annotations } };
  });
  await updateAll(run, CLAIMS, claimsOf(addedTemplates(change)), (claim) =>
    isOfRemovedTemplate(claim, set)
      ? { metadata: { labels: { [KEPT_LABEL]: null }, annotations: { [OWNER]: null, [KEPT_AT]: null } } }
      : undefined,
  );
  if (selectorKeysOf(change).length === 0) return;
  await updateAll(run, CLAIMS, claimsOf(change.to.claimTemplates), ({ metadata: { labels } }) =>
    matchesSelector({ matchLabels: change.from.selector.matchLabels }, labels)
      ? labelPatch(labels, { ...labels, ...change.to.selector.matchLabels })
      : undefined,
  );
}
