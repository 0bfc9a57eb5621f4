import bootstrap from './bootstrap.cjs?raw';
import type { BatchJob, Labels, PodSpec } from '../../model/objects.ts';
import { CONFINED, MESH_ANNOTATIONS, MESH_LABELS } from '../../mover/spec/pod-parts.ts';
import { runnerName, type RunnerAssignment } from './assignment.ts';

export interface PodOptions {
  image: string;
  pullSecret?: string;
  /** The user id to run as. Absent if the cluster assigns one, as OpenShift does. */
  uid?: number;
}

/** Long enough for a terminating runner pod to bring back the replica that it has stopped. */
const GRACE_SECONDS = 300;
/**
 * The Job's backoffLimit, which evictions also count against. It only matters for a runner that can't start: one that
 * starts gives up much sooner by itself.
 */
const MAX_FAILURES = 100;
const LOST_NODE_SECONDS = 20;

function placementOf({ submission: { evacuation, given } }: RunnerAssignment, labels: Labels): Partial<PodSpec> {
  const matchFields = evacuation?.nodes.map((node) => ({ key: 'metadata.name', operator: 'NotIn', values: [node] }));
  const apart = (
    topologyKey: string,
  ): { weight: number; podAffinityTerm: { topologyKey: string; labelSelector: object } } => ({
    weight: 100,
    podAffinityTerm: { topologyKey, labelSelector: { matchLabels: labels } },
  });
  const lost = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];
  return {
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    affinity: {
      nodeAffinity: matchFields?.length
        ? { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchFields }] } }
        : undefined,
      podAntiAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'].map(
          apart,
        ),
      },
    },
    priorityClassName: given.moverTemplate?.spec?.priorityClassName,
    tolerations: [
      ...lost.map((key) => ({ key, operator: 'Exists', effect: 'NoExecute', tolerationSeconds: LOST_NODE_SECONDS })),
      ...(given.moverTemplate?.spec?.tolerations ?? []),
    ],
  };
}

/**
 * A runner has two pods, one of them a standby, because a replica may be down while a pod is replaced: the Job
 * controller waits at least 10 s, and a lost node takes a minute to detect. A watchdog is a standby, so it has one pod.
 */
export function jobSpec(
  assignment: RunnerAssignment,
  { labels, digests }: { labels: Labels; digests: string[] },
  { image, pullSecret, uid }: PodOptions,
): BatchJob['spec'] {
  const name = runnerName(assignment.actor.id);
  const own = assignment.submission.given.moverTemplate?.metadata;
  const fields = { POD_NAME: 'metadata.name', JOB_UID: "metadata.labels['controller-uid']" };
  const container = {
    name: 'runner',
    image,
    command: ['node', '--max-semi-space-size=2', '--eval', bootstrap],
    env: [
      { name: 'DIGESTS', value: digests.join() },
      { name: 'HOME', value: '/' },
      ...Object.entries(fields).map(([variable, fieldPath]) => ({
        name: variable,
        valueFrom: { fieldRef: { fieldPath } },
      })),
    ],
    resources: { requests: { cpu: '50m', memory: '150Mi' }, limits: { memory: '1Gi' } },
    securityContext: CONFINED,
    terminationMessagePolicy: 'FallbackToLogsOnError',
    volumeMounts: [{ name: 'runner', mountPath: '/runner', readOnly: true }],
  };
  const sources = [{ configMap: { name: `${name}-code` } }, { secret: { name: `${name}-orders` } }];
  return {
    parallelism: assignment.watches ? 1 : 2,
    backoffLimit: MAX_FAILURES,
    template: {
      metadata: {
        labels: { ...own?.labels, ...labels, ...MESH_LABELS },
        annotations: { ...own?.annotations, ...MESH_ANNOTATIONS },
      },
      spec: {
        serviceAccountName: name,
        restartPolicy: 'OnFailure',
        terminationGracePeriodSeconds: GRACE_SECONDS,
        enableServiceLinks: false,
        imagePullSecrets: pullSecret ? [{ name: pullSecret }] : undefined,
        securityContext: {
          runAsNonRoot: true,
          runAsUser: uid,
          runAsGroup: uid,
          seccompProfile: { type: 'RuntimeDefault' },
        },
        ...placementOf(assignment, labels),
        containers: [container],
        volumes: [{ name: 'runner', projected: { sources } }],
      },
    },
  };
}
