import { isTemporary, setKey } from '../model/marks.ts';
import type { Claim } from '../model/objects.ts';
import { classOf } from '../model/replicas.ts';
import { matchesRequirements } from '../model/selectors.ts';
import { deploymentAsWorkload, kindOf, objectNameOf } from '../model/workload.ts';
import { claimOwnerFinder, workloadNameOf, type ClaimOwner } from '../planning/plan/owners/claim-owner.ts';
import { isSelected, namespacedNameOf, type Survey } from './inventory/survey.ts';
import type { ClaimStatus } from './report.ts';

export const phaseOf = ({ metadata, status }: Claim): string =>
  metadata.deletionTimestamp ? 'Terminating' : (status?.phase ?? 'Unknown');

/** A PVC has no owner only if everything that could mount it was read. A file can't show that a kind is absent. */
const areOwnersKnown = ({ unread, source, deployments }: Survey): boolean =>
  !(['pods', 'deployments', 'cronjobs'] as const).some((kind) => unread.has(kind)) &&
  !('file' in source && deployments.length === 0);

/** Every PVC in a list's scope, or the one that `pvc/NAME` names, with its owner. */
export function claimsOf(survey: Survey): ClaimStatus[] | undefined {
  const { namespace, name, selector } = survey.scope;
  if (name !== undefined && kindOf(name) !== 'pvc') return undefined;
  const ownerOf = claimOwnerFinder(survey);
  const workloads = selector ? [...survey.sets, ...survey.deployments.map(deploymentAsWorkload)] : [];
  const selected = new Set(workloads.filter((set) => isSelected(selector, set)).map(namespacedNameOf));
  const isInScope = (claim: Claim, owner: ClaimOwner | undefined): boolean =>
    !selector ||
    matchesRequirements(selector, claim.metadata.labels) ||
    selected.has(setKey(claim.metadata.namespace ?? '', workloadNameOf(claim, owner) ?? ''));
  const nobody = areOwnersKnown(survey) ? null : undefined;
  return survey.claims.flatMap((claim) => {
    const { metadata, spec, status } = claim;
    if (namespace !== undefined && metadata.namespace !== namespace) return [];
    if (name !== undefined && metadata.name !== objectNameOf(name)) return [];
    const owner = ownerOf(claim);
    if (!isInScope(claim, owner)) return [];
    return {
      namespace: metadata.namespace ?? '',
      name: metadata.name,
      owner: owner ?? nobody,
      temporary: isTemporary(claim) || undefined,
      phase: phaseOf(claim),
      size: status?.capacity?.storage ?? spec.resources?.requests?.storage,
      storageClass: classOf(claim),
      volume: spec.volumeName,
    };
  });
}
