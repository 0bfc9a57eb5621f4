import { expect, test } from 'vitest';
import { copiesOf } from '../../../src/mover/spec/copies.ts';
import { applicationIdentity, ROOT } from '../../../src/mover/spec/identity.ts';
import { moverPod } from '../../../src/mover/spec/pod.ts';
import { stagingClaimName } from '../../../src/mover/spec/staging-claim.ts';
import { moverFindings } from '../../../src/planning/plan/checks/movers.ts';

const settings = { moverImage: 'image', moverPullSecret: 'login', accept: [] };

function given({ level = 'baseline', security = {}, crosses = false, claim = {}, size = '1Gi', warm = true } = {}) {
  const application = { securityContext: security, containers: [{ name: 'db', volumeMounts: [{ name: 'data' }] }] };
  const snapshot = {
    set: { metadata: { name: 'db', namespace: 'prod' }, spec: { selector: {}, template: { spec: application } } },
    namespaces: [{ metadata: { name: 'prod', labels: { 'pod-security.kubernetes.io/enforce': level } } }],
    nodes: [{ metadata: { name: 'a1' }, spec: { taints: [{ key: 'dedicated', effect: 'NoSchedule' }] } }],
    claims: [
      { metadata: { name: 'data-db-0', namespace: 'prod' }, spec: claim, status: { capacity: { storage: '1Gi' } } },
    ],
    ...{ pods: [], services: [] },
  };
  const volume = { action: 'copy', warm, template: 'data', claim: 'data-db-0', from: { size: '1Gi' }, to: { size } };
  const replica = { name: 'db-0', state: 'serving', from: { node: 'a1' }, volumes: [volume] };
  const plan = { name: 'db', namespace: 'prod', replicas: [replica] };
  const identity = applicationIdentity(application, 'data') ?? ROOT;
  const operation = { id: 'preview', set: 'db' };
  const spec = { ...copiesOf(snapshot, plan)[0], operation, settings, identity, terms: { limitRanges: [] } };
  const [source, receiver] = [
    { role: 'source', owner: { metadata: {} }, receiver: crosses && '192.0.2.1' },
    { role: 'receiver' },
  ].map((part) => moverPod(spec, { ...part, node: snapshot.nodes[0] }).spec);
  return { source, receiver, findings: moverFindings({ snapshot, plan, settings }).map(({ id }) => id) };
}

test('a source reads the old volume, has no token, and tolerates its own node', () => {
  const seLinux = { seLinuxOptions: { level: 's0:c1,c2' }, seLinuxChangePolicy: 'Recursive' };
  const { source } = given({ security: { fsGroup: 5, ...seLinux } });
  expect(source.containers[0].volumeMounts).toContainEqual({ name: 'source', mountPath: '/source', readOnly: true });
  expect(source).toMatchObject({ automountServiceAccountToken: false, imagePullSecrets: [{ name: 'login' }] });
  expect(source.securityContext).toMatchObject({ runAsUser: 0, fsGroupChangePolicy: 'OnRootMismatch', ...seLinux });
  expect(source.securityContext.fsGroup).toBeUndefined();
  expect(source.tolerations.map(({ key }) => key)).toEqual(['node.kubernetes.io/unschedulable', 'dedicated']);
});

test('a source checks for SELinux before it mounts the old volume, unless the application has a level', () => {
  const [check] = given().source.initContainers;
  expect([check.volumeMounts, JSON.parse(check.env[0].value).role]).toEqual([undefined, 'label-check']);
  expect(given({ security: { seLinuxOptions: { level: 's0:c1,c2' } } }).source.initContainers).toBeUndefined();
});

test('across nodes each end has one volume', () => {
  const { source, receiver } = given({ crosses: true, level: 'restricted', security: { runAsUser: 999, fsGroup: 5 } });
  const claimsOf = ({ volumes }) => volumes.flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
  expect(claimsOf(source)).toEqual(['data-db-0']);
  expect(claimsOf(receiver)).toEqual([stagingClaimName('preview', 'data-db-0')]);
  expect([source.securityContext.fsGroup, receiver.securityContext.fsGroup]).toEqual([undefined, 5]);
  expect(source.securityContext).toMatchObject({ runAsUser: 999, supplementalGroups: [5, 999] });
});

test.for([
  [{}, []],
  [{ level: 'restricted', security: { runAsNonRoot: true } }, ['mover-user']],
  [{ level: 'restricted', security: { runAsUser: 999 } }, []],
  [{ warm: false, claim: { volumeMode: 'Block' } }, ['cold-copy']],
  [{ warm: false, claim: { volumeMode: 'Block' }, size: '512Mi' }, ['block-shrink', 'cold-copy']],
])('%j finds %j', ([situation, ids]) => {
  expect(given(situation).findings).toEqual(ids);
});

test('names stay short and distinct, however long the claims are', () => {
  const names = [0, 1].flatMap((ordinal) =>
    ['a', 'b'].map((id) => stagingClaimName(id, `${'x.'.repeat(100)}x-${ordinal}`)),
  );
  expect(new Set(names).size).toBe(4);
  for (const name of names) expect(name).toMatch(/^(?=.{1,63}$)[a-z\d]+([.-][a-z\d]+)*$/);
});
