import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readManifests, setManifestsOf } from '../../../src/cli/read-manifests.ts';

const DB = `apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  selector: { matchLabels: { app: db } }
  template:
    metadata: { labels: { app: db } }
    spec:
      volumes:
        - { name: home, persistentVolumeClaim: { claimName: home } }
      containers:
        - name: db
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 20Gi } }
`;

const claim = (name) => `apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: ${name} }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1000000 } } }
`;

/** Reads the first file if it is the only one, and otherwise their directory. */
async function read(files) {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'manifests-'));
  onTestFinished(() => fs.rmSync(dir, { recursive: true }));
  const entries = Object.entries(typeof files === 'string' || Buffer.isBuffer(files) ? { 'db.yaml': files } : files);
  for (const [name, content] of entries) {
    fs.mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
    fs.writeFileSync(path.join(dir, name), content);
  }
  const manifests = await readManifests([entries[0][0] === 'db.yaml' ? path.join(dir, 'db.yaml') : dir]);
  return { sets: setManifestsOf(manifests, 'shop'), findings: manifests.findings };
}

test.each([
  ['from PowerShell', Buffer.from(`\uFEFF${DB.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['from an OCI chart', `Pulled: registry.test/db:1\nDigest: sha256:00\n---\n# Source: a\n---\n# Source: b\n${DB}`],
  ['with a repeated key, as in many charts', DB.replace('  name: db\n', '  name: other\n  name: db\n')],
  ['with empty values', `${DB}        storageClassName:\n  podManagementPolicy: ""\n`],
  ['joined with cat', `kind: Service\napiVersion: v1\n${DB.replace(/(.*\n)(.*\n)/, '$2$1')}`],
  ['twice', `${DB}---\n${DB}`],
])('a manifest %s is read as the plain one', async (_, content) => {
  expect((await read(content)).sets).toEqual((await read(DB)).sets);
});

test('numbers and booleans mean what they do to kubectl', async () => {
  const pod = '      hostPID: yes\n      hostname: 12:30\n      priority: 0644\n      volumes:';
  const { sets } = await read(DB.replace('      volumes:', pod));
  expect(sets[0].set.spec.template.spec).toMatchObject({ hostPID: true, hostname: '12:30', priority: 0o644 });
});

test.each([
  [DB.replace('20Gi', '20GB'), /line 21: .*storage of this StatefulSet is wrong: expected a size/],
  [DB.replace('20Gi', '500m'), /line 21: .*expected a size/],
  [DB.replace('name: data\n', 'name: data\n        labels: { version: 1.10 }\n'), /line 19: .*put it in quotes/],
  [DB.replace('[ReadWriteOnce]', '[RWO]'), /line 20: .*expected ReadWriteOnce or/],
  [DB.slice(0, DB.indexOf('  volumeClaimTemplates')), /line 15: data is neither in spec.volumeClaimTemplates/],
  [DB.replace('matchLabels: { app: db }', 'app: db'), /line 6: the selector must match/],
  [DB + DB.slice(DB.indexOf('    - metadata')), /line 22: there is already a volumeClaimTemplate data/],
  [DB.replace('StatefulSet', 'Statefulset'), /line 2: .*Did you mean StatefulSet/],
  [DB.replace('20Gi', '{{ .Values.size | quote }} x'), /line 21: /],
  [`${DB}---\n${DB.replace('20Gi', '30Gi')}`, /line 23: StatefulSet shop\/db is also at .*line 1, with other content/],
  ['', /There is no StatefulSet in /],
])('bad input is refused with its line (%#)', async (content, message) => {
  const error = await read(content).catch((thrown) => thrown);
  expect(error).toMatchObject({ kind: 'usage', message: expect.stringMatching(message), details: { id: 'bad-file' } });
  expect(error.details.fix ?? '').not.toContain('kubectl get');
});

test('a misspelt field is noted with its line', async () => {
  const { sets } = await read(`${DB}        storageClass: fast\n`);
  expect(sets[0].unknownFields).toEqual([expect.stringMatching(/line 22: .*Did you mean storageClassName\?/)]);
});

test('a repository gives its plain manifests, and names what must be rendered first', async () => {
  const { sets, findings } = await read({
    'apps/db.yaml': DB,
    'apps/claims.yaml': `${claim('home')}---\n${claim('unused')}`,
    'values/loki.yaml': 'kind: StatefulSet\nreplicas: 3\n',
    'ci.json': 'not JSON: [',
    'chart/Chart.yaml': 'name: db',
    'chart/charts/sub/Chart.yaml': 'name: sub',
    'chart/templates/db.yaml': 'kind: StatefulSet\n{{- if .Values.x }}',
    'base/kustomization.yaml': 'resources: [db.yaml]',
    'base/db.yaml': DB.replace('20Gi', '1Gi'),
  });
  expect(sets).toMatchObject([{ set: { metadata: { namespace: 'shop' } }, claims: [{ metadata: { name: 'home' } }] }]);
  expect(findings.map(({ fix }) => /\n(\w+ \w+)/.exec(fix)[1])).toEqual(['kubectl kustomize', 'helm template']);
});

test("a broken StatefulSet in a directory isn't skipped", async () => {
  await expect(read({ 'a.yaml': DB, 'b.yaml': `${DB}\t- x` })).rejects.toThrow(/b\.yaml, line 22: /);
});
