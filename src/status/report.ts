import type { Usage } from '../kube/usage.ts';
import type { ChangeWindow } from '../model/change-window.ts';
import type { Finding, Severity } from '../model/finding.ts';
import type { Command } from '../model/goal.ts';
import type { MemberRole } from '../model/members.ts';
import type { KeptSnapshot, KeptVolume } from '../model/outcome.ts';
import type { Location, VolumePlan, VolumeShape } from '../model/plan.ts';
import type { TimeEstimate } from '../model/time-estimate.ts';
import type { ClaimOwner } from '../planning/plan/owners/claim-owner.ts';
import type { WorkPhase } from '../planning/plan/work-phases.ts';

// What `status` has to say, as plain data. Scripts read it as JSON, so fields are only ever added.

export interface TemplateStatus {
  name: string;
  size?: string;
  storageClass?: string;
  attributesClass?: string;
}

export interface VolumeStatus {
  template: string;
  claim: string;
  /** The PVC's phase, or `Terminating`, `Missing` or `Unknown`. */
  phase: string;
  requested?: string;
  /** The actual capacity. */
  size?: string;
  storageClass?: string;
  attributesClass?: string;
  accessModes?: string[];
  volume?: string;
  reclaimPolicy?: string;
  usage?: Usage;
}

export type ReplicaState = 'ready' | 'unready' | 'pending' | 'stopping' | 'held' | 'missing' | 'leftover' | 'unknown';

/** It has a role only with `--app`. */
export interface ReplicaStatus extends Partial<MemberRole> {
  name: string;
  ordinal: number;
  state: ReplicaState;
  node?: string;
  zone?: string;
  volumes: VolumeStatus[];
  /** A Deployment has one replica, which stands for all these pods. */
  pods?: PodStatus[];
}

export type PodStatus = Pick<ReplicaStatus, 'name' | 'state' | 'node' | 'zone'>;

/** The copy of one PVC while its replica runs, as the mover reports it. */
export interface CopyStatus {
  claim: string;
  /** `cold`: made only while the replica is down. `lost`: its mover has ended. `unknown`: its log wasn't read. */
  state: 'starting' | 'copying' | 'caught-up' | 'final' | 'cold' | 'lost' | 'unknown';
  bytesDone?: number;
  bytesTotal?: number;
  /** Since the last pass ended. */
  behindSeconds?: number;
  /** What changed during that pass. */
  behindBytes?: number;
  addedDowntimeSeconds?: number;
}

export interface TurnStatus {
  name: string;
  /** `in-place`: its volumes grow or change with no restart. */
  stage: 'pending' | 'stopping' | 'swapping' | 'releasing' | 'restoring' | 'done' | 'in-place';
  /** What its work consists of. */
  phases: WorkPhase[];
  downtimeSeconds?: number;
  /** While it is down for its turn. */
  downSince?: string;
  /** The latest estimate of its whole downtime, in seconds. */
  expectedDowntime?: TimeEstimate;
  /** Set when it moves. */
  move?: { from: Location; to: Location };
  /** What the final copy is expected to add to a plain restart. */
  addedDowntimeSeconds?: number;
  copies: CopyStatus[];
}

export const isMidTurn = ({ stage }: TurnStatus): boolean => !['pending', 'in-place', 'done'].includes(stage);

/** The change to the PVCs of one volumeClaimTemplate. */
export interface VolumeChange {
  template: string;
  /** Absent where only the template changes. */
  action?: VolumePlan['action'];
  from: VolumeShape;
  to: VolumeShape;
}

export interface DownStatus {
  name: string;
  since?: string;
  /**
   * What will start it again. `run` is a process on someone's machine, and `runner` a detached one. `kubernetes`:
   * nothing of ours keeps it down. `unknown`: we hold it, and the Leases couldn't be read.
   */
  broughtBackBy: 'run' | 'runner' | 'watchdog' | 'kubernetes' | 'nobody' | 'unknown';
  /** With `run`: whether a watchdog takes over if that process dies. */
  hasWatchdog?: boolean;
}

/** A detached run that has yet to finish with this StatefulSet. */
export interface DetachedRun {
  id: string;
  command: string;
  window?: ChangeWindow;
  changes: VolumeChange[];
}

export interface OperationStatus {
  id: string;
  command: Command;
  /** `unfinished`: it was running, and now no process holds its lock. */
  state: 'running' | 'prepared' | 'waiting' | 'unfinished';
  /** It is being rolled back. */
  undoing?: boolean;
  startedAt: string;
  startedBy: string;
  /** Who is running it now. */
  holder?: string;
  changes: VolumeChange[];
  /** For `apply`: a few words for each other change of the StatefulSet. */
  otherChanges?: string[];
  /** Until it has closed. */
  window?: ChangeWindow;
  replicas: TurnStatus[];
}

/** A better size for one template's volumes, by the kubelets' figures. */
export interface Sizing {
  template: string;
  need: 'grow' | 'shrink';
  /** Of the fullest volume's space or inodes. */
  percent: number;
  size: string;
  suggested: string;
  /** Over all replicas. Below zero for a saving. */
  changeBytes: number;
  command: string;
}

export interface ClaimStatus extends Pick<VolumeStatus, 'phase' | 'size' | 'storageClass' | 'volume'> {
  namespace: string;
  name: string;
  /** Null if nothing owns or mounts it. Absent if that isn't known. */
  owner?: ClaimOwner | null;
  /** An operation has created it for a copy. */
  temporary?: true;
}

export interface SetStatus {
  kind: 'StatefulSet' | 'Deployment' | 'PersistentVolumeClaim';
  namespace: string;
  /** As the commands take it: `db`, `deployment/web` or `pvc/data`. */
  name: string;
  exists: boolean;
  /** The severity of its worst finding. */
  severity?: Severity;
  desired: number;
  /** Absent when pods couldn't be read. */
  ready?: number;
  templates: TemplateStatus[];
  /** The PVCs that its pod template mounts by name, if any. `name` is the pod's volume. */
  namedClaims?: { name: string; claim: string }[];
  replicas: ReplicaStatus[];
  kept: KeptVolume[];
  /** From `--snapshot-first`. */
  snapshots: (KeptSnapshot & { ready: boolean })[];
  /** Its replicas that aren't Ready, those that we hold first. */
  down?: DownStatus[];
  detachedRun?: DetachedRun;
  operation?: OperationStatus;
  /** An unfinished operation, set aside while `operation` runs. */
  parked?: OperationStatus;
  lastOperation?: { id: string; command: Command; state: string; finishedAt?: string };
  sizing?: Sizing[];
  findings: Finding[];
}

export interface StatusReport {
  context?: string;
  file?: string;
  /** With more than one `-f`. */
  files?: string[];
  /** Each `-f` as it was given, for the commands that the report suggests. */
  paths?: string[];
  /** When the cluster was read. Absent for a file. */
  now?: number;
  /** For the commands that the report suggests. */
  connectionFlags: string[];
  /** Absent for every namespace. */
  namespace?: string;
  /** Set when one StatefulSet was asked for. */
  name?: string;
  selector?: string;
  /** Worst first. */
  statefulSets: SetStatus[];
  /** In a list, and for `pvc/NAME`. */
  claims?: ClaimStatus[];
  /** The totals, if every suggested size were applied. */
  sizing?: { addBytes: number; saveBytes: number };
  /** Those that belong to no one StatefulSet. */
  findings: Finding[];
}

/** For `-o json` and `-o yaml`, where all findings are in one list. */
export function documentOf({ statefulSets, findings, connectionFlags, paths, now, ...rest }: StatusReport): object {
  const ofSets = statefulSets.flatMap(({ namespace, name, findings: own }) =>
    own.map((finding) => ({ ...finding, namespace, statefulSet: name })),
  );
  return {
    ...rest,
    findings: [...ofSets, ...findings],
    statefulSets: statefulSets.map(({ findings: _, ...set }) => set),
  };
}
