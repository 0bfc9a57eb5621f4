import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { PODS } from '../../kube/kinds.ts';
import type { Namespace, Node } from '../../model/objects.ts';
import { applicationIdentity, enforcedLevel, ROOT } from '../../mover/spec/identity.ts';
import { moverPod, type MoverSpec } from '../../mover/spec/pod.ts';

async function isAdmitted(cluster: Cluster, spec: MoverSpec, node: Node): Promise<boolean> {
  try {
    await cluster.create(PODS, moverPod(spec, { role: 'receiver', node }), { dryRun: true });
    return true;
  } catch (error) {
    if (!isApiError(error, 400, 403, 409, 422)) throw error;
    // A name conflict or a full quota is reported only after every policy has admitted the pod.
    return error.code === 409 || /exceeded quota/.test(error.message);
  }
}

/**
 * The least restricted mover that a dry run admits, or else the most restricted. Only root can preserve every file's owner,
 * but a policy can forbid root or require limits without any label on the namespace to show it.
 */
export async function admittedSpec(
  cluster: Cluster,
  spec: Omit<MoverSpec, 'identity'>,
  { namespace, node }: { namespace?: Namespace; node: Node },
): Promise<MoverSpec> {
  const own = applicationIdentity(spec.application, spec.volume.template);
  const identities = !own ? [ROOT] : enforcedLevel(namespace) === 'restricted' ? [own] : [ROOT, own];
  const variants = identities.flatMap((identity) =>
    [false, true].map((needsLimits) => ({ ...spec, identity, terms: { ...spec.terms, needsLimits } })),
  );
  for (const variant of variants.slice(0, -1)) if (await isAdmitted(cluster, variant, node)) return variant;
  return variants.at(-1) as MoverSpec;
}
