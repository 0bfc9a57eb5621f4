import type { Journal } from '../../journal/record.ts';
import type { RunnerReport } from '../../journal/run-report.ts';
import type { Usage } from '../../kube/usage.ts';
import type { Topology } from '../../model/cluster-state.ts';
import type {
  ClusterEvent,
  CronJob,
  Deployment,
  Lease,
  NodeSelectorRequirement,
  Pod,
  StatefulSet,
  VolumeSnapshot,
} from '../../model/objects.ts';
import { matchesRequirements } from '../../model/selectors.ts';
import type { WorkloadKind } from '../../model/workload.ts';
import type { Release } from '../../planning/plan/owners/helm/release.ts';
import type { FailedDeploy } from './gather/failed-deploys.ts';

/** Which workloads to report on. With no namespace, all of them. */
export interface Scope {
  namespace?: string;
  name?: string;
  selector?: NodeSelectorRequirement[];
  /** The kinds that a list shows in full. Any other is shown only if an operation has left something. */
  kinds?: WorkloadKind[];
}

/** A workload's journal, or why it can't be used. */
export interface JournalEntry {
  namespace: string;
  /** The StatefulSet's name. */
  name: string;
  configMap: string;
  journal?: Journal;
  /** The StatefulSet as the journal has it, if that is usable. */
  manifest?: StatefulSet;
  /** Why there is no `journal`. */
  fault?: { message: string; fix?: string };
}

/** Kinds that `status` reads, by kubectl's names for them. */
export type SurveyedKind =
  | 'statefulsets'
  | 'deployments'
  | 'cronjobs'
  | 'pods'
  | 'persistentvolumeclaims'
  | 'persistentvolumes'
  | 'nodes'
  | 'storageclasses'
  | 'csinodes'
  | 'events'
  | 'configmaps'
  | 'leases'
  | 'volumesnapshots'
  | 'pods/log';

/** `file` is for messages. `paths` has each `-f` as it was given. `files` repeats that in JSON, if there are several. */
export interface FileSource {
  file: string;
  files?: string[];
  paths?: string[];
}

/** All that was read, from a cluster or a file. The report is a pure function of this. */
export interface Survey extends Topology {
  source: { context: string } | FileSource;
  connectionFlags: string[];
  scope: Scope;
  now: number;
  sets: StatefulSet[];
  /** These two are read only where a PVC belongs to no StatefulSet. */
  deployments: Deployment[];
  cronJobs: CronJob[];
  events: ClusterEvent[];
  journals: JournalEntry[];
  /** The locks, and those of watchdogs. */
  leases: Lease[];
  /** Whether the Leases of watchdogs were listed. A file never has them. */
  areWatchdogsKnown?: boolean;
  /** The latest report of a detached runner, by its namespace and the stored name of its workload. */
  runs: Map<string, RunnerReport>;
  /** The end of the log of each crashing pod whose disks no kubelet has measured, by `namespace/pod`. */
  crashLogs: Map<string, string>;
  snapshots: VolumeSnapshot[];
  /** By `namespace/claim`. */
  usage: Map<string, Usage>;
  /** Nodes whose kubelet gave no figures, and why. */
  usageGaps: Map<string, string>;
  /** The end of each source mover's log, by `namespace/pod`. */
  moverLogs: Map<string, string>;
  /** Why some files of a directory were skipped, a sentence for each. */
  skippedFiles: string[];
  /** The Helm releases, by `namespace/statefulset`. */
  releases: Map<string, Release | 'forbidden'>;
  /** By `namespace/statefulset`. */
  failedDeploys: Map<string, FailedDeploy>;
  /** What couldn't be read, and why. Nothing may be concluded from its absence. */
  unread: Map<SurveyedKind, string>;
}

export const emptySurvey = (source: Survey['source'], scope: Scope, now: number): Survey => ({
  source,
  connectionFlags: [],
  scope,
  now,
  sets: [],
  deployments: [],
  cronJobs: [],
  pods: [],
  claims: [],
  volumes: [],
  nodes: [],
  csiNodes: [],
  namespaces: [],
  classes: [],
  events: [],
  journals: [],
  leases: [],
  runs: new Map(),
  crashLogs: new Map(),
  snapshots: [],
  usage: new Map(),
  usageGaps: new Map(),
  moverLogs: new Map(),
  skippedFiles: [],
  releases: new Map(),
  failedDeploys: new Map(),
  unread: new Map(),
});

export const namespacedNameOf = ({ metadata }: { metadata: { name: string; namespace?: string } }): string =>
  `${metadata.namespace}/${metadata.name}`;

export const isUnscheduled = (pod: Pod): boolean =>
  !pod.spec.nodeName && !pod.metadata.deletionTimestamp && pod.status?.phase === 'Pending';

/** The controller puts this on every replica's pod. */
export const POD_NAME_LABEL = 'statefulset.kubernetes.io/pod-name';

export const isSelected = (selector: Scope['selector'], set: StatefulSet | undefined): boolean =>
  !selector || (!!set && matchesRequirements(selector, set.metadata.labels));
