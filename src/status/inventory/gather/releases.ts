import type { Cluster } from '../../../kube/cluster.ts';
import { inParallel } from '../../../model/concurrency.ts';
import { setKey } from '../../../model/marks.ts';
import { helmSourceOf } from '../../../planning/plan/owners/detect.ts';
import type { SetObjects } from '../grouping.ts';
import type { Survey } from '../survey.ts';

/** A release can unpack to many megabytes. */
const AT_ONCE = 4;

export const hadTemplateChanged = ({ entry }: SetObjects): boolean =>
  entry?.journal?.history.some(({ template }) => template !== undefined) ?? false;

const hadClaimChanged = ({ entry }: SetObjects): boolean =>
  entry?.journal?.history.some(({ plan }) => plan.namedClaims !== undefined) ?? false;

/** In a list, only for the workloads that we have changed: a fleet's releases are large, and full of secrets. */
export async function readReleases(cluster: Cluster, survey: Survey, groups: SetObjects[]): Promise<void> {
  const wanted = groups.filter(
    (group) =>
      group.exists &&
      !group.entry?.journal?.operation &&
      (survey.scope.name !== undefined || hadTemplateChanged(group) || hadClaimChanged(group)),
  );
  await inParallel(wanted, AT_ONCE, async ({ namespace, name, set, replicas }) => {
    const claims = replicas.flatMap(({ volumes }) =>
      volumes.flatMap(({ claim, mountedBy }) => (mountedBy && claim) || []),
    );
    const [source] = [...(set ? [set] : []), ...claims].flatMap((object) => helmSourceOf(object) ?? []);
    if (!source) return;
    // Its parsers are slow to load.
    const { readRelease } = await import('../../../planning/inventory/helm.ts');
    const release = await readRelease(cluster, source);
    if (release) survey.releases.set(setKey(namespace, name), release);
  });
}
