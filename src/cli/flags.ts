import { APP_NAMES, AUTO, NONE } from '../model/app-names.ts';
import { OLDEST_NODE } from '../mover/spec/agent-config.ts';
import { inGroup, type Flags } from './command.ts';

export const FLEET_FLAGS = inGroup('select', {
  selector: { alias: 'l', value: 'SELECTOR', describe: 'Select StatefulSets by label instead of by name' },
  'all-namespaces': { alias: 'A', describe: 'Select StatefulSets in all namespaces' },
  include: {
    value: 'KINDS',
    repeatable: true,
    describe: 'Select Deployments, PVCs that no pod uses, or both, as well as StatefulSets: deployments,pvcs',
  },
});

export const DOCUMENT_FLAGS = inGroup('output', {
  output: { alias: 'o', value: 'FORMAT', choices: ['json', 'yaml'], describe: 'Print the result as JSON or YAML' },
});

/** The flags of every command that shows a plan and then changes the cluster. */
export const PLAN_FLAGS: Flags = {
  ...inGroup('plan', {
    'dry-run': { describe: 'Run the checks and show the plan, but change nothing' },
    yes: { alias: 'y', describe: 'Accept the plan without a prompt' },
    confirm: {
      value: 'NAME',
      describe:
        "Confirm a destructive operation without a prompt. NAME is the StatefulSet's name; with -l or -A, it is their count, such as 3-statefulsets",
    },
    accept: {
      value: 'CHECK',
      repeatable: true,
      complete: 'check',
      describe: 'Continue even though the check with this id fails',
    },
  }),
  timeout: {
    group: 'timing',
    value: 'DURATION',
    describe: 'Fail if a step makes no progress for this long (default 10m)',
  },
  output: {
    group: 'output',
    alias: 'o',
    value: 'FORMAT',
    choices: ['json', 'yaml', 'manifests'],
    describe:
      'Print the result as JSON or YAML. With --detach --dry-run, manifests prints the Job and its other objects for you to apply',
  },
  ...inGroup('detach', {
    detach: { describe: 'Run the operation as a Job in the cluster, and exit once it has started' },
    'runner-image': {
      value: 'IMAGE',
      describe:
        'Image for the --detach Job, or for the watchdog pod that brings a stopped replica back if this command dies. It needs Node.js 22 or later',
    },
    'runner-namespace': {
      value: 'NAME',
      complete: 'namespace',
      describe: 'Existing namespace for the --detach Job or the watchdog pod (default: a temporary namespace)',
    },
  }),
};

export const REPLICA_FLAGS = inGroup('select', {
  replica: { value: 'N', repeatable: true, complete: 'replica', describe: 'Change only the replica with this ordinal' },
});

export const VOLUME_FLAGS: Flags = {
  volume: {
    group: 'select',
    value: 'NAME',
    repeatable: true,
    complete: 'volume',
    describe: 'The volumeClaimTemplate to change, or the pod volume that names a PVC. Required if there are several',
  },
  'allow-shrink': { group: 'allow', describe: 'Allow replacing a volume with a smaller one, by a copy or a rebuild' },
  strategy: {
    group: 'copy',
    value: 'HOW',
    choices: ['copy', 'snapshot', 'rebuild'],
    describe:
      'How a new volume gets its data. With rebuild it starts empty, and the application must refill it from the other replicas (default copy)',
  },
};

export const MOVE_STRATEGY_FLAGS = inGroup('copy', {
  strategy: {
    value: 'HOW',
    choices: ['copy', 'snapshot'],
    describe:
      "How to replace a volume that the new node can't attach. snapshot doesn't need --allow-copy (default copy)",
  },
});

export const SNAPSHOT_FLAGS = inGroup('copy', {
  'snapshot-first': {
    describe: 'Take a VolumeSnapshot of each PVC before any change, and keep it until you run cleanup',
  },
  'snapshot-class': {
    value: 'CLASS',
    complete: 'snapshot-class',
    describe: "VolumeSnapshotClass to use (default: the CSI driver's default one, or its only one)",
  },
});

export const ALLOW_COPY_FLAGS = inGroup('allow', {
  'allow-copy': { describe: "Allow copying the data to a new volume if the current one can't be expanded or moved" },
});

export const ALLOW_RESTART_FLAGS = inGroup('allow', {
  'allow-restart': { describe: 'Allow restarting pods if the CSI driver needs that to expand their volumes' },
});

export const WHERE_FLAGS: Flags = {
  ...inGroup('where', {
    'to-node': { value: 'NODE', repeatable: true, complete: 'node', describe: 'Move replicas to this node' },
    'to-node-selector': { value: 'SELECTOR', describe: 'Move replicas to nodes with these labels' },
    'to-zone': { value: 'ZONE', complete: 'zone', describe: 'Move replicas to this zone' },
    'from-node': { value: 'NODE', repeatable: true, complete: 'node', describe: 'Move replicas off this node' },
    'from-node-selector': { value: 'SELECTOR', describe: 'Move replicas off nodes with these labels' },
    spread: { value: 'BY', choices: ['node', 'zone'], describe: 'Separate replicas that share a node or a zone' },
  }),
  ...inGroup('pin', {
    pin: { describe: 'Also write the destination into the pod template, so that future pods are scheduled there too' },
    tolerate: {
      value: 'KEY[=VALUE][:EFFECT]',
      repeatable: true,
      describe: 'With --pin, add this toleration to the pod template',
    },
  }),
};

export const ORDER_FLAGS = inGroup('database', {
  order: {
    value: 'N,N',
    describe:
      'Change replicas in this order of ordinals (default: those that are already down, then from the highest ordinal)',
  },
});

export const APP_FLAGS = inGroup('database', {
  app: {
    value: 'NAME',
    choices: [...APP_NAMES, AUTO, NONE],
    describe:
      "Find the leader and the replication lag by running this database's commands in its pods. auto picks it by the image, and is the default when pods are stopped",
  },
  'app-file': { value: 'FILE', complete: 'file', describe: 'Like --app, with your own database profile' },
});

/** The flags that control how replicas are stopped and how their data is copied. */
export const TURN_FLAGS: Flags = {
  ...APP_FLAGS,
  ...inGroup('database', {
    group: {
      value: 'SELECTOR',
      describe: 'Labels of all the StatefulSets that form this database, or none (default: they are detected)',
    },
    'leader-selector': { value: 'SELECTOR', describe: "Labels of the leader's pod, which is restarted last" },
    'leader-command': {
      value: 'COMMAND',
      describe: "Local command that prints the name of the leader's pod, which is restarted last",
    },
    switchover: {
      value: 'COMMAND',
      describe: 'Local command that makes another replica the leader. It runs before the leader is stopped',
    },
    gate: {
      value: 'COMMAND',
      describe:
        'Local health check. It runs before each replica stops and after it starts, and is retried until it exits 0',
    },
    settle: {
      value: 'DURATION',
      describe:
        'How long a restarted replica must stay Ready before the next one stops (default minReadySeconds, at least 10s; 30s for a rebuild)',
    },
  }),
  ...inGroup('timing', {
    prepare: {
      describe: 'Copy the data and exit without stopping any replica. Run resume later to switch to the new volumes',
    },
    'start-at': { value: 'TIME', describe: 'With --detach, copy the data now, but stop no replica before this time' },
    deadline: {
      value: 'TIME',
      describe: 'Stop no replica after this time: 22:30, an RFC 3339 time, or a duration from now such as 30m',
    },
    'max-downtime': {
      value: 'DURATION',
      describe:
        "Don't stop a replica that is expected to be down for longer than this, and bring back a stopped one that would exceed it",
    },
  }),
  ...inGroup('copy', {
    verify: {
      value: 'WHAT',
      choices: ['changed', 'full'],
      describe: 'Which data to checksum while the replica is down: what has changed, or all of it (default changed)',
    },
    cold: { describe: 'Copy a volume only while its replica is stopped, which means more downtime' },
    'track-writes': {
      describe:
        "Read only the blocks that were written, which shortens a database's downtime. It needs the node's tracefs",
    },
    parallel: { value: 'N', describe: 'How many running replicas to copy at the same time (default 2)' },
    bwlimit: {
      value: 'RATE',
      describe: 'Limit each copy of a running replica to this many bytes per second, such as 50Mi',
    },
  }),
  ...inGroup('mover', {
    'mover-image': {
      value: 'IMAGE',
      describe: `Image for the mover pods, with Node.js ${OLDEST_NODE} or later. You can also set STS_STORAGE_MOVER_IMAGE`,
    },
    'mover-pull-secret': { value: 'NAME', describe: 'Image pull Secret for the mover pods' },
    'mover-template': {
      value: 'FILE',
      complete: 'file',
      describe:
        'Pod manifest with resources, labels, annotations, a priorityClassName or tolerations for the mover pods',
    },
  }),
  ...inGroup('operators', {
    'pause-owner': {
      describe:
        "Pause the operator that manages the StatefulSet during the run, with that operator's own pause setting",
    },
    'pause-deployment': { value: 'NS/NAME', describe: "Scale the operator's Deployment to zero during the run" },
  }),
};
