import type { CheckId } from '../../../model/checks.ts';
import type { ClusterState } from '../../../model/cluster-state.ts';
import type { Severity } from '../../../model/finding.ts';
import type { Goal, Settings } from '../../../model/goal.ts';
import type { Plan } from '../../../model/plan.ts';
import type { Replica } from '../../../model/replicas.ts';

export interface CheckInput {
  snapshot: ClusterState;
  replicas: Replica[];
  goal: Goal;
  settings: Settings;
  plan: Plan;
  /** Once the run is under way: the names of the new PVs that exist, by the name of the PVC that each is for. */
  newVolumes?: Map<string, string | undefined>;
  /** True for the last check before an eviction. `plan` then has only the replica that is about to stop. */
  isNext?: boolean;
}

export interface Verdict {
  /** Default `error`, which refuses the command. */
  severity?: Severity;
  message: string;
  fix: string;
}

export interface Check {
  id: CheckId;
  judge(subject: CheckInput): Verdict[];
}
