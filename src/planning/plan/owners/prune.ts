import type { KubeObject, Labels } from '../../../model/objects.ts';
import { ARGO_LABEL, ARGO_TRACKING_ID, FLUX_GROUPS, INSTANCE_LABEL } from './detect.ts';

const ARGO_OPTIONS = 'argocd.argoproj.io/sync-options';
const FLUX_PRUNE = `${FLUX_GROUPS.Kustomization}/prune`;

/**
 * The annotations to add to a PVC so that Argo CD and Flux don't prune it. A PVC inherits its StatefulSet's selector
 * labels, so they may treat it as theirs although it is in no repository.
 */
export function pruneGuard({ metadata: { labels = {}, annotations = {} } }: KubeObject): Labels {
  const guard: Labels = {};
  const options = (annotations[ARGO_OPTIONS] ?? '').split(',').map((option) => option.trim());
  const tracked = INSTANCE_LABEL in labels || ARGO_LABEL in labels || ARGO_TRACKING_ID in annotations;
  if (tracked && !options.includes('Prune=false')) {
    guard[ARGO_OPTIONS] = [...options.filter((each) => each && !each.startsWith('Prune=')), 'Prune=false'].join(',');
  }
  if (`${FLUX_GROUPS.Kustomization}/name` in labels && annotations[FLUX_PRUNE] !== 'disabled') {
    guard[FLUX_PRUNE] = 'disabled';
  }
  return guard;
}
