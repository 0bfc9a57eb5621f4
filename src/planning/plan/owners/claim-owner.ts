// Whom a PVC belongs to: a workload, an operator's custom resource, or nobody.
import { isTemporary, KEPT_LABEL, OWNER, SET_LABEL } from '../../../model/marks.ts';
import type { Claim, CronJob, Deployment, KubeObject, Pod, PodSpec, StatefulSet } from '../../../model/objects.ts';
import { isFinished } from '../../../model/pods.ts';
import { namedClaimsOf, splitOrdinal, templateNamesOf } from '../../../model/replicas.ts';
import {
  kindOf,
  nameFromStored,
  nounOf,
  objectNameOf,
  splitSetKey,
  workloadName,
  workloadOfPod,
} from '../../../model/workload.ts';
import { labelledOwnerOf } from './claim-operators.ts';
import { groupOf, resourceRefOf } from './detect.ts';

export interface ClaimOwner {
  kind: string;
  name: string;
  /** Empty for the core API group. */
  apiGroup: string;
}

/** Whatever can mount a PVC. A workload that is missing here is still found through its pods. */
export interface ClaimUsers {
  pods: Pod[];
  sets?: StatefulSet[];
  deployments?: Deployment[];
  cronJobs?: CronJob[];
}

export const isOfKind = (owner: ClaimOwner | undefined, kind: 'StatefulSet' | 'Deployment'): boolean =>
  owner?.kind === kind && owner.apiGroup === 'apps';

/** Whether the owner is a custom resource. */
export const isOperator = ({ apiGroup }: ClaimOwner): boolean =>
  apiGroup.includes('.') && !apiGroup.endsWith('.k8s.io');

export const describeClaimOwner = ({ kind, name }: ClaimOwner): string => `${kind} ${name}`;

/** The name by which our commands take a PVC's owner, or the PVC itself if it has none. */
export function workloadNameOf(claim: Claim, owner: ClaimOwner | undefined): string | undefined {
  if (!owner) return workloadName('pvc', claim.metadata.name);
  if (isOfKind(owner, 'Deployment')) return workloadName('deployment', owner.name);
  return isOfKind(owner, 'StatefulSet') ? owner.name : undefined;
}

const ownerOf = (kind: string, name: string, apiGroup = 'apps'): ClaimOwner => ({ kind, name, apiGroup });

function ownerNamed(workload: string): ClaimOwner {
  const name = objectNameOf(workload);
  return kindOf(workload) === 'pvc' ? ownerOf('PersistentVolumeClaim', name, '') : ownerOf(nounOf(workload), name);
}

function controllerOf(object: KubeObject): ClaimOwner | undefined {
  const ref = resourceRefOf(object);
  return labelledOwnerOf(object) ?? (ref?.name ? ownerOf(ref.kind, ref.name, groupOf(ref.apiVersion)) : undefined);
}

/** The pod's workload or controller, or else the pod itself. */
export function ownerOfPod(pod: Pod): ClaimOwner {
  const workload = workloadOfPod(pod);
  return workload ? ownerNamed(workload) : (controllerOf(pod) ?? ownerOf('Pod', pod.metadata.name, ''));
}

/** The workload of a staging PVC, or of the PVC of a volumeClaimTemplate that `apply` has removed. */
function markedOwnerOf(claim: Claim): ClaimOwner | undefined {
  const { labels = {}, annotations = {} } = claim.metadata;
  if (isTemporary(claim)) return ownerNamed(nameFromStored(labels[SET_LABEL] ?? ''));
  return labels[KEPT_LABEL] && annotations[OWNER] ? ownerNamed(splitSetKey(annotations[OWNER]).name) : undefined;
}

/**
 * Returns a function that finds a PVC's owner. Of several, a StatefulSet comes first, then a Deployment, then the
 * object in its owner reference, and then whatever else mounts it. The time is linear in the cluster.
 */
export function claimOwnerFinder(users: ClaimUsers): (claim: Claim) => ClaimOwner | undefined {
  const { pods, sets = [], deployments = [], cronJobs = [] } = users;
  const mounts = new Map<string, ClaimOwner[]>();
  const byTemplate = new Map<string, ClaimOwner>();
  function addMounts({ metadata }: KubeObject, spec: PodSpec | undefined, owner: ClaimOwner): void {
    for (const { persistentVolumeClaim: source } of spec?.volumes ?? []) {
      if (!source) continue;
      const key = `${metadata.namespace}/${source.claimName}`;
      const known = mounts.get(key);
      if (known) known.push(owner);
      else mounts.set(key, [owner]);
    }
  }

  for (const set of sets) {
    const { namespace, name } = set.metadata;
    const owner = ownerOf('StatefulSet', name);
    for (const template of templateNamesOf(set)) byTemplate.set(`${namespace}/${template}-${name}`, owner);
    for (const { claimName } of namedClaimsOf(set)) mounts.set(`${namespace}/${claimName}`, [owner]);
  }
  for (const each of deployments) addMounts(each, each.spec.template.spec, ownerOf('Deployment', each.metadata.name));
  for (const each of cronJobs)
    addMounts(each, each.spec.jobTemplate.spec?.template.spec, ownerOf('CronJob', each.metadata.name, 'batch'));
  for (const pod of pods) if (!isTemporary(pod) && !isFinished(pod)) addMounts(pod, pod.spec, ownerOfPod(pod));

  return (claim) => {
    const { namespace, name } = claim.metadata;
    const mounting = mounts.get(`${namespace}/${name}`) ?? [];
    return (
      byTemplate.get(`${namespace}/${splitOrdinal(name)?.prefix}`) ??
      mounting.find((owner) => isOfKind(owner, 'StatefulSet')) ??
      mounting.find((owner) => isOfKind(owner, 'Deployment')) ??
      markedOwnerOf(claim) ??
      controllerOf(claim) ??
      mounting[0]
    );
  };
}
