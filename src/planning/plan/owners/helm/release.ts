import type { StatefulSet } from '../../../../model/objects.ts';
import { templatesOf } from '../../../../model/replicas.ts';
import { changedFields, storageFieldsOf, type ClaimChange } from '../change.ts';

/** A StatefulSet as the release rendered it. */
export interface Rendered {
  set: StatefulSet;
  /** Its file, within the chart: `templates/primary.yaml`, or `charts/redis/templates/master.yaml`. */
  file: string;
  /** As it is in the cluster. It is read only where the release has several. */
  live?: StatefulSet;
}

/** What Helm stored of the revision that is deployed. It holds passwords, so only keys may be shown. */
export interface Release {
  name: string;
  namespace: string;
  chart: { name: string; version?: string };
  /** The user's values over the chart's. */
  values: unknown;
  userValues: unknown;
  /** The text of the chart's templates, by file. Helm doesn't store those of subcharts. */
  files: Map<string, string>;
  /** The keys under which subcharts have their values. */
  subcharts: string[];
  statefulSets: Rendered[];
}

export const renderedAs = ({ statefulSets, namespace }: Release, { metadata }: StatefulSet): Rendered | undefined =>
  statefulSets.find(
    ({ set }) => set.metadata.name === metadata.name && (set.metadata.namespace ?? namespace) === metadata.namespace,
  );

/** The changes that would make the release render the volumeClaimTemplates of `wanted`. */
export const changesTowards = ({ set }: Rendered, wanted: StatefulSet): ClaimChange[] =>
  templatesOf(wanted).flatMap((template) => {
    const name = template.metadata?.name ?? '';
    const stated = templatesOf(set).find(({ metadata }) => metadata?.name === name);
    const change = stated && { template: name, from: storageFieldsOf(stated), to: storageFieldsOf(template) };
    return change && changedFields(change).length > 0 ? change : [];
  });
