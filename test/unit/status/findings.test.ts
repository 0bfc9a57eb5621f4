import { expect, test } from 'vitest';
import { STATUS_FINDINGS } from '../../../src/model/status-findings.ts';
import { describe } from '../../../src/status/describe.ts';
import { releaseOf } from '../owners/given.ts';
import * as given from './objects.ts';

const { addJournal, addLease, addMover, addSet, ago, findingsOf, healthy, migration, unschedule, usage } = given;

function ask(survey, size, status = {}) {
  survey.sets[0].spec.volumeClaimTemplates[0].spec.resources.requests.storage = size;
  for (const claim of survey.claims) {
    claim.spec.resources.requests.storage = size;
    Object.assign(claim.status, status);
  }
}
function modify(survey, wanted, modifyVolumeStatus, conditions) {
  survey.sets[0].spec.volumeClaimTemplates[0].spec.volumeAttributesClassName = wanted;
  for (const claim of survey.claims) claim.spec.volumeAttributesClassName = wanted;
  Object.assign(survey.claims[0].status, { modifyVolumeStatus, conditions });
}
const condition = (type, seconds, message) => ({ type, status: 'True', lastTransitionTime: ago(seconds), message });
const warn = (survey, object, message) =>
  survey.events.push({ metadata: { name: 'e' }, type: 'Warning', message, involvedObject: object.metadata });
function cordon(node, ...holders) {
  node.spec.unschedulable = true;
  node.metadata.annotations = { 'sts-storage/cordoned-by': JSON.stringify(holders) };
}
function hold(pod) {
  Object.assign(pod.metadata, { finalizers: ['sts-storage/hold'], deletionTimestamp: ago(60) });
}

// What happens, the first finding's severity and id, and a part of its message and of its fix.
const SCENARIOS = [
  [
    "a volume's zone has no node left",
    (s) => {
      unschedule(s.pods[1]);
      s.nodes[2].spec.unschedulable = true;
    },
    'error pod-pending',
    "a1, a2, c1: can't mount a PV in zone-b; b1: cordoned.\nThe scheduler says: 0/4 nodes are available.",
    '\nkubectl sts-storage relocate db --replica 1 --to-zone zone-a --allow-copy -n prod',
  ],
  [
    "a local volume's node is gone",
    (s) => {
      unschedule(s.pods[1]);
      s.volumes[1].spec.local = { path: '/mnt/disk' };
      s.nodes.splice(2, 1);
    },
    'error disk-lost',
    'The data of db-1 (data-db-1) is on the disk of a node that is gone',
    '\nkubectl sts-storage migrate db --replica 1 --strategy rebuild -n prod',
  ],
  [
    "a volume's zone has no node at all to copy from",
    (s) => {
      unschedule(s.pods[1]);
      s.nodes.splice(2, 1);
    },
    'error pod-pending',
    "can't mount a PV in zone-b",
    '--replica 1 --to-zone zone-a --strategy snapshot',
  ],
  [
    'a pod is too large for any node',
    (s) => {
      unschedule(s.pods[0]);
      s.pods[0].spec.containers[0].resources = { requests: { cpu: '64' } };
    },
    'error pod-pending',
    /a1, a2: .*cpu/i,
    '\nkubectl events --for pod/db-0 -n prod',
  ],
  [
    'a pod is Pending for a reason that only the scheduler sees',
    (s) => unschedule(s.pods[0], '2 Insufficient memory.'),
    'error pod-pending',
    'db-0 is Pending.\nThe scheduler says: 2 Insufficient memory.',
    'events',
  ],
  [
    "a pod can't attach its disk",
    (s) => {
      s.pods[2].status = { phase: 'Pending' };
      warn(s, s.pods[2], 'Multi-Attach error');
    },
    'warning pod-unready',
    'db-2 is not Ready: Multi-Attach error',
    '\nkubectl describe pod db-2 -n prod',
  ],
  ['a pod is missing', (s) => s.pods.pop(), 'warning pod-missing', 'db-2 has no pod.', 'statefulset/db'],
  [
    "a claim's class doesn't exist",
    (s) => {
      s.claims[0].status = { phase: 'Pending' };
      s.classes = [];
    },
    'error claim-unbound',
    "data-db-0 asks for StorageClass standard, which doesn't exist",
    'pvc/data-db-0',
  ],
  [
    'a claim lost its volume',
    (s) => (s.claims[0].status.phase = 'Lost'),
    'error claim-unbound',
    'has lost its PV pv-data-db-0',
    'events',
  ],
  [
    'a claim in use was deleted',
    (s) => (s.claims[1].metadata.deletionTimestamp = ago(5)),
    'error claim-terminating',
    'data-db-1 has been deleted',
    `kubectl patch pv pv-data-db-1 -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`,
  ],
  [
    'one claim was grown by hand',
    (s) => (s.claims[1].spec.resources.requests.storage = s.claims[1].status.capacity.storage = '20Gi'),
    'warning claim-differs',
    'Template data has size 10Gi, but data-db-1 has 20Gi.',
    '\nkubectl sts-storage resize db --size 20Gi -n prod',
  ],
  [
    'the second template is larger than its claim',
    (s) => {
      s.sets[0].spec.volumeClaimTemplates.push({
        metadata: { name: 'wal' },
        spec: { resources: { requests: { storage: '1Ti' } } },
      });
      s.claims.push(...[0, 1, 2].map((ordinal) => given.claim(`wal-db-${ordinal}`)));
    },
    'warning claim-differs',
    'wal-db-0, wal-db-1, wal-db-2 have 10Gi',
    '--size 1Ti --volume wal -n prod',
  ],
  [
    'a claim has another class',
    (s) => (s.claims[0].spec.storageClassName = 'fast'),
    'warning claim-differs',
    'StorageClass standard, but data-db-0 has fast',
    '--to-class standard -n prod\nkubectl sts-storage migrate db --to-class fast -n prod',
  ],
  [
    'an expansion has just begun',
    (s) => ask(s, '20Gi', { conditions: [condition('Resizing', 20)] }),
    'info expansion-running',
    'are growing from 10Gi to 20Gi',
    /^$/,
  ],
  ['no resizer acts', (s) => ask(s, '20Gi'), 'warning expansion-stuck', 'no resizer has started on it', 'csi-resizer'],
  [
    'the filesystem never grew',
    (s) => ask(s, '20Gi', { conditions: [condition('FileSystemResizePending', 3600)] }),
    'warning expansion-stuck',
    'ask for 20Gi but have 10Gi, after 1h00m',
    'resize db --size 20Gi --allow-restart -n prod',
  ],
  [
    'the disk grows only while detached',
    (s) => ask(s, '20Gi', { conditions: [condition('ControllerResizeError', 9, 'code = FailedPrecondition')] }),
    'warning expansion-stuck',
    'only while detached',
    '--allow-restart',
  ],
  [
    'the provider rejects the size',
    (s) =>
      ask(s, '99Ti', {
        allocatedResourceStatuses: { storage: 'ControllerResizeInfeasible' },
        conditions: [condition('ControllerResizeError', 9, 'at most 16Ti')],
      }),
    'error expansion-stuck',
    'the driver refuses.\nat most 16Ti',
    'more than 10Gi',
  ],
  [
    'an attributes class is infeasible',
    (s) => modify(s, 'gold', { status: 'Infeasible', targetVolumeAttributesClassName: 'gold' }),
    'warning modification-stuck',
    'data-db-0 to VolumeAttributesClass gold is infeasible',
    '--to-attributes-class',
  ],
  [
    'an attributes class is missing, and the status names no target',
    (s) => modify(s, 'gold', { status: 'Pending' }),
    'warning modification-stuck',
    'data-db-0 to VolumeAttributesClass gold is pending',
    'get volumeattributesclass gold',
  ],
  [
    'a growth that failed a moment ago has been failing all along',
    (s) =>
      ask(s, '20Gi', { conditions: [condition('ControllerResizeError', 9, 'code = Internal desc = wait 6 hours')] }),
    'warning expansion-stuck',
    'wait 6 hours',
    'events --for pvc/data-db-0',
  ],
  [
    "the provider's quota is used up, after a refusal of another kind",
    (s) => {
      ask(s, '20Gi', { conditions: [condition('ControllerResizeError', 90, 'code = FailedPrecondition')] });
      for (const claim of s.claims) warn(s, claim, 'code = ResourceExhausted desc = SSD quota');
      for (const event of s.events) Object.assign(event, { reason: 'VolumeResizeFailed', lastTimestamp: ago(9) });
    },
    'error expansion-stuck',
    'no quota or space for it.\ncode = ResourceExhausted desc = SSD quota',
    'migrate db --to-class CLASS --size 20Gi',
  ],
  [
    'a disk is nearly full',
    (s) => s.usage.set('prod/data-db-0', usage(85)),
    'warning disk-nearly-full',
    'data-db-0 is 85% full: 8.5 GiB of 10.0 GiB.',
    'resize db --size 15Gi -n prod',
  ],
  [
    "inodes have run out, on a class that can't expand",
    (s) => {
      s.usage.set('prod/data-db-0', usage(10, 95));
      s.classes[0].allowVolumeExpansion = false;
    },
    'error disk-nearly-full',
    '95% of its inodes',
    '--size 15Gi --allow-copy',
  ],
  [
    "the node's own disk is full",
    (s) => s.usage.set('prod/data-db-0', { ...usage(90), capacityBytes: 500 * given.GIB }),
    'warning disk-nearly-full',
    '90% full',
    "a resize won't help",
  ],
  [
    'every disk is mostly empty',
    (s) => [20, 5, 11].forEach((percent, n) => s.usage.set(`prod/data-db-${n}`, usage(percent))),
    'info disk-mostly-empty',
    'At 4Gi each, you would save 18.0 GiB.\nThe fullest: data-db-0 is 20% full',
    'resize db --size 4Gi --allow-shrink -n prod',
  ],
  [
    'two replicas share a node',
    (s) => (s.pods[1].spec.nodeName = 'a1'),
    'warning stacked-on-node',
    'db-0, db-1 share node a1.',
    'relocate db --spread node -n prod',
  ],
  [
    'two replicas share a zone while another has none',
    (s) => (s.pods[1].spec.nodeName = 'a2'),
    'warning stacked-in-zone',
    'db-0, db-1 share zone zone-a.',
    'relocate db --spread zone --allow-copy -n prod',
  ],
  [
    'it was scaled down',
    (s) => s.claims.push(given.claim('data-db-3'), given.claim('data-db-4')),
    'info leftover-claims',
    'data-db-3, data-db-4 (20Gi) have no replica',
    'cleanup db --leftovers -n prod',
  ],
  [
    'the driver has not deleted a volume that cleanup gave it',
    (s) => {
      s.volumes.push(given.keptVolume('old-1'));
      s.volumes.at(-1).spec.persistentVolumeReclaimPolicy = 'Delete';
    },
    'warning deletion-pending',
    'old-1 is to be deleted',
    'describe pv old-1',
  ],
  [
    'volumes are kept',
    (s) =>
      s.volumes.push(given.keptVolume('old-1'), given.keptVolume('old-2'), given.keptVolume('theirs', 'prod/db-1')),
    'info kept-volumes',
    '2 old volumes (20Gi) are kept',
    '\nkubectl sts-storage cleanup db -n prod',
  ],
  [
    'the claim of a kept volume has been made anew',
    (s) => {
      s.volumes[0].metadata.uid = 'another';
      s.volumes.push(given.keptVolume('old'));
    },
    'warning last-copy',
    'old may hold the last copy',
    'describe pv old',
  ],
  [
    'the pods write only to an emptyDir',
    (s) => s.pods.forEach(({ spec }) => (spec.volumes = [{ name: 'data', emptyDir: {} }])),
    'info no-persistent-volume',
    'What it writes to data',
    '',
  ],
  [
    'someone runs an operation, and has a replica down',
    (s) => {
      addJournal(s, { operation: migration('running', ['pending', 'rebinding', 'done']) });
      addLease(s, 2);
      hold(s.pods[1]);
    },
    'info operation-running',
    'The migrate that ops@laptop began 2h00m ago is running.',
    'status db --watch -n prod',
  ],
  [
    'the process died with a replica down',
    (s) => {
      addJournal(s, { operation: { ...migration('running', ['pending', 'rebinding', 'done']), needs: ['gate'] } });
      addLease(s, 60);
    },
    'error operation-unfinished',
    'with 1 of 3 replicas done.\ndb-1 was left at the step "swapping".',
    /resume db --gate COMMAND -n prod\n[^]*rollback db --gate COMMAND -n prod\n[^]*abandon db -n prod$/,
  ],
  [
    'a detached run has it queued',
    (s) => {
      const before = { terms: { window: { startAt: '2026-03-10T22:00:00Z' } } };
      s.runs.set('prod/db', { id: 'ab12', command: 'resize', phase: 'queued', at: given.NOW, before });
    },
    'info operation-scheduled',
    'for the change window from 2026-03-10T22:00:00Z',
    'stop db',
  ],
  [
    'an operation waits',
    (s) => addJournal(s, { operation: migration('waiting') }),
    'warning operation-waiting',
    'left serving',
    'resume db',
  ],
  [
    'an operation is prepared',
    (s) => {
      addJournal(s, { operation: migration('prepared') });
      [0, 1, 2].forEach((n) => addMover(s, n));
    },
    'info operation-prepared',
    'a restart plus about 7.5s at most',
    'resume db -n prod',
  ],
  [
    "a prepared replica's mover is gone",
    (s) => {
      addJournal(s, { operation: migration('prepared') });
      [0, 2].forEach((n) => addMover(s, n));
    },
    'warning preparation-lost',
    'The copy of db-1 is no longer kept up to date.',
    'resume db --prepare -n prod',
  ],
  [
    'the process died between deleting the StatefulSet and making it again',
    (s) => {
      const template = { stage: 'replacing', oldUid: 'u', manifest: s.sets[0] };
      addJournal(s, { operation: { ...migration('running', ['done', 'done', 'done']), template } });
      s.sets = [];
    },
    'error statefulset-gone',
    'was deleted to change its template',
    'resume db -n prod',
  ],
  [
    'the StatefulSet was deleted and left volumes',
    (s) => Object.assign(s, { sets: [], pods: [], volumes: [given.keptVolume('old')] }),
    'info statefulset-gone',
    'no longer exists',
    /^$/,
  ],
  [
    'the journal is newer',
    (s) => addJournal(s, { version: 9 }),
    'error journal-unreadable',
    'has format 9',
    'krew upgrade',
  ],
  [
    'a cordon is left',
    (s) => cordon(s.nodes[1], 'prod/db'),
    'warning cordon-left',
    'Node a2 is still cordoned for db.',
    'sts-storage abandon db -n prod',
  ],
  [
    'a mover runs on a node that someone tried to drain',
    (s) => {
      addJournal(s, { operation: migration('prepared') });
      [0, 1, 2].forEach((n) => addMover(s, n));
      s.pods.at(-1).spec.nodeName = 'a2';
      s.nodes[1].spec.unschedulable = true;
    },
    'warning drain-blocked',
    'kubectl drain refuses a2',
    'kubectl delete pod mover-2-source',
  ],
  [
    'a guard is left',
    (s) => (s.nodes[1].metadata.annotations = { 'sts-storage/guarded-by': '{"holders":["prod/db"],"keys":[]}' }),
    'warning guard-left',
    "Autoscalers can't remove a2: an operation on db left its annotation there.",
    'sts-storage abandon db -n prod',
  ],
  [
    'a pin is left',
    (s) => (s.sets[0].metadata.annotations = { 'sts-storage/pinned': '{}' }),
    'warning pin-left',
    'OnDelete',
    'sts-storage abandon db -n prod',
  ],
  [
    'an apply left OnDelete',
    (s) => (s.sets[0].metadata.annotations = { 'sts-storage/former-strategy': '{}' }),
    'warning apply-left',
    'OnDelete',
    'Run that apply again',
  ],
  [
    'the name that a rename stopped has pods again',
    (s) => (s.sets[0].metadata.annotations = { 'sts-storage/stopped-for': '{"otherName":"prod/pg"}' }),
    'warning renamed',
    'scaled it up again',
    'status pg -n prod',
  ],
  [
    'evacuate left a cordon',
    (s) => cordon(s.nodes[0], 'evacuate'),
    'info cordon-left',
    'a1 was cordoned by evacuate',
    'patch node a1',
  ],
  [
    'a hold is left with no journal',
    (s) => hold(s.pods[0]),
    'error hold-left',
    'db-0 has the finalizer',
    'sts-storage abandon db -n prod',
  ],
  [
    'a hold is left, and the journal may not be read',
    (s) => {
      hold(s.pods[0]);
      s.unread.set('configmaps', 'forbidden');
    },
    'error hold-left',
    'db-0',
    'resume db',
  ],
  [
    'a mover is left',
    (s) => addMover(s, 0),
    'warning temporary-left',
    'pod/mover-0-source is left',
    'sts-storage abandon db',
  ],
  [
    'pods and claims may not be read',
    (s) =>
      Object.assign(s, {
        pods: [],
        claims: [],
        unread: new Map([
          ['pods', ''],
          ['persistentvolumeclaims', ''],
        ]),
      }),
    'warning not-readable',
    'You may not read pods, persistentvolumeclaims.',
    'get and list',
  ],
  [
    'the file has no nodes',
    (s) => Object.assign(s, { source: { file: 'f' }, nodes: [], unread: new Map([['nodes', '']]) }),
    'warning missing-kinds',
    'There are no nodes in f.',
    'kubectl get sts,pods,pvc,pv,nodes,sc',
  ],
  [
    'a snapshot is kept',
    (s) => {
      const [labels, annotations] = [{ 'sts-storage/kept': 'prod' }, { 'sts-storage/owner': 'prod/db' }];
      s.snapshots.push({ metadata: { name: 'before', namespace: 'prod', labels, annotations } });
    },
    'info kept-snapshots',
    '1 snapshot from before an operation is kept.',
    'cleanup db',
  ],
  [
    'a file in the directory was passed over',
    (s) => s.skippedFiles.push('values.yaml, line 1: it has no kind.'),
    'warning files-skipped',
    'Skipped 1 file, so the report may be partial.\nvalues.yaml',
    /^$/,
  ],
  [
    'the Helm release has the old size',
    (s) => s.releases.set('prod/db', releaseOf({ persistence: { size: '8Gi' } }, { db: { size: '8Gi' } })),
    'warning release-outdated',
    'Helm release shop still has size 8Gi for "data"',
    '\nhelm upgrade shop REPO/store --version 1.2.3 --reuse-values --set persistence.size=10Gi -n prod',
  ],
  [
    "we changed the template, and may not read Helm's release",
    (s) => {
      addJournal(s, {});
      s.journals[0].journal.history.push({ ...migration('done'), template: { stage: 'done' } });
      s.releases.set('prod/db', 'forbidden');
    },
    'info release-unknown',
    "isn't known whether that has the change too",
    'list Secrets',
  ],
  [
    'helm upgrade has failed, and may only lack our migration',
    (s) => {
      addJournal(s, {});
      const done = migration('done');
      s.journals[0].journal.history.push({ ...done, plan: { ...done.plan, template: { claims: [] } } });
      const release = { name: 'shop', namespace: 'prod' };
      const [source, revision] = [
        { tool: 'helm', ...release },
        { ...release, version: 7 },
      ];
      s.failedDeploys.set('prod/db', { objects: ['StatefulSet db'], source, revision });
    },
    'warning deploy-failed',
    'The last upgrade of Helm release shop failed',
    /lacks the migrate .*\nhelm get manifest shop --revision 7 -n prod \| kubectl sts-storage apply -f - -n prod$/,
  ],
  [
    'a volumeClaimTemplate has been removed',
    (s) => {
      const marks = { labels: { 'sts-storage/kept': 'prod' }, annotations: { 'sts-storage/owner': 'prod/db' } };
      s.claims.push({ ...s.claims[0], metadata: { name: 'wal-db-0', namespace: 'prod', ...marks } });
    },
    'info kept-claims',
    'wal-db-0 (10Gi) is kept',
    '\nkubectl sts-storage cleanup db -n prod',
  ],
  [
    'a kubelet is silent',
    (s) => s.usageGaps.set('a1', 'no answer'),
    'info usage-unknown',
    'from a1: no answer',
    '--usage-timeout',
  ],
];

test.each(SCENARIOS)('%s', (_, happen, expected, message, fix) => {
  const survey = healthy();
  happen(survey);
  const [first] = findingsOf(survey);
  expect(`${first.severity} ${first.id}`).toBe(expected);
  expect(first.message).toMatch(message);
  expect(first.fix).toMatch(fix);
});

test('every finding in the catalog has a scenario', () => {
  const covered = new Set(SCENARIOS.map(([, , expected]) => expected.split(' ')[1]));
  expect(covered).toEqual(new Set(STATUS_FINDINGS.map(({ id }) => id)));
});

test.each([
  ['it is healthy', () => {}],
  ['a size is spelt another way', (s) => (s.claims[0].spec.resources.requests.storage = '10240Mi')],
  ['the provider gave more than was asked', (s) => (s.claims[0].status.capacity.storage = '16Gi')],
  ['the template takes the default class', (s) => delete s.sets[0].spec.volumeClaimTemplates[0].spec.storageClassName],
  ['a disk is 84% full', (s) => s.usage.set('prod/data-db-0', usage(84))],
  ['db-1 is a StatefulSet too', (s) => addSet(s, 'db-1', ['a1', 'a1', 'a1', 'a1', 'a1'])],
  ['another namespace has a db', (s) => addSet(s, 'db', ['a1', 'a1', 'a1', 'a1', 'a1'], 'test')],
  ['a kept volume is bound again', (s) => s.volumes.push({ ...given.keptVolume('old'), status: { phase: 'Bound' } })],
  ['someone else cordoned a node', (s) => (s.nodes[1].spec.unschedulable = true)],
  [
    'our cordon was lifted by hand',
    (s) => {
      cordon(s.nodes[1], 'prod/db');
      s.nodes[1].spec.unschedulable = false;
    },
  ],
  [
    'three replicas are in the only two zones',
    (s) => {
      s.pods[2].spec.nodeName = 'a2';
      s.nodes.pop();
    },
  ],
  [
    'the pods are pinned to one zone',
    (s) => {
      s.nodes.push(given.node('a3'));
      s.pods.forEach(({ spec }, n) =>
        Object.assign(spec, { nodeName: `a${n + 1}`, nodeSelector: { 'topology.kubernetes.io/zone': 'zone-a' } }),
      );
    },
  ],
  ['its operations have all finished', (s) => addJournal(s, { history: [migration('done')] })],
])('there is nothing to say when %s', (_, happen) => {
  const survey = healthy();
  happen(survey);
  expect(findingsOf(survey)).toEqual([]);
});

test("an unreadable volume isn't taken for one that could be made anywhere", () => {
  const survey = Object.assign(healthy(), { volumes: [], classes: [] });
  unschedule(survey.pods[0], 'volume node affinity conflict');
  expect(findingsOf(survey)[0].message).toBe('db-0 is Pending.\nThe scheduler says: volume node affinity conflict');
});

test('commands carry the context, quoted for a shell', () => {
  const survey = healthy();
  survey.connectionFlags = ['--context', 'eu 1'];
  survey.volumes.push(given.keptVolume('old'));
  expect(findingsOf(survey)[0].fix).toMatch(/cleanup db -n prod --context 'eu 1'$/);
});

test('ordinals start where the StatefulSet says, and an absurd scale costs nothing', () => {
  const survey = healthy();
  Object.assign(survey.sets[0].spec, { ordinals: { start: 1 }, replicas: 2e9 });
  survey.pods.shift();
  const [{ replicas, ready, desired }] = describe(survey).statefulSets;
  expect(replicas.slice(0, 4).map(({ state }) => state)).toEqual(['leftover', 'ready', 'ready', 'missing']);
  expect([replicas.length, ready, desired]).toEqual([1001, 2, 2e9]);
});

test("a StatefulSet that a selector hides isn't called gone", () => {
  const survey = healthy();
  addSet(survey, 'cache', ['a1']);
  survey.volumes.push(given.keptVolume('old'));
  survey.scope = { selector: [{ key: 'app', operator: 'In', values: ['cache'] }] };
  expect(describe(survey).statefulSets.map(({ name }) => name)).toEqual(['cache']);
});
