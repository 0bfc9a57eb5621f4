import type { Address } from '../../../model/command-line.ts';
import { listAt, valueAt } from '../../../model/json.ts';
import type { CustomObject, KubeObject } from '../../../model/objects.ts';
import type { Edit } from './compare.ts';
import { FLUX_GROUPS, type ArgoSource } from './detect.ts';
import { patchCommand } from './resource.ts';

/** When a GitOps tool applies its repository to an object: on any drift, on a new commit, if it is gone, or when told to. */
export type SyncMode = 'self-heal' | 'on-commit' | 'if-missing' | 'manual';

const SELF_HEAL = ['spec', 'syncPolicy', 'automated', 'selfHeal'];
const SUSPEND = ['spec', 'suspend'];

function argoMode(application: CustomObject): SyncMode {
  const automated = valueAt(application, SELF_HEAL.slice(0, -1));
  const skipped = application.metadata.annotations?.['argocd.argoproj.io/skip-reconcile'] === 'true';
  if (!automated || skipped || valueAt(automated, ['enabled']) === false) return 'manual';
  return valueAt(application, SELF_HEAL) === true ? 'self-heal' : 'on-commit';
}

/** `syncer` is the Application, Kustomization or HelmRelease that deploys `object`. */
export function syncModeOf(syncer: CustomObject, object: KubeObject): SyncMode {
  if (syncer.kind === 'Application') return argoMode(syncer);
  if (valueAt(syncer, SUSPEND) === true) return 'manual';
  const marks = { ...object.metadata.labels, ...object.metadata.annotations };
  if (syncer.kind === 'Kustomization') {
    const [ssa, reconcile] = ['ssa', 'reconcile'].map((key) =>
      marks[`${FLUX_GROUPS.Kustomization}/${key}`]?.toLowerCase(),
    );
    if (ssa === 'ignore' || reconcile === 'disabled') return 'manual';
    return ssa === 'ifnotpresent' ? 'if-missing' : 'self-heal';
  }
  const corrects = valueAt(syncer, ['spec', 'driftDetection', 'mode']) === 'enabled';
  return corrects && marks[`${FLUX_GROUPS.HelmRelease}/driftDetection`] !== 'disabled' ? 'self-heal' : 'on-commit';
}

/** Picks, from the Applications of the right name, the one that deploys the object. */
export function applicationOf(
  source: ArgoSource,
  applications: CustomObject[],
  { kind, metadata }: KubeObject,
): CustomObject | undefined {
  const named = applications.filter((each) => !source.namespace || each.metadata.namespace === source.namespace);
  const resourcesOf = (application: CustomObject): unknown[] => listAt(application, ['status', 'resources']);
  const isObject = (entry: unknown): boolean =>
    valueAt(entry, ['kind']) === kind &&
    valueAt(entry, ['name']) === metadata.name &&
    valueAt(entry, ['namespace']) === metadata.namespace;
  const aimsHere = (application: CustomObject): boolean =>
    resourcesOf(application).length === 0 &&
    valueAt(application, ['spec', 'destination', 'namespace']) === metadata.namespace;
  return (
    named.find((application) => resourcesOf(application).some(isObject)) ??
    named.find(aimsHere) ??
    (source.evidence === 'certain' && named.length === 1 ? named[0] : undefined)
  );
}

export function stopHealingCommand(address: Address, syncer: CustomObject): string {
  const { apiVersion = '', kind = '', metadata } = syncer;
  const edit: Edit = kind === 'Application' ? { path: SELF_HEAL, value: false } : { path: SUSPEND, value: true };
  const there = { ...address, namespace: metadata.namespace ?? address.namespace };
  return patchCommand(there, { apiVersion, kind, name: metadata.name }, [edit]);
}
