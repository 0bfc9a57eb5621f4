import { expect, test } from 'vitest';
import { checkSource } from '../../../src/planning/plan/owners/check-source.ts';
import { describeSource, resourceRefOf, sourcesOf } from '../../../src/planning/plan/owners/detect.ts';
import { applicationOf, syncModeOf } from '../../../src/planning/plan/owners/gitops.ts';
import { guessEdits } from '../../../src/planning/plan/owners/guess.ts';
import { pruneGuard } from '../../../src/planning/plan/owners/prune.ts';
import { changeTo, intentOf, PIN, setWith, verdicts } from './given.ts';

const HELM = { 'meta.helm.sh/release-name': 'shop' };
const tracking = (id) => ({ annotations: { 'argocd.argoproj.io/tracking-id': id } });
const flux = (group) => ({
  [`${group}.toolkit.fluxcd.io/name`]: 'apps',
  [`${group}.toolkit.fluxcd.io/namespace`]: 'flux',
});

test.each([
  ['nothing', {}, []],
  ['Helm', { annotations: HELM }, ['Helm release shop']],
  [
    'client-side apply',
    { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': '{}' } },
    ['kubectl apply'],
  ],
  ['server-side apply', { managedFields: [{ manager: 'kubectl', operation: 'Apply' }] }, ['kubectl apply']],
  ['a tracking id', tracking('team_shop:apps/StatefulSet:prod/db'), ['Argo CD Application shop']],
  ['a tracking id copied from elsewhere', tracking('shop:example.test/Database:prod/db'), []],
  ['a Kustomization', { labels: flux('kustomize') }, ['Flux Kustomization flux/apps']],
  ['a HelmRelease', { labels: flux('helm'), annotations: HELM }, ['Flux HelmRelease flux/apps', 'Helm release shop']],
  ["an operator's copy of Helm's marks", { annotations: HELM, ownerReferences: [{ controller: true }] }, []],
])('detects %s', (_, metadata, expected) => {
  expect(sourcesOf(setWith(metadata)).map(describeSource)).toEqual(expected);
});

test.each([
  ['v1', 'ConfigMap', false],
  ['app.k8s.io/v1beta1', 'Application', false],
  ['example.test/v1', 'Database', true],
])('an owner of %s %s that is no controller counts as an operator: %s', (apiVersion, kind, expected) => {
  expect(resourceRefOf(setWith({ ownerReferences: [{ apiVersion, kind }] })) !== undefined).toBe(expected);
});

const syncer = (kind, spec, metadata = {}) => ({
  apiVersion: kind === 'Application' ? 'argoproj.io/v1alpha1' : 'kustomize.toolkit.fluxcd.io/v1',
  kind,
  metadata: { name: 'shop', namespace: 'cd', ...metadata },
  spec,
});
const argo = (automated, metadata?) => syncer('Application', { syncPolicy: { automated } }, metadata);
const DRIFT = { driftDetection: { mode: 'enabled' } };

test.each([
  [argo(undefined), {}, 'manual'],
  [argo({}), {}, 'on-commit'],
  [argo({ selfHeal: true }), {}, 'self-heal'],
  [argo({ selfHeal: true, enabled: false }), {}, 'manual'],
  [argo({ selfHeal: true }, { annotations: { 'argocd.argoproj.io/skip-reconcile': 'true' } }), {}, 'manual'],
  [syncer('Kustomization', {}), {}, 'self-heal'],
  [syncer('Kustomization', { suspend: true }), {}, 'manual'],
  [syncer('Kustomization', {}), { 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' }, 'manual'],
  [syncer('Kustomization', {}), { 'kustomize.toolkit.fluxcd.io/ssa': 'IfNotPresent' }, 'if-missing'],
  [syncer('Kustomization', {}), { 'kustomize.toolkit.fluxcd.io/ssa': 'Merge' }, 'self-heal'],
  [syncer('HelmRelease', {}), {}, 'on-commit'],
  [syncer('HelmRelease', DRIFT), {}, 'self-heal'],
  [syncer('HelmRelease', DRIFT), { 'helm.toolkit.fluxcd.io/driftDetection': 'disabled' }, 'on-commit'],
])('sync mode %#', (object, annotations, expected) => {
  expect(syncModeOf(object, setWith({ annotations }))).toBe(expected);
});

test("a chart's instance label points at an Application only if that deploys the StatefulSet", () => {
  const [hint] = sourcesOf(setWith({ labels: { 'app.kubernetes.io/instance': 'shop' } }));
  const deploying = (namespace) => ({
    ...argo({}),
    status: { resources: [{ kind: 'StatefulSet', name: 'db', namespace }] },
  });
  expect(applicationOf(hint, [deploying('staging')], setWith())).toBeUndefined();
  expect(applicationOf(hint, [deploying('staging'), deploying('prod')], setWith())).toEqual(deploying('prod'));
});

const source = { tool: 'argo', name: 'shop', evidence: 'certain' };
const healing = { source, syncer: argo({ selfHeal: true }) };

test.each([
  ['self-heal', {}, healing, ['error gitops-self-heal']],
  ['self-heal and a pin', { changes: [], pin: PIN }, healing, ['error gitops-self-heal']],
  ['self-heal and claims only', { changes: [] }, healing, []],
  ['automatic sync', {}, { source, syncer: argo({}) }, ['warning gitops-sync']],
  ['an unreadable Application', {}, { source, unreadable: 'forbidden' }, ['error gitops-unverified']],
  ['a mere hint', {}, { source: { ...source, evidence: 'hint' }, unreadable: 'no' }, ['warning gitops-unverified']],
])('judges %s', (_, intent, deployer, expected) => {
  expect(verdicts(checkSource(intentOf(intent), deployer))).toEqual(expected);
});

test("the command that pauses self-heal points at the Application's namespace", () => {
  expect(checkSource(intentOf(), healing).findings[0].fix.split('\n')[1]).toBe(
    `kubectl patch application.argoproj.io shop --type merge -p '{"spec":{"syncPolicy":{"automated":{"selfHeal":false}}}}' -n cd --context eu-1`,
  );
});

test.each([
  ['one place', { persistence: { size: '1024Mi' }, resources: { memory: '1Gi' } }, [['persistence', 'size']]],
  ['two places', { primary: { size: '1Gi' }, replica: { size: '1Gi' } }, []],
  ['no values', undefined, []],
])('guesses the value to change from %s', (_, values, expected) => {
  expect(guessEdits(values, changeTo({ size: '2Gi' })).map(({ path }) => path)).toEqual(expected);
});

const OPTIONS = 'argocd.argoproj.io/sync-options';
const INSTANCE = { 'app.kubernetes.io/instance': 'shop' };

test.each([
  [{ labels: { app: 'db' } }, {}],
  [{ labels: INSTANCE }, { [OPTIONS]: 'Prune=false' }],
  [
    { labels: INSTANCE, annotations: { [OPTIONS]: 'Delete=false, Prune=confirm' } },
    { [OPTIONS]: 'Delete=false,Prune=false' },
  ],
  [{ labels: INSTANCE, annotations: { [OPTIONS]: 'Prune=false' } }, {}],
  [{ labels: flux('kustomize') }, { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' }],
])('prune guard %#', (metadata, expected) => {
  expect(pruneGuard({ metadata })).toEqual(expected);
});
