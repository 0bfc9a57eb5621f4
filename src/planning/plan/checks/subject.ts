import { claimIn, named } from '../../../model/cluster-state.ts';
import { pluginCommand } from '../../../model/command-line.ts';
import type { Claim, Pod, Volume } from '../../../model/objects.ts';
import type { ReplicaPlan, VolumePlan } from '../../../model/plan.ts';
import { isRemovedWithClaims } from '../../../model/replicas.ts';
import type { CheckInput } from './check.ts';

export interface PlannedClaim {
  plan: VolumePlan;
  claim: Claim;
}

/** The volumes of the plan that match, each with its PVC. */
export function claimsWhere({ plan, replicas }: CheckInput, matches: (volume: VolumePlan) => boolean): PlannedClaim[] {
  const claims = new Map(replicas.flatMap(({ volumes }) => volumes).map(({ claimName, claim }) => [claimName, claim]));
  return plan.replicas
    .flatMap(({ volumes }) => volumes.filter(matches))
    .flatMap((volume) => {
      const claim = claims.get(volume.claim);
      return claim ? [{ plan: volume, claim }] : [];
    });
}

/** Whether the run will skip this replica, because a scale-down has removed it together with its PVCs. */
export const willBeSkipped = (snapshot: CheckInput['snapshot'], { ordinal, volumes }: ReplicaPlan): boolean =>
  isRemovedWithClaims(
    snapshot.set,
    ordinal,
    volumes.map(({ claim }) => claimIn(snapshot, claim)),
  );

export const claimNames = (claims: PlannedClaim[]): string[] => claims.map(({ plan }) => plan.claim).sort();

export function podsToStop({ plan, replicas }: CheckInput): Pod[] {
  const restarted = new Set(plan.replicas.filter(({ restart }) => restart).map(({ name }) => name));
  return replicas.flatMap(({ name, pod }) => (pod && restarted.has(name) ? [pod] : []));
}

export const commandFor = ({ snapshot }: CheckInput, command: string, ...flags: string[]): string =>
  pluginCommand(snapshot.address, command, snapshot.set.metadata.name, ...flags);

/** The PV that a PVC will be bound to after its turn, if that exists already. */
export const newVolumeOf = ({ snapshot, newVolumes }: CheckInput, plan: VolumePlan): Volume | undefined =>
  named(snapshot.volumes, plan.action === 'revert' ? plan.volume : newVolumes?.get(plan.claim));
