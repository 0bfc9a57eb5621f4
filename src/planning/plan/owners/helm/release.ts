import type { Claim, StatefulSet } from '../../../../model/objects.ts';
import { templatesOf } from '../../../../model/replicas.ts';
import { changedFields, FIELDS, storageFieldsOf, withChanges, type ClaimChange } from '../change.ts';

/** A StatefulSet as the release rendered it, or a PVC in the form that `setOfClaim` gives it. */
export interface Rendered {
  set: StatefulSet;
  /** Its file, within the chart: `templates/primary.yaml`, or `charts/redis/templates/master.yaml`. */
  file: string;
  /** As it is in the cluster. For a StatefulSet, it is read only if the release has another, or a PVC. */
  live?: StatefulSet;
}

/** What Helm stored of the revision that is deployed. It holds passwords, so only keys may be shown. */
export interface Release {
  name: string;
  namespace: string;
  chart: { name: string; version?: string };
  /** The chart's values, overridden by the user's. */
  values: unknown;
  userValues: unknown;
  /** The text of the chart's templates, by file. Helm doesn't store those of subcharts. */
  files: Map<string, string>;
  /** The keys under which subcharts have their values. */
  subcharts: string[];
  rendered: Rendered[];
}

/** A PVC of the release takes its values like a StatefulSet whose only volumeClaimTemplate has the PVC's name. */
export const setOfClaim = (claim: Claim): StatefulSet => ({
  kind: 'PersistentVolumeClaim',
  metadata: claim.metadata,
  spec: { selector: {}, template: {}, volumeClaimTemplates: [claim] },
});

export const isClaim = ({ kind }: StatefulSet): boolean => kind === 'PersistentVolumeClaim';

/** Unique within a release. */
export const renderedName = (set: StatefulSet): string => `${isClaim(set) ? 'PVC ' : ''}${set.metadata.name}`;

export const renderedAs = ({ rendered, namespace }: Release, live: StatefulSet): Rendered | undefined =>
  rendered.find(
    ({ set }) =>
      renderedName(set) === renderedName(live) && (set.metadata.namespace ?? namespace) === live.metadata.namespace,
  );

/** The rendered PVC with the cluster's values. What the chart leaves unset, such as a default StorageClass, stays unset. */
export function withLiveValues({ set }: Rendered, claim: Claim): StatefulSet {
  const [from, live] = [storageFieldsOf(templatesOf(set)[0] ?? {}), storageFieldsOf(claim)];
  const to = Object.fromEntries(FIELDS.map((field) => [field, from[field] === undefined ? undefined : live[field]]));
  return withChanges(set, [{ template: claim.metadata.name, from, to }]);
}

/** The changes that would make the release render the volumeClaimTemplates of `wanted`. */
export const changesTowards = ({ set }: Rendered, wanted: StatefulSet): ClaimChange[] =>
  templatesOf(wanted).flatMap((template) => {
    const name = template.metadata?.name ?? '';
    const stated = templatesOf(set).find(({ metadata }) => metadata?.name === name);
    const change = stated && { template: name, from: storageFieldsOf(stated), to: storageFieldsOf(template) };
    return change && changedFields(change).length > 0 ? change : [];
  });
