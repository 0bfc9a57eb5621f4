import { explainingAccept, refusal, warning } from '../../../model/finding.ts';
import { valueAt } from '../../../model/json.ts';
import type { KubeObject } from '../../../model/objects.ts';
import type { Pause } from './check-operator.ts';
import {
  claimsOnlyNote,
  describeIntent,
  editsSet,
  EMPTY_OWNER_REVIEW,
  type RunIntent,
  type OwnerReview,
} from './intent.ts';

/**
 * Field managers are named after their program: `manager` is Kubebuilder's default, and `kopf` and `fabric8` are
 * operator libraries.
 */
const LIKE_AN_OPERATOR = /operator|controller|(^|[-_])manager$|^kopf|^fabric8/i;
/** Not operators. Argo CD and Flux are detected by their labels instead, and checked in check-source.ts. */
const DEPLOYERS = /^(argocd|(application|helm|kustomize)-controller$|kube-controller-manager$)/;

/** The field manager of a StatefulSet's volumeClaimTemplates or selector, if its name is like an operator's. */
export const operatorWriterOf = ({ metadata }: KubeObject): string | undefined =>
  metadata.managedFields?.find(
    ({ manager = '', fieldsV1 }) =>
      ['f:volumeClaimTemplates', 'f:selector'].some((field) => valueAt(fieldsV1, ['f:spec', field])) &&
      LIKE_AN_OPERATOR.test(manager) &&
      !DEPLOYERS.test(manager),
  )?.manager;

export const describeWriter = ({ set }: RunIntent, writer: string): string =>
  `${set.metadata.name} has no owner reference, but its field managers say that "${writer}" made it, which looks like an operator`;

/**
 * For a StatefulSet whose operator sets no owner reference. We can't find its custom resource, so we can't pause it
 * there.
 */
export function checkWriter(intent: RunIntent, writer: string, pause: Pause): OwnerReview {
  const made = describeWriter(intent, writer);
  const flag = '--pause-deployment NAMESPACE/NAME';
  if (!editsSet(intent)) {
    if (!intent.replacesVolumes || pause !== 'none' || intent.need) return EMPTY_OWNER_REVIEW;
    const message = `${made}. It may act on a stopped pod or a replaced PVC.`;
    return { findings: [warning('owner-watching', message, `To pause it, add ${flag}.`)], next: [] };
  }
  const edit = `put ${describeIntent(intent)} in the resource that the operator creates the StatefulSet from`;
  switch (pause) {
    case 'theirs':
      return {
        findings: [],
        next: [{ why: `The operator was paused before this run. Before you unpause it, ${edit}.` }],
      };
    case 'ours': {
      const message = 'The operator will stay paused until you confirm that its resource has the change too.';
      return { findings: [warning('owner-paused', message, `Once it is paused, ${edit}.`)], next: [] };
    }
    case 'none': {
      const fix =
        `${claimsOnlyNote(intent)}Add ${flag}. ` +
        `Or, if it no longer manages ${intent.set.metadata.name} or already has the change, add --accept owner-updated.`;
      return {
        findings: [explainingAccept(refusal('owner-updated', `${made}. It may undo the change.`, fix))],
        next: [],
      };
    }
  }
}
