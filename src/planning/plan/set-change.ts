// Plans the change of a StatefulSet's immutable fields, and says which pods must restart for it.
import type { ClusterState } from '../../model/cluster-state.ts';
import { hasUnfinishedRestarts } from '../../model/marks.ts';
import type { Labels, Pod, StatefulSet } from '../../model/objects.ts';
import type { TemplatePlan } from '../../model/plan.ts';
import { claimNamesOf, revisionOf } from '../../model/pods.ts';
import { accessModeOf, templatesOf, type Replica } from '../../model/replicas.ts';
import { lacksVolumes, podsOf } from '../../model/rollout.ts';
import { matchesSelector } from '../../model/selectors.ts';
import {
  changesMounts,
  containersOf,
  haveSameImmutableFields,
  mountsOf,
  nameOfTemplate,
  pathOf,
  selectorKeysOf,
  setFieldsOf,
  withSetFields,
  type ContainerMounts,
  type Renames,
  type SetChange,
  type SetFields,
} from '../../model/set-fields.ts';
import { withChanges } from './owners/change.ts';
import { outstandingRenames } from './renames.ts';
import { templateShapeOf } from './template.ts';
import { sameShape, withAccessMode } from './volumes.ts';

/** Whether the pod template has a DNS name under this Service, such as a peer's address in an argument. */
export function refersToService({ metadata, spec }: StatefulSet, service: string | undefined): boolean {
  if (!service || !/^[a-z0-9-]+$/.test(service)) return false;
  // `POD.SERVICE` or `SERVICE.NAMESPACE`, where the other part may be a variable.
  const dnsName = new RegExp(`[\\w)}]\\.${service}(?![\\w-])|(?<![\\w/-])${service}\\.(${metadata.namespace}\\b|\\$)`);
  return containersOf(spec.template.spec).some(
    ({ command = [], args = [], env = [] }) =>
      [...command, ...args].some((text) => dnsName.test(text)) ||
      env.some(({ name, value = '' }) => dnsName.test(value) || (value === service && /SERVICE|SVC/i.test(name))),
  );
}

/**
 * A pod gets its DNS name from `serviceName` when it is created. If its containers use names under its present Service,
 * it must keep that name until the deploy that changes them.
 */
const needsNewSubdomain = (next: StatefulSet, { spec: { subdomain = '' } }: Pod): boolean =>
  subdomain !== (next.spec.serviceName ?? '') && !refersToService(next, subdomain);

const isOutdated = ({ status }: StatefulSet, pod: Pod): boolean => revisionOf(pod) !== status?.updateRevision;

/** Whether the pod is as the StatefulSet would create it now. */
export const isUpToDate = (set: StatefulSet, pod: Pod): boolean =>
  !isOutdated(set, pod) && !lacksVolumes(set, pod) && (pod.spec.subdomain ?? '') === (set.spec.serviceName ?? '');

const mountKeys = (containers: ContainerMounts[]): Set<string> =>
  new Set(
    containers.flatMap((container) =>
      mountsOf(container).map((mount) => JSON.stringify([container.name, mount.name, pathOf(mount)])),
    ),
  );

/** Whether the pod already has the mounts that the change leads to, as one that a rolled-back run never reached does. */
function hasNewMounts(pod: Pod, { from, to }: SetChange): boolean {
  const [before, after, own] = [from.containers, to.containers, containersOf(pod.spec)].map(mountKeys) as [
    Set<string>,
    Set<string>,
    Set<string>,
  ];
  const left = from.claimTemplates
    .map(nameOfTemplate)
    .filter((name) => !to.claimTemplates.map(nameOfTemplate).includes(name));
  const hasLeftClaim = left.some((name) => claimNamesOf(pod).includes(`${name}-${pod.metadata.name}`));
  return !hasLeftClaim && after.difference(before).isSubsetOf(own) && before.difference(after).isDisjointFrom(own);
}

/** A pod's labels once the selector has changed. It keeps old labels, which Services may still select it by. */
export function labelsAfter({ metadata: { labels = {} } }: Pod, change: SetChange): Labels {
  const keys = selectorKeysOf(change);
  const wanted = Object.fromEntries(Object.entries(change.to.podLabels).filter(([key]) => keys.includes(key)));
  if (matchesSelector(change.to.selector, { ...labels, ...wanted })) return { ...labels, ...wanted };
  return { ...Object.fromEntries(Object.entries(labels).filter(([key]) => !keys.includes(key))), ...wanted };
}

export interface PlannedSetChange {
  template?: TemplatePlan;
  restarts(replica: Replica): boolean;
  /** The controller replaces no pod while one with a lower ordinal lacks a volume, so the lowest goes first. */
  isLowestFirst: boolean;
}

/** The changes of size, StorageClass and so on, in the volumeClaimTemplates that keep their names. */
function claimChanges(set: StatefulSet, next: StatefulSet): TemplatePlan['claims'] {
  return templatesOf(set).flatMap((live) => {
    const template = nameOfTemplate(live);
    const wanted = templatesOf(next).find((each) => nameOfTemplate(each) === template);
    if (!wanted) return [];
    const shapes = { template, from: templateShapeOf(live), to: templateShapeOf(wanted) };
    const change = withAccessMode(shapes, live, accessModeOf(wanted));
    return sameShape(change.from, change.to) ? [] : [change];
  });
}

/** Seen on 1.34, and not on 1.29. On the versions between, replacing the StatefulSet is at worst needless. */
const canUpdateHistoryLimit = ({ serverVersion }: ClusterState): boolean =>
  Number(/^v1\.(\d+)/.exec(serverVersion)?.[1]) >= 34;

export function planSetChange(snapshot: ClusterState, wanted: SetFields, asked?: Renames): PlannedSetChange {
  const { set } = snapshot;
  const renames = outstandingRenames(snapshot, asked);
  const revisionHistoryLimit = canUpdateHistoryLimit(snapshot) ? undefined : wanted.revisionHistoryLimit;
  const next = withSetFields(set, { ...wanted, revisionHistoryLimit }, renames);
  const change: SetChange = { from: setFieldsOf(set), to: setFieldsOf(next), renames };
  const claims = claimChanges(set, next);
  const isUnfinished = hasUnfinishedRestarts(set);
  const mustRestart = (pod: Pod): boolean =>
    lacksVolumes(next, pod) ||
    needsNewSubdomain(next, pod) ||
    (changesMounts(change) ? !hasNewMounts(pod, change) : isUnfinished && isOutdated(set, pod));

  const pods = podsOf(set, snapshot.pods);
  const restartsAny = pods.some(mustRestart);
  const changesOnlyClaims = haveSameImmutableFields(setFieldsOf(withChanges(set, claims)), change.to);
  const needsSet = !changesOnlyClaims || restartsAny || isUnfinished || renames !== undefined;
  const when = restartsAny || changesMounts(change) ? 'first' : 'last';
  return {
    template: needsSet || claims.length > 0 ? { when, claims, set: needsSet ? change : undefined } : undefined,
    restarts: ({ pod }) => pod !== undefined && mustRestart(pod),
    isLowestFirst: pods.some((pod) => lacksVolumes(next, pod)),
  };
}
