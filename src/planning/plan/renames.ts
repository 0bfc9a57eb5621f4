// Renaming a volumeClaimTemplate: each of its PVs is bound to a PVC with the new name.
import { replacementClaim } from '../../model/claim-manifest.ts';
import { claimIn, type ClusterState } from '../../model/cluster-state.ts';
import type { Claim, StatefulSet } from '../../model/objects.ts';
import { claimNameOf, classOf, ordinalAfter, requestOf, templateNamesOf, templatesOf } from '../../model/replicas.ts';
import { nameOfTemplate, type Renames } from '../../model/set-fields.ts';
import { claimFromTemplate } from '../../model/template-claim.ts';

export interface ClaimRename {
  ordinal: number;
  /** The new name of the volumeClaimTemplate. */
  template: string;
  old: Claim;
  /** The name of the PVC that takes its place. */
  to: string;
}

/** The existing PVCs that have the old name of a renamed volumeClaimTemplate, those of scaled-down replicas too. */
export function claimRenames(
  { namespace, name }: { namespace?: string; name: string },
  claims: Claim[],
  renames: Renames = {},
): ClaimRename[] {
  return claims
    .filter(({ metadata }) => metadata.namespace === namespace)
    .flatMap((old) =>
      Object.entries(renames).flatMap(([from, template]) => {
        const ordinal = ordinalAfter(`${from}-${name}`, old.metadata.name);
        return ordinal === undefined ? [] : { ordinal, template, old, to: claimNameOf(template, name, ordinal) };
      }),
    );
}

export const isBound = (claim: Claim | undefined): boolean => claim?.status?.phase === 'Bound';

/** The renames that are still to be made: of the template, or of PVCs that an earlier run didn't get to. */
export function outstandingRenames(snapshot: ClusterState, renames: Renames = {}): Renames | undefined {
  const names = templateNamesOf(snapshot.set);
  const hasClaimsLeft = (from: string, next: string): boolean =>
    claimRenames(snapshot.set.metadata, snapshot.claims, { [from]: next }).some(
      ({ old, to }) =>
        !old.metadata.deletionTimestamp && (!isBound(claimIn(snapshot, to)) || old.status?.phase === 'Lost'),
    );
  const left = Object.entries(renames).filter(
    ([from, next]) => names.includes(from) || (names.includes(next) && hasClaimsLeft(from, next)),
  );
  return left.length > 0 ? Object.fromEntries(left) : undefined;
}

/**
 * The PVC with the new name. It names the old PVC's PV, so it stays Pending until it is given that PV. While it exists,
 * the controller can't create an empty one.
 */
export function renamedClaim(successor: StatefulSet, { ordinal, template, old }: ClaimRename): Claim {
  const source = templatesOf(successor).find((each) => nameOfTemplate(each) === template) ?? {};
  const { name, labels, annotations } = claimFromTemplate(successor, source, ordinal).metadata;
  const metadata = {
    ...old.metadata,
    name,
    labels: { ...old.metadata.labels, ...labels },
    annotations: { ...old.metadata.annotations, ...annotations },
    managedFields: undefined,
  };
  const { volumeName: volume, volumeAttributesClassName: attributesClass } = old.spec;
  return replacementClaim({ ...old, metadata }, { storageClass: classOf(old), attributesClass, volume });
}

/** Whether a PVC that has the new name already can be given the old PVC's PV. */
export function canTakeVolumeOf(old: Claim, claim: Claim): boolean {
  if (claim.spec.volumeName) return claim.spec.volumeName === old.spec.volumeName;
  return classOf(claim) === classOf(old) && requestOf(claim) <= requestOf(old);
}
