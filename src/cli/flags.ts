import { APP_NAMES, AUTO } from '../model/app-names.ts';
import type { Flags } from './command.ts';

export const FLEET_FLAGS: Flags = {
  selector: { alias: 'l', value: 'SELECTOR', describe: 'Pick StatefulSets by label, in place of NAME' },
  'all-namespaces': { alias: 'A', describe: 'Pick StatefulSets in every namespace, in place of NAME' },
};

export const DOCUMENT_FLAGS: Flags = {
  output: { alias: 'o', value: 'FORMAT', choices: ['json', 'yaml'], describe: 'Print one document on stdout' },
};

export const CONSENT_FLAGS: Flags = {
  'dry-run': { describe: 'Run the checks and show the plan; store nothing in the cluster' },
  yes: { alias: 'y', describe: 'Agree to the plan without being asked' },
  confirm: { value: 'NAME', describe: "Stands for typing the StatefulSet's name, where that is asked for" },
  accept: { value: 'CHECK', repeatable: true, complete: 'check', describe: 'Override one named check' },
  timeout: { value: 'DURATION', describe: 'Longest wait without progress (default 10m)' },
  output: {
    alias: 'o',
    value: 'FORMAT',
    choices: ['json', 'yaml', 'manifests'],
    describe: 'Print one document on stdout; manifests is for --detach --dry-run',
  },
  detach: { describe: 'Hand the run to a Job in the cluster, and return once it has begun' },
  'runner-image': { value: 'IMAGE', describe: 'For the watchdog or --detach: an image with Node 22 or later' },
  'runner-namespace': {
    value: 'NAME',
    complete: 'namespace',
    describe: 'For the watchdog or --detach: an existing namespace (default: a new one, for this run alone)',
  },
};

export const REPLICA_FLAGS: Flags = {
  replica: { value: 'N', repeatable: true, complete: 'replica', describe: 'Only this ordinal' },
};

export const VOLUME_FLAGS: Flags = {
  volume: {
    value: 'NAME',
    repeatable: true,
    complete: 'volume',
    describe: "Which claim template, or the pod's volume for a claim mounted by name; needed when there are several",
  },
  'allow-shrink': { describe: 'Let a volume get smaller, by a copy or a rebuild' },
  strategy: {
    value: 'HOW',
    choices: ['copy', 'snapshot', 'rebuild'],
    describe: 'How a new volume gets its data; rebuild starts it empty, to refill from peers (default copy)',
  },
};

export const MOVE_STRATEGY_FLAGS: Flags = {
  strategy: {
    value: 'HOW',
    choices: ['copy', 'snapshot'],
    describe: "How a disk that can't follow is replaced; snapshot needs no --allow-copy (default copy)",
  },
};

export const SNAPSHOT_FLAGS: Flags = {
  'snapshot-first': { describe: 'Take a snapshot of each volume before anything changes, and keep it until cleanup' },
  'snapshot-class': {
    value: 'CLASS',
    complete: 'snapshot-class',
    describe: "The VolumeSnapshotClass (default: the driver's default, or its only one)",
  },
};

export const ALLOW_COPY_FLAGS: Flags = {
  'allow-copy': { describe: 'Replace a volume by a copy where nothing less will do' },
};

export const ALLOW_RESTART_FLAGS: Flags = {
  'allow-restart': { describe: 'Let an expansion restart pods, if the driver turns out to need it' },
};

export const WHERE_FLAGS: Flags = {
  'to-node': { value: 'NODE', repeatable: true, complete: 'node', describe: 'Move to this node' },
  'to-node-selector': { value: 'SELECTOR', describe: 'Move to nodes with these labels' },
  'to-zone': { value: 'ZONE', complete: 'zone', describe: 'Move to this zone' },
  'from-node': { value: 'NODE', repeatable: true, complete: 'node', describe: 'Move off this node' },
  'from-node-selector': { value: 'SELECTOR', describe: 'Move off nodes with these labels' },
  spread: { value: 'BY', choices: ['node', 'zone'], describe: 'Unstack replicas that share a node or a zone' },
  pin: { describe: 'Also write the destination into the pod template' },
  tolerate: { value: 'KEY[=VALUE][:EFFECT]', repeatable: true, describe: 'With --pin: add this toleration' },
};

export const ORDER_FLAGS: Flags = {
  order: { value: 'N,N', describe: 'Replica order (default: those already down, then highest first)' },
};

export const APP_FLAGS: Flags = {
  app: {
    value: 'NAME',
    choices: [...APP_NAMES, AUTO],
    describe: 'Ask this database for its leader and lag, in its own pods; auto goes by the image',
  },
  'app-file': { value: 'FILE', complete: 'file', describe: 'The same, with a profile of your own' },
};

/** How replicas are stopped and their data copied. */
export const PACE_FLAGS: Flags = {
  ...APP_FLAGS,
  'leader-selector': { value: 'SELECTOR', describe: 'The one pod with these labels goes last' },
  'leader-command': { value: 'COMMAND', describe: "Prints the name of the leader's pod, which goes last" },
  switchover: { value: 'COMMAND', describe: "Run before the leader's turn, to hand its role over" },
  gate: { value: 'COMMAND', describe: 'Run before each stop and after each start, until it exits 0' },
  settle: {
    value: 'DURATION',
    describe: 'How long a replica must stay Ready (default minReadySeconds, at least 10s; 30s for a rebuild)',
  },
  prepare: { describe: 'Copy ahead and exit with every replica serving; resume cuts over' },
  'start-at': { value: 'TIME', describe: 'With --detach: only copy ahead until this time, then cut over' },
  deadline: { value: 'TIME', describe: 'Stop no replica after this time: 22:30, an RFC 3339 time, or 30m from now' },
  'max-downtime': {
    value: 'DURATION',
    describe: 'Stop no replica that may be down for longer, and bring back one that would be',
  },
  verify: {
    value: 'WHAT',
    choices: ['changed', 'full'],
    describe: 'What is checksummed while the replica is down (default changed)',
  },
  cold: { describe: 'Copy a volume only while its replica is down' },
  parallel: { value: 'N', describe: 'How many replicas are copied ahead at once (default 2)' },
  bwlimit: { value: 'RATE', describe: 'Bytes a second for each warm copy, such as 50Mi' },
  'mover-image': { value: 'IMAGE', describe: 'The image that copies data (or set STS_STORAGE_MOVER_IMAGE)' },
  'helper-image': { value: 'IMAGE', describe: 'An image with Node 22 or later, if the mover image has none' },
  'mover-pull-secret': { value: 'NAME', describe: "The Secret that pulls the mover's images" },
  'mover-template': {
    value: 'FILE',
    complete: 'file',
    describe: 'A Pod with resources, labels, annotations, a priority class or tolerations for the movers',
  },
  'pause-owner': { describe: 'Pause a known operator by its own switch for the run' },
  'pause-deployment': { value: 'NS/NAME', describe: "Scale this operator's Deployment to zero for the run" },
};
