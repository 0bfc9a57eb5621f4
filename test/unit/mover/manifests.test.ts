import fs from 'node:fs';
import { expect, test } from 'vitest';
import { ensureTool, execute } from '../../../scripts/sandbox/tools.ts';
import { copiesOf } from '../../../src/mover/spec/copies.ts';
import { applicationIdentity, ROOT } from '../../../src/mover/spec/identity.ts';
import { moverPod } from '../../../src/mover/spec/pod.ts';
import { SCRIPT_FILES } from '../../../src/mover/spec/scripts.ts';
import { stagingClaimName } from '../../../src/mover/spec/staging-claim.ts';
import { moverFindings } from '../../../src/planning/plan/checks/movers.ts';

const SCRIPTS = new URL('../../../src/mover/agent/scripts/', import.meta.url).pathname;
const settings = { moverImage: 'image', moverPullSecret: 'login', accept: [] };

function given({ level = 'baseline', security = {}, crosses = false, claim = {}, size = '1Gi', warm = true } = {}) {
  const application = { securityContext: security, containers: [{ name: 'db', volumeMounts: [{ name: 'data' }] }] };
  const snapshot = {
    set: { spec: { selector: {}, template: { spec: application } } },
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
  const [source, receiver] = [{ role: 'source', receiver: crosses && '192.0.2.1' }, { role: 'receiver' }].map(
    (part) => moverPod(spec, { ...part, node: snapshot.nodes[0] }).spec,
  );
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

test('across nodes each end has one volume and only its own private key', () => {
  const { source, receiver } = given({ crosses: true, level: 'restricted', security: { runAsUser: 999, fsGroup: 5 } });
  const claimsOf = ({ volumes }) => volumes.flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
  const keysOf = ({ volumes }) => volumes.flatMap((volume) => volume.secret?.items ?? []).map(({ key }) => key);
  expect([claimsOf(source), keysOf(source)]).toEqual([['data-db-0'], ['client-key', 'host-key.pub']]);
  expect(claimsOf(receiver)).toEqual([stagingClaimName('preview', 'data-db-0')]);
  expect(keysOf(receiver)).toEqual(['host-key', 'client-key.pub']);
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

test('every script is shipped, and shellcheck passes them', async () => {
  const files = fs.readdirSync(SCRIPTS);
  expect(Object.keys(SCRIPT_FILES).sort()).toEqual([...files, 'helper.cjs'].sort());
  const scripts = files.filter((file) => file.endsWith('.sh'));
  const checking = execute(await ensureTool('shellcheck'), ['-x', '-f', 'gcc', ...scripts], { cwd: SCRIPTS });
  expect((await checking.catch((error) => error)).stdout).toBe('');
});
