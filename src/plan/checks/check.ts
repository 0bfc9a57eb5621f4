import type { CheckInfo, Severity } from '../../model/finding.ts';
import type { Goal, Settings } from '../../model/goal.ts';
import type { Replica } from '../../model/replicas.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Plan } from '../plan.ts';

export interface Subject {
  snapshot: Snapshot;
  replicas: Replica[];
  goal: Goal;
  settings: Settings;
  plan: Plan;
}

export interface Verdict {
  /** Default `error`, which refuses the command. */
  severity?: Severity;
  message: string;
  fix: string;
}

export interface Check extends CheckInfo {
  judge(subject: Subject): Verdict[];
}
