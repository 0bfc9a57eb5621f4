import type { Labels, Pod, StatefulSet } from './objects.ts';
import { claimNameOf, podNameOf, templateNamesOf } from './replicas.ts';
import { isStatefulSet, kindOf, podOfReplica, storedName, TEMPLATE_HASH } from './workload.ts';

/**
 * OpenShift admits a pod under the best SecurityContextConstraints of whoever creates it. For an administrator that is
 * `anyuid`, and the replica would run as a user that doesn't own its files. So the pod requires its previous SCC.
 */
function requiredScc(name: string, pods: Pod[]): Labels | undefined {
  const ownFirst = pods.toSorted((a, b) => Number(b.metadata.name === name) - Number(a.metadata.name === name));
  const scc = ownFirst.map(({ metadata }) => metadata.annotations?.['openshift.io/scc']).find(Boolean);
  return scc ? { 'openshift.io/required-scc': scc } : undefined;
}

/** A Deployment's next pod. For a PVC it stands for any pod that may use it later, whatever that tolerates. */
function podOfOtherKind({ metadata: { name, namespace }, spec: { template } }: StatefulSet, pods: Pod[]): Pod {
  const { metadata, spec = { containers: [] } } = template;
  const live = podOfReplica(pods, name)?.metadata;
  const scc = requiredScc(name, pods);
  const hash = live?.labels?.[TEMPLATE_HASH];
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: live?.name ?? storedName(name),
      namespace,
      labels: { ...metadata?.labels, ...(hash && { [TEMPLATE_HASH]: hash }) },
      annotations: scc ? { ...scc, ...metadata?.annotations } : metadata?.annotations,
      ownerReferences: live?.ownerReferences?.map(({ blockOwnerDeletion, ...owner }) => owner),
    },
    spec: kindOf(name) === 'pvc' ? { ...spec, tolerations: [{ operator: 'Exists' }] } : spec,
  };
}

/**
 * A replica's pod as the StatefulSet controller would create it, so that it adopts it. `pods` are the existing pods.
 */
export function replicaPod(set: StatefulSet, ordinal: number, pods: Pod[] = []): Pod {
  const { name: setName, namespace } = set.metadata;
  if (!isStatefulSet(setName)) return podOfOtherKind(set, pods);
  const name = podNameOf(setName, ordinal);
  const { metadata, spec = { containers: [] } } = set.spec.template;
  const templates = templateNamesOf(set);
  const labels = {
    ...metadata?.labels,
    'statefulset.kubernetes.io/pod-name': name,
    'apps.kubernetes.io/pod-index': String(ordinal),
    'controller-revision-hash': set.status?.updateRevision ?? '',
  };
  const scc = requiredScc(name, pods);
  const annotations = scc ? { ...scc, ...metadata?.annotations } : metadata?.annotations;
  const volumes = [
    ...templates.map((template) => ({
      name: template,
      persistentVolumeClaim: { claimName: claimNameOf(template, setName, ordinal) },
    })),
    ...(spec.volumes ?? []).filter((volume) => !templates.includes(volume.name)),
  ];
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace, labels, annotations, finalizers: metadata?.finalizers },
    spec: { ...spec, hostname: name, subdomain: set.spec.serviceName, volumes },
  };
}
