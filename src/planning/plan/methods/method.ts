import type { ClusterState } from '../../../model/cluster-state.ts';
import type { Finding } from '../../../model/finding.ts';
import type { Settings } from '../../../model/goal.ts';
import type { BackupPlan, Plan, ReplicaPlan, VolumePlan } from '../../../model/plan.ts';
import type { CheckInput } from '../checks/check.ts';

/** What a volume method adds to planning. Its properties are in model/volume-methods.ts. */
export interface MethodPlanner {
  /** When `--strategy` names this method: plans a volume that would otherwise be copied. */
  insteadOfCopy(cluster: ClusterState, copy: VolumePlan, settings: Settings): VolumePlan;
  /** Plans the rollback of a volume that this method replaced. `copy` is the plan to use if this method can't. */
  undo(cluster: ClusterState, done: VolumePlan & BackupPlan, copy: VolumePlan, settings: Settings): VolumePlan;
  /** The fields that it adds to every plan, whichever method that uses. */
  planFields(cluster: ClusterState, replicas: ReplicaPlan[], settings: Settings): Partial<Plan>;
  findings(subject: CheckInput): Finding[];
}
