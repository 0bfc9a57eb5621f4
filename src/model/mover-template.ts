import * as z from 'zod/mini';
import { parseQuantity } from './quantity.ts';

const { optional, strictObject, string } = z;

/** People leave the quotes off `cpu: 1` and `enabled: true`. */
const word = z.pipe(z.union([string(), z.number(), z.boolean()], 'expected text'), z.transform(String));
const quantity = word.check(z.refine((text) => parseQuantity(text) !== undefined, 'expected a quantity, such as 1Gi'));
const amounts = optional(z.record(string(), quantity));

/**
 * Reserved keys: we use them to find and instruct our pods, and the StatefulSet controller to recognize its replicas.
 */
const RESERVED_KEYS =
  /^(sts-storage\/|app\.kubernetes\.io\/managed-by$|statefulset\.kubernetes\.io\/|controller-revision-hash$)/;
const labelsOrAnnotations = optional(
  z.record(string(), word).check((context) => {
    for (const key of Object.keys(context.value).filter((each) => RESERVED_KEYS.test(each))) {
      context.issues.push({ code: 'custom', input: key, path: [key], message: "a template can't set this" });
    }
  }),
);

const toleration = z.partial(
  strictObject({ key: string(), operator: string(), value: word, effect: string(), tolerationSeconds: z.int() }),
);
const container = z.partial(
  strictObject({ name: string(), resources: strictObject({ requests: amounts, limits: amounts }) }),
);

/** The part of a Pod that `--mover-template` may give. Nothing in it can change what a mover mounts or runs, or where. */
export const moverTemplateSchema = z.partial(
  strictObject({
    apiVersion: z.literal('v1'),
    kind: z.literal('Pod'),
    metadata: strictObject({ name: optional(string()), labels: labelsOrAnnotations, annotations: labelsOrAnnotations }),
    spec: z.partial(
      strictObject({
        priorityClassName: string(),
        tolerations: z.array(toleration),
        containers: z.array(container).check(z.maxLength(1, 'expected one container')),
      }),
    ),
  }),
);

export type MoverTemplate = z.infer<typeof moverTemplateSchema>;
