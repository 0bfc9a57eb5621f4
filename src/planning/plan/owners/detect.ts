import type { KubeObject } from '../../../model/objects.ts';
import { operatorFor } from './known-operators.ts';

/** The custom resource from which an operator makes an object. */
export interface ResourceRef {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
}

/** Argo CD's default tracking label is one that most Helm charts set too, so alone it is only a `hint`. */
export type ArgoSource = { tool: 'argo'; name: string; namespace?: string; evidence: 'certain' | 'hint' };
export type FluxSource = { tool: 'flux'; kind: 'Kustomization' | 'HelmRelease'; name: string; namespace: string };
export type HelmSource = { tool: 'helm'; name: string; namespace: string };

/** What deploys an object. */
export type Source = ArgoSource | FluxSource | HelmSource | { tool: 'kubectl' };

export const FLUX_GROUPS = { Kustomization: 'kustomize.toolkit.fluxcd.io', HelmRelease: 'helm.toolkit.fluxcd.io' };
export const ARGO_TRACKING_ID = 'argocd.argoproj.io/tracking-id';
export const ARGO_LABEL = 'argocd.argoproj.io/instance';
export const INSTANCE_LABEL = 'app.kubernetes.io/instance';

export const groupOf = (apiVersion: string): string => apiVersion.split('/').slice(0, -1).join('');

/** The controlling owner, or else an owner that is a custom resource: not every operator sets `controller`. */
export function resourceRefOf({ metadata }: KubeObject): ResourceRef | undefined {
  const owners = metadata.ownerReferences ?? [];
  return (
    owners.find(({ controller }) => controller) ??
    owners.find(({ apiVersion, kind }) => operatorFor(groupOf(apiVersion), kind)) ??
    owners.find(({ apiVersion }) => groupOf(apiVersion).includes('.') && !groupOf(apiVersion).endsWith('.k8s.io'))
  );
}

/** Zalando's operator sets no owner reference by default. These are its default labels. */
export const labelledRefOf = ({ kind, metadata: { labels = {} } }: KubeObject): ResourceRef | undefined =>
  kind === 'StatefulSet' && labels.application === 'spilo' && labels['cluster-name']
    ? { apiVersion: 'acid.zalan.do/v1', kind: 'postgresql', name: labels['cluster-name'], uid: '' }
    : undefined;

function argoOf({ kind, metadata }: KubeObject): ArgoSource | undefined {
  const { annotations = {}, labels = {} } = metadata;
  // A tracking id that names another object was copied from it, and Argo CD ignores it.
  const id = /^([^:]+):[^/]*\/([^:]+):[^/]*\/(.+)$/.exec(annotations[ARGO_TRACKING_ID] ?? '');
  const certain = (id && id[2] === kind && id[3] === metadata.name ? id[1] : undefined) ?? labels[ARGO_LABEL];
  const instance = certain ?? labels[INSTANCE_LABEL];
  if (!instance) return undefined;
  const [name = '', namespace] = instance.split('_').reverse();
  return { tool: 'argo', name, namespace, evidence: certain ? 'certain' : 'hint' };
}

function fluxOf({ metadata: { labels = {}, namespace = '' } }: KubeObject): FluxSource | undefined {
  for (const kind of ['HelmRelease', 'Kustomization'] as const) {
    const name = labels[`${FLUX_GROUPS[kind]}/name`];
    if (name) return { tool: 'flux', kind, name, namespace: labels[`${FLUX_GROUPS[kind]}/namespace`] ?? namespace };
  }
  return undefined;
}

function helmOf({ metadata: { annotations = {}, namespace = '' } }: KubeObject): HelmSource | undefined {
  const name = annotations['meta.helm.sh/release-name'];
  return name
    ? { tool: 'helm', name, namespace: annotations['meta.helm.sh/release-namespace'] ?? namespace }
    : undefined;
}

const isApplied = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'] !== undefined ||
  (metadata.managedFields ?? []).some(({ manager, operation }) => manager === 'kubectl' && operation === 'Apply');

/**
 * The tools that may have deployed the object, outermost first: Flux runs Helm, and Argo CD runs kubectl. Empty if an
 * operator owns the object, because operators copy these labels from their custom resource.
 */
export function sourcesOf(object: KubeObject): Source[] {
  if (resourceRefOf(object)) return [];
  const kubectl: Source | undefined = isApplied(object) ? { tool: 'kubectl' } : undefined;
  return [fluxOf(object), argoOf(object), helmOf(object), kubectl].filter((source) => source !== undefined);
}

export const helmSourceOf = (object: KubeObject): HelmSource | undefined =>
  sourcesOf(object).find((source) => source.tool === 'helm');

export function describeSource(source: Source): string {
  switch (source.tool) {
    case 'argo':
      return `Argo CD Application ${source.name}`;
    case 'flux':
      return `Flux ${source.kind} ${source.namespace}/${source.name}`;
    case 'helm':
      return `Helm release ${source.name}`;
    case 'kubectl':
      return 'kubectl apply';
  }
}

/** The programs that wrote an object's spec, by their field managers. */
export const writersOf = ({ metadata }: KubeObject): string[] => [
  ...new Set(
    (metadata.managedFields ?? []).flatMap(({ manager, subresource }) => (subresource ? [] : (manager ?? []))),
  ),
];
