import type { CopyProgress, ReplicaStep, Wait } from '../../model/events.ts';
import type { Role } from '../../model/members.ts';
import type { Location } from '../../model/plan.ts';
import type { Span } from '../../model/span.ts';
import type { Track } from './track.ts';

export type OpenWait = Wait & { since: number };

/** What the live view and the log know about one replica. */
export interface Row {
  set: string;
  name: string;
  /** The pod's name. In a fleet, `namespace/name`. */
  label: string;
  node?: string;
  zone?: string;
  /** Where it began and where it is to go. Once it has landed, `to` is where it did. */
  move?: { from: Location; to: Location };
  role?: Role;
  track: Track;
  step: ReplicaStep;
  stepSince: number;
  detail?: string;
  progress?: CopyProgress;
  wait?: OpenWait;
  expectedDowntime?: Span;
  /** `--max-downtime`. */
  capSeconds?: number;
  downSince?: number;
  downtimeSeconds?: number;
  /** The steps that it has left behind, and the seconds spent in each. */
  spent: Partial<Record<ReplicaStep, number>>;
  /** By claim: what becomes of it, and what its mover last said. */
  volumes: Record<string, { change?: string; moverSaid?: string }>;
  /** The last few, oldest first. */
  events: { at: number; text: string }[];
}
