import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { dump } from 'js-yaml';
import { expect, test } from 'vitest';
import { Problem } from '../../../src/model/problem.ts';
import { statusLines } from '../../../src/output/format/status/screen.ts';
import { describe } from '../../../src/status/describe.ts';
import { readInputs } from '../../../src/status/inventory/file/inputs.ts';
import { surveyFiles } from '../../../src/status/inventory/from-file.ts';
import { savedManifest } from '../../../src/status/saved-manifest.ts';
import { addSet, healthy, journalMap, keptVolume, migration, NOW, unschedule } from './objects.ts';

const objectsOf = ({ sets, pods, claims, volumes, nodes, classes }) =>
  [sets, pods, claims, volumes, nodes, classes].flat();
const list = (items) => ({ apiVersion: 'v1', items, kind: 'List' });
const json = (value) => `${JSON.stringify(value, null, 4)}\n`;
const survey = (content, scope) =>
  surveyFiles([{ label: 'dump', bytes: Buffer.from(content), origin: 'named' }], { file: 'dump' }, scope, NOW);
const read = (content, scope = { name: 'db' }) => describe(survey(content, scope));

const cluster = healthy();
unschedule(cluster.pods[1]);
cluster.nodes[2].spec.unschedulable = true;
const objects = objectsOf(cluster);
const yaml = dump(list(objects));
const utf16 = (text) => Buffer.from(text.replaceAll('\n', '\r\n'), 'utf16le');
const halves = [list(objects.slice(0, 4)), list(objects.slice(4))];

test.each([
  ['a YAML list', yaml],
  ['a JSON list', json(list(objects))],
  ['a JSON array', json(objects)],
  ['documents, some empty', `---\n# saved\n---\n${objects.map((each) => dump(each)).join('---\n---\n')}...\n`],
  ['YAML outputs joined by >>', halves.map((half) => dump(half)).join('')],
  ['JSON outputs joined by >>', halves.map(json).join('')],
  ['JSON documents', halves.map(json).join('---\n')],
  [
    'typed lists, whose items have no kind',
    objects.map(({ kind, apiVersion: _, ...item }) => json({ kind: `${kind}List`, items: [item] })).join(''),
  ],
  ['everything twice', yaml + yaml],
  ['nulls', yaml.replaceAll('    metadata:\n', '    metadata:\n      creationTimestamp: null\n      annotations:\n')],
  [
    'other kinds',
    dump(list([...objects, { kind: 'Secret', data: 7 }, { apiVersion: 'longhorn.io/v1', kind: 'Node' }])),
  ],
  ['CRLF', yaml.replaceAll('\n', '\r\n')],
  ['a BOM', `\uFEFF${json(list(objects))}`],
  ['two files with a BOM each', halves.map((half) => `\uFEFF${dump(half)}`).join('')],
  ['UTF-16 from PowerShell', utf16(`\uFEFF${yaml}`)],
  ['minified JSON, many times over', JSON.stringify(Array(500).fill(list(objects)))],
  ['a command in a comment', `# $ kubectl get sts -o yaml\n${yaml}`],
  ['big-endian UTF-16', utf16(`\uFEFF${yaml}`).swap16()],
  ['no-break spaces from a web page', yaml.replaceAll(' ', '\u00A0')],
])('%s gives the same report as the cluster', (_, content) => {
  expect(read(content)).toEqual({ ...describe(cluster), now: undefined, context: undefined, file: 'dump' });
});

const SET = 'apiVersion: apps/v1\nkind: StatefulSet\nmetadata:\n  name: db\nspec:\n';
const laughs = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]\n`).join('');

test.each([
  ['bad indentation', `${SET}  replicas: 1\n replicas: 2\n`, 'dump, line 7: '],
  ['a repeated key in a later output', `${SET}${SET}  replicas: 1\n  replicas: 2\n`, 'line 12: duplicated mapping key'],
  ['a missing comma in a later output', '{}\n{\n"kind": "Pod"\n"metadata": {}\n}', 'dump, line 4: '],
  ['JSON cut short', '{\n"items": [\n{"kind": "Pod",\n', 'dump, line 3: '],
  ['YAML cut short', yaml.slice(0, yaml.lastIndexOf('  - apiVersion')), 'may be cut short'],
  [
    'a wrong type',
    `---\n---\n${SET}  replicas: three\n`,
    'line 8: spec.replicas of this StatefulSet is wrong: expected number.',
  ],
  [
    'a wrong type in JSON',
    json(list([{ kind: 'Pod', metadata: { name: 'a', labels: [] } }])),
    'line 8: metadata.labels of this Pod',
  ],
  [
    'a size that is no quantity',
    `${SET}  volumeClaimTemplates:\n  - metadata: {name: data}\n    spec:\n      resources:\n        requests:\n          storage: 10GB\n`,
    'line 11: spec.volumeClaimTemplates[0].spec.resources.requests.storage of this StatefulSet is wrong: expected a quantity',
  ],
  ['a mistyped namespace', 'kind: Pod\nmetadata: {name: a, namespace: Prod}\n', 'line 2: metadata.namespace of'],
  ['no name', 'kind: Pod\nmetadata: {}\n', 'line 2: metadata.name of this Pod is missing.'],
  ["kubectl's table", 'NAME  READY\ndb    3/3\n', 'dump, line 1: this is not a Kubernetes object'],
  ['a document with no kind', 'replicas: 3\n', 'line 1: this is not a Kubernetes object'],
  [
    "kubectl's error",
    'error: the server doesn\'t have a resource type "sts"\n',
    'dump, line 1: this is not a Kubernetes object',
  ],
  ['a shell prompt', `$ kubectl get sts,pvc -o yaml\n${yaml}`, 'dump, line 2: '],
  ['a Markdown fence', `\`\`\`yaml\n${yaml}\`\`\`\n`, 'dump, line 1: '],
  [
    "OpenKruise's kind",
    SET.replace('apps/v1', 'apps.kruise.io/v1beta1'),
    "db in dump is OpenKruise's StatefulSet (apps.kruise.io), which isn't supported.",
  ],
  ['nothing', '\n', 'There is no StatefulSet in dump.'],
  ['no StatefulSet', dump(list(cluster.pods)), 'There is no StatefulSet in dump, only Pod.'],
  ['gzip', gzipSync(yaml), 'dump is not text.'],
  ['UTF-16 with no byte order mark', utf16(yaml), 'dump is not text.'],
  ['deep JSON', '['.repeat(1e4), 'nested more than 100 levels'],
  ['deep YAML', `a: ${'['.repeat(1e4)}`, 'nested more than 100 levels'],
  ['an alias of itself', 'a: &a [*a]', 'nested more than 100 levels'],
  ['a billion laughs', `a0: &a0 [x]\n${laughs}`, 'aliases that stand for more than 100,000 values'],
  ['too many entries', `[${'1000000,'.repeat(5e6)}0]`, 'more than 5,000,000 keys and list items'],
  ...['{},', '{}', '{}\n', '- {}\n', '---\n', '...\n'].map((each) => [
    `7 MB of ${JSON.stringify(each)}`,
    each.repeat(7e6 / each.length),
    'too many keys and list items for its size',
  ]),
  ['too many replicas', `${SET}  replicas: 2000000000\n`, 'more than 200,000 replica volumes'],
])('%s is refused', (_, content, message) => {
  expect(() => read(content)).toThrow(
    expect.objectContaining({ kind: 'usage', message: expect.stringContaining(message) }),
  );
});

test.each([
  ['/dev/zero', 'is larger than 64 MiB'],
  ['/no/such/file', 'there is no such file'],
])('reading %s is refused', async (path, message) => {
  await expect(readInputs([path])).rejects.toThrow(message);
});

test('missing kinds are named, and nothing is concluded from their absence', () => {
  const { findings, statefulSets } = read(dump(cluster.sets[0]));
  expect(findings[0].message).toMatch(
    'no pods, persistentvolumeclaims, persistentvolumes, nodes, storageclasses in dump',
  );
  expect(statefulSets[0]).toMatchObject({ ready: undefined, findings: [] });
});

test('a name is looked for in every namespace, and never guessed', () => {
  const two = healthy();
  addSet(two, 'db', ['a1'], 'test');
  const content = dump(list(objectsOf(two)));
  expect(() => read(content)).toThrow('db is in namespace prod, test');
  expect(read(content, { name: 'db', namespace: 'test' }).statefulSets[0].desired).toBe(1);
  expect(() => read(content, { name: 'data-db-0' })).toThrow(
    expect.objectContaining({ details: { id: 'not-found', fix: 'Did you mean db?' } }),
  );
});

test("the saved manifest keeps fields that we don't know, and loses the server's", () => {
  const [{ metadata, spec }] = cluster.sets;
  const saved = { metadata: { ...metadata, uid: 'u', resourceVersion: '7' }, spec: { ...spec, novel: 1 }, status: {} };
  const { journals } = survey(json(journalMap({ savedManifest: saved })), {});
  expect(savedManifest(journals[0], 'prod/db')).toEqual({ ...cluster.sets[0], spec: saved.spec });
});

function placesIn(value) {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])]);
}

test('whatever stands in any field, there is a report or a Problem', () => {
  const odd = fc.oneof(
    fc.constantFrom(undefined, '', 'constructor', '__proto__', -1, [], {}, [{}], [null]),
    fc.jsonValue({ maxDepth: 2 }),
  );
  fc.assert(
    fc.property(fc.nat(), odd, (place, value) => {
      const items = structuredClone(objects);
      const journal = { savedManifest: structuredClone(objects[0]), operation: migration('prepared') };
      const places = placesIn([items, journal]).slice(1);
      const [holder, key] = places[place % places.length];
      holder[key] = value;
      try {
        const report = read(JSON.stringify([items, journalMap(journal)]), place % 2 ? {} : { name: 'db' });
        expect(statusLines(report, { width: 80, detail: 'wide' }).length).toBeGreaterThan(0);
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
      }
    }),
    { seed: 7, numRuns: Number(process.env.STS_FUZZ_RUNS ?? 400) },
  );
}, 120_000);

test("one namespace's dump doesn't take another's kept volumes for a StatefulSet that is gone", () => {
  const saved = dump(list([...objects, keptVolume('data-db-0', 'staging/db'), keptVolume('data-old-0', 'prod/old')]));
  const names = (scope) => read(saved, scope).statefulSets.map(({ namespace, name }) => `${namespace}/${name}`);
  expect(names({ name: 'db' })).toEqual(['prod/db']);
  expect(names({}).sort()).toEqual(['prod/db', 'prod/old']);
});
