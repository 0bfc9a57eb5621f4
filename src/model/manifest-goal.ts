import type { Goal, VolumeGoal } from './goal.ts';
import type { Claim, ClaimTemplate, StatefulSet } from './objects.ts';
import { accessModeOf, classOf, namedClaimsOf } from './replicas.ts';
import { nameOfTemplate, setFieldsOf } from './set-fields.ts';

function volumeGoalOf(name: string, claim: ClaimTemplate): VolumeGoal {
  const size = claim.spec?.resources?.requests?.storage;
  return {
    name,
    size: size ? { to: size } : undefined,
    storageClass: classOf(claim) ?? undefined,
    attributesClass: claim.spec?.volumeAttributesClassName || undefined,
    accessMode: accessModeOf(claim),
  };
}

/**
 * The goal that a StatefulSet's manifest states. `claims` are the PVC manifests of its namespace. Nothing in the goal
 * depends on the cluster, so the same manifest resumes an unfinished operation.
 */
export function goalOfManifest(
  manifest: StatefulSet,
  claims: Claim[],
  { renames = {}, strategy = 'copy' }: Partial<Pick<Goal, 'renames' | 'strategy'>> = {},
): Goal {
  const set = setFieldsOf(manifest);
  const byName = namedClaimsOf(manifest).flatMap(({ template, claimName }) => {
    const claim = claims.find(({ metadata }) => metadata.name === claimName);
    return claim ? { ...volumeGoalOf(template, claim), claim: claimName } : [];
  });
  return {
    command: 'apply',
    volumes: [...set.claimTemplates.map((template) => volumeGoalOf(nameOfTemplate(template), template)), ...byName],
    set,
    renames: Object.keys(renames).length > 0 ? renames : undefined,
    strategy,
  };
}
