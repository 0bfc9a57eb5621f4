import * as z from 'zod/mini';
import { withoutNulls } from './json.ts';
import { parseQuantity } from './quantity.ts';

// The fields that `status` reads, for objects that no API server has validated. All other fields are dropped.

const fields = <Shape extends z.core.$ZodLooseShape>(shape: Shape): z.ZodMiniType => z.partial(z.object(shape));

const text = z.string();
const textOrEmpty = z._default(text, '');
const texts = z.array(text);
const flag = z.boolean();
const amount = z.int().check(z.minimum(0, 'expected 0 or more'), z.maximum(2 ** 31, 'expected a smaller number'));
/** People leave the quotes off `version: 1` and `enabled: true`. */
const word = z.pipe(z.union([text, z.number(), flag], 'expected text'), z.transform(String));
const labels = z.record(text, word);
const quantity = word.check(
  z.refine((value) => value.length < 64 && parseQuantity(value) !== undefined, 'expected a quantity, such as 20Gi'),
);
const quantities = z.record(text, quantity);
const resources = fields({ requests: quantities, limits: quantities });

const metadata = z.object({
  name: word.check(z.refine((name) => name.length > 0 && name.length <= 253, 'expected 1 to 253 characters')),
  // Validated, because a typo here would silently stop a StatefulSet from matching its pods.
  namespace: z.optional(
    word.check(z.refine((name) => /^[-a-z0-9]*$/.test(name), 'expected lower-case letters, digits and dashes')),
  ),
  uid: z.optional(text),
  labels: z.optional(labels),
  annotations: z.optional(labels),
  finalizers: z.optional(texts),
  creationTimestamp: z.optional(text),
  deletionTimestamp: z.optional(text),
  ownerReferences: z.optional(
    z.array(z.object({ apiVersion: textOrEmpty, kind: textOrEmpty, name: textOrEmpty, controller: z.optional(flag) })),
  ),
});

const requirements = z.array(z.object({ key: text, operator: text, values: z.optional(z.array(word)) }));
const selector = fields({ matchLabels: labels, matchExpressions: requirements });
const nodeTerms = z.object({
  nodeSelectorTerms: z.array(fields({ matchExpressions: requirements, matchFields: requirements })),
});
const podTerms = fields({
  requiredDuringSchedulingIgnoredDuringExecution: z.array(
    z.object({
      topologyKey: text,
      labelSelector: z.optional(selector),
      namespaceSelector: z.optional(selector),
      namespaces: z.optional(texts),
      matchLabelKeys: z.optional(texts),
      mismatchLabelKeys: z.optional(texts),
    }),
  ),
});
const containers = z.array(
  fields({
    name: text,
    restartPolicy: text,
    resources,
    ports: z.array(fields({ containerPort: amount, hostPort: amount, hostIP: text, protocol: text })),
  }),
);
const podVolumes = z.array(
  fields({ name: text, persistentVolumeClaim: z.object({ claimName: text }), ephemeral: fields({}) }),
);
const podSpec = z.object({
  containers: z._default(containers, []),
  ...z.partial(
    z.object({
      initContainers: containers,
      nodeName: word,
      nodeSelector: labels,
      hostNetwork: flag,
      schedulerName: text,
      readinessGates: z.array(z.object({ conditionType: text })),
      schedulingGates: z.array(z.object({ name: text })),
      overhead: quantities,
      resources,
      affinity: fields({
        nodeAffinity: fields({ requiredDuringSchedulingIgnoredDuringExecution: nodeTerms }),
        podAffinity: podTerms,
        podAntiAffinity: podTerms,
      }),
      tolerations: z.array(fields({ key: text, operator: text, value: word, effect: text })),
      topologySpreadConstraints: z.array(
        fields({
          maxSkew: amount,
          minDomains: amount,
          topologyKey: text,
          whenUnsatisfiable: text,
          labelSelector: selector,
          matchLabelKeys: texts,
          nodeAffinityPolicy: text,
          nodeTaintsPolicy: text,
        }),
      ),
      volumes: podVolumes,
    }),
  ).shape,
});
const conditions = z.array(
  fields({ type: text, status: word, reason: text, message: text, lastTransitionTime: text, lastProbeTime: text }),
);
const containerState = fields({ reason: text, message: text, exitCode: z.int() });
const containerStatuses = z.array(
  fields({
    name: text,
    ready: flag,
    state: fields({ waiting: containerState, terminated: containerState }),
    lastState: fields({ terminated: containerState }),
  }),
);

const object = (spec: z.ZodMiniType, status: z.ZodMiniType = fields({})): z.ZodMiniType =>
  z.object({ metadata, spec: z.prefault(spec, {}), status: z.optional(status) });

const claimSpec = fields({
  accessModes: texts,
  resources,
  storageClassName: word,
  volumeAttributesClassName: word,
  volumeMode: text,
  volumeName: word,
});

const podTemplate = z._default(fields({ spec: fields({ volumes: podVolumes }) }), {});

const SHAPES = {
  StatefulSet: object(
    z.object({
      replicas: z.optional(amount),
      ordinals: z.optional(fields({ start: amount })),
      template: podTemplate,
      volumeClaimTemplates: z.optional(z.array(object(claimSpec))),
    }),
  ),
  Deployment: object(z.object({ replicas: z.optional(amount), template: podTemplate })),
  CronJob: object(z.object({ jobTemplate: z._default(fields({ spec: z.object({ template: podTemplate }) }), {}) })),
  Pod: object(
    podSpec,
    fields({ phase: text, message: text, conditions, containerStatuses, initContainerStatuses: containerStatuses }),
  ),
  PersistentVolumeClaim: object(
    claimSpec,
    fields({
      phase: text,
      capacity: quantities,
      conditions,
      allocatedResources: quantities,
      allocatedResourceStatuses: labels,
      currentVolumeAttributesClassName: word,
      modifyVolumeStatus: fields({ status: text, targetVolumeAttributesClassName: word }),
    }),
  ),
  PersistentVolume: object(
    fields({
      capacity: quantities,
      claimRef: fields({ name: word, namespace: word }),
      csi: fields({ driver: text, volumeHandle: word }),
      local: fields({ path: text }),
      hostPath: fields({ path: text }),
      nodeAffinity: fields({ required: nodeTerms }),
      persistentVolumeReclaimPolicy: text,
      storageClassName: word,
    }),
    fields({ phase: text }),
  ),
  Node: object(
    fields({ unschedulable: flag, taints: z.array(z.object({ key: text, effect: text, value: z.optional(word) })) }),
    fields({ allocatable: quantities, conditions, nodeInfo: fields({ kubeletVersion: text }) }),
  ),
  StorageClass: z.object({
    metadata,
    provisioner: z._default(text, ''),
    allowVolumeExpansion: z.optional(flag),
    volumeBindingMode: z.optional(text),
    allowedTopologies: z.optional(
      z.array(fields({ matchLabelExpressions: z.array(z.object({ key: text, values: z.array(word) })) })),
    ),
  }),
  CSINode: object(
    z.object({ drivers: z._default(z.array(fields({ name: text, allocatable: fields({ count: amount }) })), []) }),
  ),
  Namespace: z.object({ metadata }),
  Event: z.object({
    metadata,
    involvedObject: z._default(fields({ kind: text, name: word, uid: text }), {}),
    ...z.partial(z.object({ type: text, reason: text, message: text, lastTimestamp: text, eventTime: text })).shape,
  }),
  VolumeSnapshot: object(fields({}), fields({ readyToUse: flag, restoreSize: quantity })),
  ConfigMap: z.object({ metadata, data: z.optional(labels), binaryData: z.optional(labels) }),
  Lease: object(fields({ holderIdentity: text, leaseDurationSeconds: amount, renewTime: text })),
} satisfies Record<string, z.ZodMiniType>;

export type KnownKind = keyof typeof SHAPES;

export const isKnownKind = (kind: string): kind is KnownKind => Object.hasOwn(SHAPES, kind);

export const parseShape = (kind: KnownKind, value: unknown): z.util.SafeParseResult<unknown> =>
  SHAPES[kind].safeParse(withoutNulls(value), { reportInput: true });
