import * as z from 'zod/mini';
import { isRecord, valueAt, withoutNulls, type FieldPath } from './json.ts';
import type { Claim, StatefulSet } from './objects.ts';
import { bytesOf, parseQuantity } from './quantity.ts';

// What `apply` needs from a manifest. It is as strict as the API server, because these values are written to the cluster.

const text = z
  .unknown()
  .check(z.refine((value) => typeof value === 'string', { error: 'expected text, so put it in quotes', abort: true }));
const textLike = (pattern: RegExp, expected: string): z.ZodMiniType =>
  text.check(z.refine((value) => pattern.test(value as string), `expected ${expected}`));
const oneOf = (...values: string[]): z.ZodMiniType => z.enum(values, `expected ${values.join(' or ')}`);

const name = textLike(/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/, 'lower-case letters, digits and dashes');
const namespace = textLike(/^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$/, 'lower-case letters, digits and dashes');
const labels = z.record(z.string(), text);
const amount = z.int().check(z.minimum(0, 'expected 0 or more'));

/** A number counts bytes. `500m` is half a byte, which nobody means. */
const size = z
  .pipe(z.union([z.string(), z.number()], 'expected a size, such as 20Gi'), z.transform(String))
  .check(
    z.refine(
      (value) => value.length < 64 && parseQuantity(value) !== undefined && bytesOf(value) > 1n,
      'expected a size, such as 20Gi',
    ),
  );

const selector = z.partial(
  z.object({
    matchLabels: labels,
    matchExpressions: z.array(
      z.object({
        key: text,
        operator: oneOf('In', 'NotIn', 'Exists', 'DoesNotExist'),
        values: z.optional(z.array(text)),
      }),
    ),
  }),
);

const metadata = z.object({
  name,
  namespace: z.optional(namespace),
  labels: z.optional(labels),
  annotations: z.optional(labels),
  finalizers: z.optional(z.array(text)),
  ownerReferences: z.optional(z.array(z.looseObject({}))),
});

const claimSpec = z.object({
  accessModes: z
    .array(oneOf('ReadWriteOnce', 'ReadWriteOncePod', 'ReadWriteMany', 'ReadOnlyMany'))
    .check(z.minLength(1, 'expected at least one')),
  resources: z.object({
    requests: z.looseObject({ storage: size }),
    limits: z.optional(z.looseObject({ storage: z.optional(size) })),
  }),
  storageClassName: z.optional(text),
  volumeAttributesClassName: z.optional(text),
  volumeMode: z._default(oneOf('Filesystem', 'Block'), 'Filesystem'),
  volumeName: z.optional(text),
  selector: z.optional(selector),
  dataSource: z.optional(z.looseObject({})),
  dataSourceRef: z.optional(z.looseObject({})),
});

const claim = z.object({ metadata, spec: claimSpec });

const uses = z.optional(z.array(z.looseObject({ name: text })));
const containers = z.array(z.looseObject({ name: text, volumeMounts: uses, volumeDevices: uses }));

const setSpec = z.object({
  selector,
  serviceName: z.optional(text),
  podManagementPolicy: z.pipe(
    z.transform((value): unknown => value || 'OrderedReady'),
    oneOf('OrderedReady', 'Parallel'),
  ),
  revisionHistoryLimit: z.optional(amount),
  volumeClaimTemplates: z.optional(z.array(claim)),
  template: z.object({
    metadata: z.looseObject({ labels }),
    spec: z.looseObject({
      containers,
      initContainers: z.optional(containers),
      volumes: z.optional(
        z.array(z.looseObject({ name: text, persistentVolumeClaim: z.optional(z.looseObject({ claimName: text })) })),
      ),
    }),
  }),
  replicas: z.optional(amount),
  ordinals: z.optional(z.unknown()),
  updateStrategy: z.optional(z.unknown()),
  minReadySeconds: z.optional(z.unknown()),
  persistentVolumeClaimRetentionPolicy: z.optional(z.unknown()),
});

const set = z.object({ metadata, spec: setSpec });

const parser =
  <T>(schema: z.ZodMiniType) =>
  (value: unknown): z.util.SafeParseResult<T> =>
    schema.safeParse(withoutNulls(value), { reportInput: true }) as z.util.SafeParseResult<T>;

/** These fill in the API server's defaults for immutable fields, and drop the unknown fields, as it does. */
export const parseSetManifest = parser<StatefulSet>(set);
export const parseClaimManifest = parser<Claim>(claim);

export interface UnknownField {
  path: FieldPath;
  known: string[];
}

function unknownAt(document: unknown, path: FieldPath, known: string[]): UnknownField[] {
  const value = valueAt(document, path);
  const keys = isRecord(value) ? Object.keys(value) : [];
  return keys.filter((key) => !known.includes(key)).map((key) => ({ path: [...path, key], known }));
}

/** The fields of a PVC, or of the volumeClaimTemplate at `path`, that are misspelt or wrongly indented. */
export const unknownClaimFields = (document: unknown, path: FieldPath = []): UnknownField[] => [
  ...unknownAt(document, path, ['apiVersion', 'kind', 'metadata', 'spec', 'status']),
  ...unknownAt(document, [...path, 'spec'], Object.keys(claimSpec.shape)),
  ...unknownAt(document, [...path, 'spec', 'resources'], ['requests', 'limits']),
];

export const unknownSetFields = (document: unknown, { spec }: StatefulSet): UnknownField[] => [
  ...unknownAt(document, ['spec'], Object.keys(setSpec.shape)),
  ...(spec.volumeClaimTemplates ?? []).flatMap((_, index) =>
    unknownClaimFields(document, ['spec', 'volumeClaimTemplates', index]),
  ),
];
