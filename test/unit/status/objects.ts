import { describe } from '../../../src/status/describe.ts';
import { journalEntry } from '../../../src/status/inventory/journals.ts';
import { emptySurvey } from '../../../src/status/inventory/survey.ts';

export const NOW = Date.parse('2026-03-10T12:00:00Z');
export const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();
export const GIB = 2 ** 30;
const ZONE = 'topology.kubernetes.io/zone';
const zoneFor = (name) => `zone-${name[0]}`;

export const node = (name) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name, labels: { [ZONE]: zoneFor(name), 'kubernetes.io/hostname': name } },
  spec: {},
  status: { conditions: [{ type: 'Ready', status: 'True' }], allocatable: { cpu: '4', memory: '8Gi', pods: '110' } },
});

const claimSpec = () => ({
  accessModes: ['ReadWriteOnce'],
  storageClassName: 'standard',
  resources: { requests: { storage: '10Gi' } },
});

export const claim = (name, namespace = 'prod') => ({
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name, namespace, uid: `uid-${name}` },
  spec: { ...claimSpec(), volumeName: `pv-${name}` },
  status: { phase: 'Bound', capacity: { storage: '10Gi' } },
});

export const volume = (name, zone = 'zone-a') => ({
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name, uid: 'uid' },
  spec: {
    capacity: { storage: '10Gi' },
    storageClassName: 'standard',
    persistentVolumeReclaimPolicy: 'Delete',
    nodeAffinity: {
      required: { nodeSelectorTerms: [{ matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }] }] },
    },
  },
  status: { phase: 'Bound' },
});

export function keptVolume(name, owner = 'prod/db') {
  const kept = volume(name);
  kept.metadata.labels = { 'sts-storage/kept': owner.split('/')[0] };
  kept.metadata.annotations = {
    'sts-storage/owner': owner,
    'sts-storage/claim': 'data-db-0',
    'sts-storage/kept-at': ago(86400),
    'sts-storage/successor': 'pv-data-db-0/uid',
  };
  kept.spec.persistentVolumeReclaimPolicy = 'Retain';
  kept.status.phase = 'Released';
  return kept;
}

/** Adds a healthy StatefulSet with a replica on each of these nodes. */
export function addSet(survey, name, nodes, namespace = 'prod') {
  survey.sets.push({
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { name, namespace, labels: { app: name } },
    spec: {
      replicas: nodes.length,
      template: {},
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claimSpec() }],
    },
  });
  nodes.forEach((nodeName, ordinal) => {
    const pod = `${name}-${ordinal}`;
    survey.pods.push({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: pod, namespace, uid: `uid-${pod}` },
      spec: {
        nodeName,
        containers: [{ name }],
        volumes: [{ name: 'data', persistentVolumeClaim: { claimName: `data-${pod}` } }],
      },
      status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
    });
    survey.claims.push(claim(`data-${pod}`, namespace));
    survey.volumes.push(volume(`pv-data-${pod}`, zoneFor(nodeName)));
  });
}

/** prod/db, with nothing wrong unless `nodes` stacks it. */
export function healthy(nodes = ['a1', 'b1', 'c1']) {
  const survey = emptySurvey({ context: 'eu-1' }, { namespace: 'prod', name: 'db' }, NOW);
  survey.nodes = ['a1', 'a2', 'b1', 'c1'].map(node);
  survey.classes = ['standard', 'fast'].map((name) => ({
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name },
    provisioner: 'disk.test',
    allowVolumeExpansion: true,
  }));
  addSet(survey, 'db', nodes);
  return survey;
}

export const usage = (percent, inodesPercent = 1) => ({
  usedBytes: (percent / 10) * GIB,
  capacityBytes: 10 * GIB,
  percent,
  inodesPercent,
});

export function unschedule(pod, message = '0/4 nodes are available. preemption: 0/4 nodes are available.') {
  delete pod.spec.nodeName;
  pod.status = { phase: 'Pending', conditions: [{ type: 'PodScheduled', status: 'False', message }] };
}

/** A migration of db to the class fast, with these phases for db-0, db-1 and so on. */
export function migration(state, phases = ['pending', 'pending', 'pending']) {
  const shape = (storageClass) => ({ size: '10Gi', storageClass });
  const replicas = phases.map((_, ordinal) => ({
    ordinal,
    name: `db-${ordinal}`,
    state: 'serving',
    from: {},
    restart: true,
    volumes: [
      {
        action: 'copy',
        warm: true,
        template: 'data',
        claim: `data-db-${ordinal}`,
        from: shape('standard'),
        to: shape('fast'),
      },
    ],
  }));
  return {
    id: 'op1',
    startedAt: ago(7200),
    startedBy: 'ops@laptop',
    state,
    goal: { command: 'migrate', strategy: 'copy', storageClass: 'fast' },
    settings: { accept: [], verify: 'changed', timeoutSeconds: 600, parallel: 2, moverImage: 'mover' },
    needs: [],
    plan: { command: 'migrate', namespace: 'prod', name: 'db', replicas: replicas.toReversed() },
    replicas: Object.fromEntries(phases.map((phase, ordinal) => [`db-${ordinal}`, { phase, swaps: {} }])),
  };
}

export const journalMap = (fields, namespace = 'prod') => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: {
    name: 'sts-storage-db',
    namespace,
    labels: {
      'app.kubernetes.io/managed-by': 'sts-storage',
      'sts-storage/statefulset': 'db',
      'sts-storage/role': 'journal',
    },
  },
  data: { 'journal.json': JSON.stringify({ version: 2, namespace, name: 'db', epoch: 1, history: [], ...fields }) },
});

export function addJournal(survey, fields) {
  survey.journals = [journalEntry(journalMap({ savedManifest: survey.sets[0], ...fields }))];
}

export function addLease(survey, renewedAgo) {
  const spec = { holderIdentity: 'ops@laptop', renewTime: ago(renewedAgo) };
  survey.leases = [{ metadata: { name: 'sts-storage-db', namespace: 'prod' }, spec }];
}

const BEHIND = { bytes: 300 * 2 ** 20, files: 0, large: 0 };
const KEEPING_UP = {
  ...{ phase: 'resting', caughtUp: true, lastPassAt: NOW - 40_000 },
  backlog: {
    ...{ behind: BEHIND, busy: BEHIND, whole: { bytes: 5 * GIB, files: 9, large: 0 }, writes: 0 },
    ...{ trustsCtime: true, listSeconds: 1, fileRate: 75 * 2 ** 20, scanRate: 0, writeRate: 0 },
  },
};

export function addMover(survey, ordinal, says = KEEPING_UP) {
  const name = `mover-${ordinal}-source`;
  const labels = {
    'app.kubernetes.io/managed-by': 'sts-storage',
    'sts-storage/statefulset': 'db',
    'sts-storage/operation': 'op1',
    'sts-storage/role': 'source',
  };
  survey.pods.push({
    metadata: { name, namespace: 'prod', labels, annotations: { 'sts-storage/claim': `data-db-${ordinal}` } },
    spec: { containers: [] },
    status: { phase: 'Running' },
  });
  survey.moverLogs.set(`prod/${name}`, JSON.stringify({ bytesDone: 0, phaseSeconds: 0, caughtUp: false, ...says }));
}

export function findingsOf(survey) {
  const report = describe(survey);
  return [...report.statefulSets.flatMap(({ findings }) => findings), ...report.findings];
}
