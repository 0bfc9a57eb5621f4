import type { CopyProgress, ReplicaStep, Wait } from '../../model/events.ts';
import type { MemberRole } from '../../model/members.ts';
import type { Location } from '../../model/plan.ts';
import type { TimeEstimate } from '../../model/time-estimate.ts';
import type { PhaseProgress } from './phase-progress.ts';

export type OpenWait = Wait & { since: number };

/** What the live view and the log know about one replica. */
export interface ReplicaRow {
  set: string;
  name: string;
  /** The pod's name. In a fleet, `namespace/name`. */
  label: string;
  node?: string;
  zone?: string;
  /** Its old node and its target. Once the pod is scheduled, `to` is its actual node. */
  move?: { from: Location; to: Location };
  role?: MemberRole;
  track: PhaseProgress;
  step: ReplicaStep;
  stepSince: number;
  detail?: string;
  progress?: CopyProgress;
  wait?: OpenWait;
  expectedDowntime?: TimeEstimate;
  /** `--max-downtime`. */
  capSeconds?: number;
  downSince?: number;
  downtimeSeconds?: number;
  /** The seconds spent in each finished step. */
  spent: Partial<Record<ReplicaStep, number>>;
  /** By PVC: the planned change, and its mover's latest message. */
  volumes: Record<string, { change?: string; moverSaid?: string }>;
  /** The last few, oldest first. */
  events: { at: number; text: string }[];
}
