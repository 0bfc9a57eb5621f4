import { expect, test } from 'vitest';
import { parseClaimManifest, parseSetManifest } from '../../../src/model/manifest-schemas.ts';
import { setFieldsOf } from '../../../src/model/set-fields.ts';
import { compareWithManifest, matchesManifest } from '../../../src/planning/plan/manifest/compare.ts';
import { claimFor, ledgerStatefulSet } from '../../support/ledger-app.ts';

const stored = (object) => JSON.parse(JSON.stringify(object));
const setOf = (options) => parseSetManifest(stored(ledgerStatefulSet(options))).data;
const claimOf = (name, options) => parseClaimManifest(stored(claimFor(name, options))).data;

function compare(before, after, { claims = [], wantedClaims = [], unknownFields = [], renames, settings = {} } = {}) {
  const manifest = { set: setOf(after), claims: wantedClaims, unknownFields };
  const live = { set: setOf(before), claims: new Map(claims.map((claim) => [claim.metadata.name, claim])) };
  const change = { from: setFieldsOf(live.set), to: setFieldsOf(manifest.set), renames };
  const { comparison, findings } = compareWithManifest(manifest, live, change);
  const matches = matchesManifest(manifest, live, settings);
  const fields = comparison.differences.map(({ field }) => field.replace('spec.volumeClaimTemplates', ''));
  return { fields, left: comparison.leftToDeploy, matches, ids: findings.map(({ id }) => id) };
}

const plainVolumes = (...names) => ({
  edit: ({ spec }) => (spec.volumeClaimTemplates = names.map((name) => claimFor(name))),
});

test.each([
  ['the same size in other words', { size: '1Gi' }, { size: '1073741824' }, []],
  ['a stated default', {}, { claim: { volumeMode: 'Filesystem' } }, []],
  ['an empty StorageClass', { claim: { storageClassName: null } }, { class: '' }, ['[data].spec.storageClassName']],
  ['an empty selector', {}, { claim: { selector: {} } }, ['[data].spec.selector']],
  ['another order', plainVolumes('data', 'wal'), plainVolumes('wal', 'data'), ['[*].metadata.name']],
  ['another name', plainVolumes('data'), plainVolumes('pgdata'), ['[data]', '[pgdata]']],
])('%s', (_, before, after, fields) => expect(compare(before, after).fields).toEqual(fields));

test('a renamed template is compared with its successor', () => {
  const { fields } = compare(plainVolumes('data'), plainVolumes('pgdata'), { renames: { data: 'pgdata' } });
  expect(fields).toEqual(['[data].metadata.name']);
});

test('defaults and quantities in the pod template are not left to the deploy', () => {
  const live = { imagePullPolicy: 'Always', resources: { limits: { cpu: '500m' } }, env: [{ name: 'A', value: '1' }] };
  const same = { imagePullPolicy: '', resources: { limits: { cpu: 0.5 } }, env: live.env, tty: false, args: [] };
  expect(compare({ container: live }, { container: same })).toMatchObject({ left: [], matches: true });
  expect(compare({ container: live }, { replicas: 5, container: { env: [{ name: 'A', value: '' }] } }).left).toEqual([
    'spec.template.spec.containers[ledger].env[A].value',
    'spec.replicas',
  ]);
});

test.each([
  ['smaller than its template', { size: '32Mi' }, {}, false],
  ['of another StorageClass', { class: 'fast' }, {}, false],
  ['that has grown', { size: '1Gi' }, {}, true],
  ['that has grown, with --allow-shrink', { size: '1Gi' }, { allowShrink: true }, false],
])('a PVC %s', (_, options, settings, matches) => {
  expect(compare({}, {}, { claims: [claimOf('data-db-0', options)], settings }).matches).toBe(matches);
});

test("a PVC that is mounted by name keeps what its manifest leaves out, and can't get another PV", () => {
  const [set, claims] = [{ claimName: 'home' }, [claimOf('home', { claim: { volumeName: 'pv-1' } })]];
  const against = (claim) => compare(set, set, { claims, wantedClaims: [claimOf('home', { claim })] });
  expect(against({ storageClassName: null })).toMatchObject({ matches: true, ids: [] });
  expect(against({ volumeName: 'pv-2' }).ids).toEqual(['claim-immutable']);
});

test('an unknown field refuses only a manifest that differs', () => {
  const unknownFields = ['db.yaml, line 3'];
  expect(compare({}, {}, { unknownFields }).ids).toEqual([]);
  expect(compare({}, { size: '1Gi' }, { unknownFields }).ids).toEqual(['manifest-field']);
});
