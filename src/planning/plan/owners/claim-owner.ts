// Whom a PVC belongs to: a workload, an operator's custom resource, or nobody.
import { isTemporary, KEPT_LABEL, OWNER } from '../../../model/marks.ts';
import type { Claim, CronJob, Deployment, KubeObject, Pod, PodSpec, StatefulSet } from '../../../model/objects.ts';
import { isFinished } from '../../../model/pods.ts';
import { splitOrdinal, templateNamesOf } from '../../../model/replicas.ts';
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

function controllerOf(object: KubeObject): ClaimOwner | undefined {
  const ref = resourceRefOf(object);
  return ref && { kind: ref.kind, name: ref.name, apiGroup: groupOf(ref.apiVersion ?? '') };
}

/** The pod's controller, or else the pod itself. A Deployment names each ReplicaSet after itself and a hash. */
export function workloadOfPod(pod: Pod): ClaimOwner {
  const owner = labelledOwnerOf(pod) ?? controllerOf(pod) ?? { kind: 'Pod', name: pod.metadata.name, apiGroup: '' };
  const suffix = `-${pod.metadata.labels?.['pod-template-hash']}`;
  return owner.kind === 'ReplicaSet' && owner.name.endsWith(suffix)
    ? { ...owner, kind: 'Deployment', name: owner.name.slice(0, -suffix.length) }
    : owner;
}

/** Those that have a command come first. */
const rankOf = (owner: ClaimOwner): number =>
  isOfKind(owner, 'StatefulSet') ? 0 : isOfKind(owner, 'Deployment') ? 1 : 2;

/**
 * Returns a function that lists a PVC's owners, the main one first. The list is empty if nothing uses or owns the PVC.
 * The workloads are indexed once, so the time is linear in the cluster.
 */
export function claimOwnerFinder(users: ClaimUsers): (claim: Claim) => ClaimOwner[] {
  const { pods, sets = [], deployments = [], cronJobs = [] } = users;
  const mounts = new Map<string, ClaimOwner[]>();
  const byTemplate = new Map<string, ClaimOwner>();
  function addMounts(
    { metadata }: KubeObject,
    spec: PodSpec | undefined,
    owner: ClaimOwner,
    except: string[] = [],
  ): void {
    for (const { name, persistentVolumeClaim: source } of spec?.volumes ?? []) {
      if (!source || except.includes(name)) continue;
      const key = `${metadata.namespace}/${source.claimName}`;
      const known = mounts.get(key);
      if (known) known.push(owner);
      else mounts.set(key, [owner]);
    }
  }
  const ownerOf = (kind: string, { metadata: { name } }: KubeObject, apiGroup = 'apps'): ClaimOwner => ({
    kind,
    name,
    apiGroup,
  });

  for (const set of sets) {
    const [owner, templates] = [ownerOf('StatefulSet', set), templateNamesOf(set)];
    for (const template of templates) byTemplate.set(`${set.metadata.namespace}/${template}-${owner.name}`, owner);
    addMounts(set, set.spec.template.spec, owner, templates);
  }
  for (const each of deployments) addMounts(each, each.spec.template.spec, ownerOf('Deployment', each));
  for (const each of cronJobs)
    addMounts(each, each.spec.jobTemplate.spec?.template.spec, ownerOf('CronJob', each, 'batch'));
  for (const pod of pods) {
    if (!isTemporary(pod) && !isFinished(pod)) addMounts(pod, pod.spec, workloadOfPod(pod));
  }

  return (claim) => {
    const { namespace, name, labels, annotations } = claim.metadata;
    const [keptIn, keptFor] = labels?.[KEPT_LABEL] ? (annotations?.[OWNER]?.split('/') ?? []) : [];
    const candidates = [
      byTemplate.get(`${namespace}/${splitOrdinal(name)?.prefix}`),
      labelledOwnerOf(claim) ?? controllerOf(claim),
      ...(mounts.get(`${namespace}/${name}`) ?? []),
    ].filter((owner) => owner !== undefined);
    // The PVC of a volumeClaimTemplate that `apply` has removed.
    if (keptFor && keptIn === namespace) candidates.push({ kind: 'StatefulSet', name: keptFor, apiGroup: 'apps' });
    const distinct = new Map(candidates.map((owner) => [describeClaimOwner(owner), owner]));
    return [...distinct.values()].sort((a, b) => rankOf(a) - rankOf(b));
  };
}
